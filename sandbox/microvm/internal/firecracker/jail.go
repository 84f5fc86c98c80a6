package firecracker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

const (
	// jailName is the jailer's --id. Each jail has a base folder of its own.
	jailName = "vm"
	// maxDescriptors is enough for a machine with the most processors.
	maxDescriptors = 256
)

// A jail is a monitor under Firecracker's jailer, in namespaces that Cordon makes.
//
// The jailer's change of user clears the parent-death signal. So the first
// process of the PID namespace is a keeper, a shell that stays root and reads
// from a pipe. When Cordon ends so does the keeper, and the kernel ends the rest.
type jail struct {
	cgroups *jailCgroups
	work    *os.File
	keeper  int
	life    *os.File // the writing end of the keeper's pipe
	ended   chan struct{}
	status  int // set before ended is closed
	close   func() error

	mu  sync.Mutex
	pid int // 0 unless it is safe to signal
}

func startJail(jailer string, p vmm.Program, template bool) (vmm.Process, error) {
	output, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	j := &jail{ended: make(chan struct{})}
	j.close = sync.OnceValue(j.release)
	if j.cgroups, err = newJailCgroups(p.Dir, p.Limits); err == nil {
		err = onSpareThread(func() error { return j.launch(jailer, p, template, theirs) })
	}
	theirs.Close()
	go j.wait(j.pid, output, p.Output)
	if err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

// onSpareThread runs f on a thread that ends with it.
func onSpareThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		// The main thread cannot end, and is what /proc/self shows.
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread()
			result <- onSpareThread(f)
			return
		}
		result <- f()
	}()
	return <-result
}

// launch changes its thread for good, and the jailer inherits the changes.
func (j *jail) launch(jailer string, p vmm.Program, template bool, output *os.File) error {
	if err := unix.Unshare(unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC); err != nil {
		return unavailable(fmt.Sprintf("root may not make the jail's namespaces here (%v)", err), "grant CAP_SYS_ADMIN, or run Cordon as another user")
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	if err := j.startKeeper(); err != nil {
		return err
	}
	id, err := jailID(j.keeper)
	if err != nil {
		return err
	}
	// The jailer names the root after the program, with links resolved.
	program, err := filepath.EvalSymlinks(p.Args[0])
	if err != nil {
		return err
	}
	base := filepath.Join(p.Dir, "jail")
	if j.work, err = furnish(filepath.Join(base, filepath.Base(program), jailName, "root"), p, template, id); err != nil {
		return err
	}
	return j.startJailer(append([]string{
		jailer, "--id", jailName, "--exec-file", program, "--chroot-base-dir", base,
		"--uid", strconv.Itoa(id), "--gid", strconv.Itoa(id),
		"--resource-limit", fmt.Sprint("no-file=", maxDescriptors),
		"--resource-limit", fmt.Sprint("fsize=", p.Limits.FileSize),
		"--",
	}, p.Args[1:]...), p.Limits.Pids, output)
}

func (j *jail) startKeeper() error {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	j.life = ours
	in := theirs.Fd()
	j.keeper, err = syscall.ForkExec("/bin/sh", []string{"sh", "-c", "read -r _", "cordon-keeper"}, &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{in, in, in}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return fmt.Errorf("start /bin/sh to look after the jail: %w", err)
	}
	return nil
}

// startJailer starts the process that becomes the monitor.
func (j *jail) startJailer(args []string, threads int, output *os.File) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	attr := &syscall.ProcAttr{Dir: "/", Files: []uintptr{null.Fd(), output.Fd(), output.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true}}
	if err := j.cgroups.enter(attr.Sys); err != nil {
		return err
	}
	if j.pid, err = syscall.ForkExec(args[0], args, attr); err != nil {
		return fmt.Errorf("start %s: %w", args[0], err)
	}
	// The jailer cannot set these two. No guest runs before they hold.
	err = unix.Prlimit(j.pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil)
	if err == nil && threads > 0 {
		err = unix.Prlimit(j.pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: uint64(threads), Max: uint64(threads)}, nil)
	}
	if err != nil {
		return fmt.Errorf("set the jail's resource limits: %w", err)
	}
	return nil
}

// wait copies the output, and reaps whichever of the two processes were started.
func (j *jail) wait(pid int, output *os.File, to io.Writer) {
	var copying sync.WaitGroup
	copying.Go(func() {
		defer output.Close()
		_, _ = io.Copy(to, output)
		_, _ = io.Copy(io.Discard, output) // The monitor runs on if its output is refused.
	})
	if pid != 0 {
		for unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR { //nolint:revive // The condition does the work.
		}
		j.mu.Lock()
		j.pid = 0
		j.mu.Unlock()
		j.status = reap(pid)
	}
	if j.keeper != 0 {
		_ = unix.Kill(j.keeper, unix.SIGKILL) // It is our child and not yet reaped.
		reap(j.keeper)
	}
	copying.Wait()
	close(j.ended)
}

// reap returns a child's status as a shell would.
func reap(pid int) int {
	var status unix.WaitStatus
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(pid, &status, 0, nil)
	}
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func (j *jail) Dir() string { return vmm.PathOf(j.work) }

func (j *jail) Signal(signal syscall.Signal) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.pid != 0 {
		_ = unix.Kill(j.pid, signal) // It is our child and not yet reaped.
	}
}

func (j *jail) Ended() <-chan struct{} { return j.ended }

func (j *jail) Status() int {
	<-j.ended
	return j.status
}

func (j *jail) Close() error { return j.close() }

func (j *jail) release() error {
	j.Signal(unix.SIGKILL)
	<-j.ended
	j.life.Close()
	j.work.Close()
	return j.cgroups.close()
}
