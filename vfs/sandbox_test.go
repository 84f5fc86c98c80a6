package vfs_test

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs"
)

// roleVar tells a copy of the test binary what to be.
const roleVar = "VFS_TEST_ROLE"

func TestMain(m *testing.M) {
	unix.Umask(0o022)
	var err error
	switch os.Getenv(roleVar) {
	case "sandbox":
		err = beSandbox()
	case "applier":
		err = beApplier()
	default:
		os.Exit(m.Run())
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// A job is a script to run over real mounts of some layers, and nothing else of
// the host but its programs.
type job struct {
	Layers             []vfs.Layer
	Stage, Dir, Script string
	Env                []string
}

func inNamespaces() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		// Unlike a clone flag, this also makes every mount private.
		Unshareflags: unix.CLONE_NEWNS,
	}
}

func (j job) run() (string, error) {
	var in bytes.Buffer
	if err := gob.NewEncoder(&in).Encode(j); err != nil {
		return "", err
	}
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.Stdin, cmd.SysProcAttr = []string{roleVar + "=sandbox"}, &in, inNamespaces()
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func beSandbox() error {
	var j job
	if err := gob.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return err
	}
	if err := unix.Mount("stage", j.Stage, "tmpfs", 0, ""); err != nil {
		return err
	}
	type bind struct {
		from string
		vfs.Mount
	}
	var binds []bind
	for _, dir := range []string{"/bin", "/dev", "/etc", "/lib", "/lib64", "/usr"} {
		if _, err := os.Stat(dir); err == nil {
			binds = append(binds, bind{dir, vfs.Mount{At: dir}})
		}
	}
	for i, l := range j.Layers {
		from := l.Source
		if l.Access == vfs.CopyOnWrite {
			from = filepath.Join(j.Stage, strconv.Itoa(i))
			if err := mountOverlay(l, from); err != nil {
				return fmt.Errorf("overlay of %q: %w", l.Source, err)
			}
		}
		if err := mountGuards(l, from, j.Stage); err != nil {
			return fmt.Errorf("guards of %q: %w", l.Source, err)
		}
		for _, m := range l.Mounts {
			m.ReadOnly = m.ReadOnly || l.Access == vfs.ReadOnly
			binds = append(binds, bind{filepath.Join(from, m.Sub), m})
		}
	}
	slices.SortStableFunc(binds, func(a, b bind) int { return len(a.At) - len(b.At) })
	root := j.Stage + "/root"
	for _, b := range binds {
		if err := mountBind(b.from, root+b.At, b.ReadOnly); err != nil {
			return fmt.Errorf("bind at %q: %w", b.At, err)
		}
	}
	if err := errors.Join(os.MkdirAll(root+"/tmp", 0o777), unix.Chroot(root), os.Chdir(j.Dir)); err != nil {
		return err
	}
	return unix.Exec("/bin/sh", []string{"sh", "-ec", j.Script}, append(j.Env, scriptEnv...))
}

func mountOverlay(l vfs.Layer, at string) error {
	mask := at + "-mask"
	errs := []error{os.Mkdir(at, 0o755), os.Mkdir(mask, 0o755)}
	for _, path := range l.Hidden {
		path = filepath.Join(mask, path)
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o755), unix.Mknod(path, unix.S_IFCHR, 0))
	}
	// Descriptors spare the option string the bytes that it cannot hold.
	byFd := func(path string) string {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		errs = append(errs, err)
		return "/proc/self/fd/" + strconv.Itoa(fd)
	}
	options := fmt.Sprintf("userxattr,index=off,metacopy=off,redirect_dir=nofollow,volatile,lowerdir=%s:%s,upperdir=%s,workdir=%s",
		byFd(mask), byFd(l.Source), byFd(l.Upper()), byFd(l.Work()))
	// A volatile mount leaves a mark that forbids the next.
	errs = append(errs, os.RemoveAll(l.Work()+"/work/incompat"))
	return errors.Join(append(errs, unix.Mount("overlay", at, "overlay", 0, options))...)
}

// mountGuards locks and seals paths, but pins none, so that tests can get round them.
func mountGuards(l vfs.Layer, root, stage string) error {
	errs := []error{os.MkdirAll(stage+"/nothing", 0o755)}
	for _, path := range slices.Concat(l.Locked, l.Sealed) {
		at := filepath.Join(root, path)
		switch info, err := os.Lstat(at); {
		case err != nil || info.Mode()&os.ModeSymlink != 0:
		case slices.Contains(l.Locked, path):
			errs = append(errs, mountBind(at, at, true))
		case info.IsDir():
			errs = append(errs, mountBind(stage+"/nothing", at, true))
		default:
			errs = append(errs, mountBind("/dev/null", at, true))
		}
	}
	return errors.Join(errs...)
}

func mountBind(from, at string, readOnly bool) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if _, err = os.Stat(at); err != nil && info.IsDir() {
		err = os.MkdirAll(at, 0o755)
	} else if err != nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(at), 0o755), os.WriteFile(at, nil, 0o644))
	}
	if err == nil {
		err = unix.Mount(from, at, "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err == nil && readOnly {
		err = unix.MountSetattr(-1, at, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	return err
}

var namespaceProbe = sync.OnceValue(func() error {
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.SysProcAttr = inNamespaces()
	return cmd.Run()
})

// unavailable skips a test that this machine cannot run, except in CI.
func unavailable(t tester, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func needNamespaces(t tester) {
	t.Helper()
	if err := namespaceProbe(); err != nil {
		unavailable(t, "user namespaces are not available: %v", err)
	}
}

// rerun runs the present test again in a child process with attr, and reports
// true. In that child it reports false.
func rerun(t *testing.T, attr *syscall.SysProcAttr) bool {
	t.Helper()
	if os.Getenv(roleVar) == t.Name() {
		return false
	}
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Dir, cmd.SysProcAttr = append(os.Environ(), roleVar+"="+t.Name(), "GORACE=atexit_sleep_ms=0"), "/", attr
	out, err := cmd.CombinedOutput()
	if err == nil && bytes.Contains(out, []byte("--- SKIP: "+t.Name())) {
		unavailable(t, "%s", out)
	} else if err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Fatalf("%v\n%s", err, out)
	}
	return true
}

// rerunUnprivileged makes a test run without root's power over modes.
func rerunUnprivileged(t *testing.T) bool {
	t.Helper()
	const nobody = 65534
	return os.Geteuid() == 0 && rerun(t, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}})
}

// rerunWithOwnMounts makes a test run where it may mount things.
func rerunWithOwnMounts(t *testing.T) bool {
	t.Helper()
	needNamespaces(t)
	return rerun(t, inNamespaces())
}

func mountTmpfs(t *testing.T, at, options string) {
	t.Helper()
	must(t, os.MkdirAll(at, 0o755))
	must(t, unix.Mount("test", at, "tmpfs", 0, options))
	t.Cleanup(func() { must(t, unix.Unmount(at, unix.MNT_DETACH)) })
}
