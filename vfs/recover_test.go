package vfs_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs"
)

const (
	oddName     = "\"$(printf 'odd \\n\\377')\""
	crashSetup  = "mkdir m z to-file; for f in a m/f y z/f gone to-dir to-file/f; do echo old >$f; done"
	crashChange = "for f in a m/f y z/f " + oddName + "; do echo new >$f; done; rm -r gone to-dir to-file; mkdir -p to-dir z/n; touch to-file to-dir/f z/n/f"
)

// beApplier applies crashChange, and has the kernel send it a signal at the
// very system call that causes an inotify event in a folder.
func beApplier() error {
	top, folder := os.Args[1], os.Args[2]
	event, errEvent := strconv.Atoi(os.Args[3])
	signal, errSignal := strconv.Atoi(os.Args[4])
	w, err := vfs.Open(vfs.Options{Dir: top + "/state", Source: top + "/src", Journal: top + "/journal"})
	if err := errors.Join(err, errEvent, errSignal); err != nil {
		return err
	}
	if out, err := (job{Layers: w.Layers(), Stage: top + "/stage", Dir: vfs.Root, Script: crashChange}).run(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	fd, err := unix.InotifyInit()
	if err != nil {
		return err
	}
	for _, set := range [][2]int{{unix.F_SETFL, unix.O_ASYNC}, {unix.F_SETSIG, signal}} {
		if _, err := unix.FcntlInt(uintptr(fd), set[0], set[1]); err != nil {
			return err
		}
	}
	// A stop sent to the process would reach the applying thread only later.
	runtime.LockOSThread()
	thread := struct{ kind, id int32 }{id: int32(unix.Gettid())}
	if _, _, errno := unix.Syscall(unix.SYS_FCNTL, uintptr(fd), unix.F_SETOWN_EX, uintptr(unsafe.Pointer(&thread))); errno != 0 {
		return errno
	}
	if _, err := unix.InotifyAddWatch(fd, top+"/src/"+folder, uint32(event)|unix.IN_ONESHOT); err != nil {
		return err
	}
	_, err = w.Apply(vfs.ApplyOptions{})
	return fmt.Errorf("the apply ran to its end: %w", err)
}

func startApplier(t *testing.T, f *fixture, folder string, event int, signal syscall.Signal) *exec.Cmd {
	t.Helper()
	needNamespaces(t)
	cmd := exec.Command("/proc/self/exe", f.top, folder, strconv.Itoa(event), strconv.Itoa(int(signal)))
	cmd.Env, cmd.Stderr = []string{roleVar + "=applier"}, os.Stderr
	must(t, cmd.Start())
	return cmd
}

func killedApply(t *testing.T, folder string, event int) *fixture {
	t.Helper()
	f := prepare(t, crashSetup)
	wantError(t, startApplier(t, f, folder, event, unix.SIGKILL).Wait(), "killed")
	must(t, vfs.RemoveAll(f.opts.Dir))
	return f
}

// wantRecovery checks what Recover says, and that it leaves the host as if
// script had been run on it.
func wantRecovery(t *testing.T, f *fixture, script string, says ...string) {
	t.Helper()
	var told []string
	said, err := vfs.Recover(f.opts.Journal, func(_ string, written []string) { told = written })
	must(t, err)
	if len(said) != len(says) || len(said) > 0 && strings.Contains(said[0], "finished") != (len(told) > 0) {
		t.Fatalf("said %q and told of %q, want %q", said, told, says)
	}
	for i := range said {
		wantError(t, errors.New(said[i]), says[i])
	}
	wantTree(t, describe(t, f.opts.Source), describe(t, prepare(t, crashSetup+";"+script).opts.Source))
	wantList(t, "journal", strings.Fields(f.host("ls -A ../journal")))
}

func TestRecoverUndoesStaging(t *testing.T) {
	f := killedApply(t, "z", unix.IN_CREATE)
	f.host("ls -A | grep -q cordon")
	wantRecovery(t, f, "true", "undone")
}

func TestRecoverFinishes(t *testing.T) {
	for _, folder := range []string{"m", "z"} {
		f := killedApply(t, folder, unix.IN_MOVED_TO)
		f.host("grep -q new a; test ! -e z/n")
		wantRecovery(t, f, crashChange, "finished")
	}
}

func TestRecoverKeepsLaterHostEdits(t *testing.T) {
	const edits = "echo mine >a; echo mine >y; echo mine >gone; rm z/f"
	f := killedApply(t, "m", unix.IN_MOVED_TO)
	f.host(edits)
	wantRecovery(t, f, crashChange+";"+edits, "finished", `gone" was left`, `y" was left`, `z/f" was left`)
}

func TestRecoverLeavesALiveApplyAlone(t *testing.T) {
	f := prepare(t, crashSetup)
	cmd := startApplier(t, f, "m", unix.IN_MOVED_TO, unix.SIGSTOP)
	var info unix.Siginfo
	errWait := unix.Waitid(unix.P_PID, cmd.Process.Pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	said, err := vfs.Recover(f.opts.Journal, nil)
	must(t, errors.Join(errWait, err, cmd.Process.Kill()))
	wantError(t, cmd.Wait(), "killed")
	wantList(t, "said", said)
	wantRecovery(t, f, crashChange, "finished")
}

func TestRecoverGivesUpOnAReplacedFolder(t *testing.T) {
	f := killedApply(t, "m", unix.IN_MOVED_TO)
	shell(t, f.top, "mv src old; mkdir src; cd src;"+crashSetup)
	wantRecovery(t, f, "true", "given up")
}

func TestRecoverKeepsRecordsThatItCannotRead(t *testing.T) {
	dir := tempDir(t)
	said, err := vfs.Recover(dir+"/missing", nil)
	must(t, err)
	wantList(t, "said", said)
	shell(t, dir, "mkdir pending; cd pending; echo cordon-apply 2 >a; printf 'cordon-apply 1\nnonsense\n' >b; printf cordon-ap >cut-short")
	said, err = vfs.Recover(dir, nil)
	must(t, err)
	wantError(t, errors.New(strings.Join(said, " ")), "another version", "damaged")
	wantList(t, "kept", strings.Fields(shell(t, dir, "ls pending")), "a", "b")
}

func TestRecoverTakesBackALentMode(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	for _, c := range []struct {
		event        int
		script, says string
	}{{unix.IN_CREATE, "true", "undone"}, {unix.IN_MOVED_TO, crashChange, "finished"}} {
		f := prepare(t, crashSetup+"; chmod 555 z")
		wantError(t, startApplier(t, f, "z", c.event, unix.SIGKILL).Wait(), "killed")
		wantList(t, "lent mode", []string{f.host("stat -c %a z")}, "755")
		wantRecovery(t, f, c.script+"; chmod 555 z", c.says)
	}
}
