package wasm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// A worker is a cordon-wasm process. All but kill and dying are for the one
// call that has taken it.
type worker struct {
	pid    int
	socket int
	conn   *link.Conn
	stderr *os.File
	// used says that it has been given a module, after which its word on compiled code is worth nothing.
	used        bool
	loaded      map[link.Hash]bool
	loadedBytes int64
	// cpu is what it last said it had used.
	cpu time.Duration

	// ended is closed when status and usage are set.
	ended  chan struct{}
	status unix.WaitStatus
	usage  unix.Rusage

	mu     sync.Mutex
	doomed bool // it has ended or been killed, and its id is not to be used
}

// launch starts a worker, without waiting until it is ready.
func (s *box) launch() (*worker, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, sandbox.ErrGone
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("make a socket for a worker: %w", err)
	}
	defer unix.Close(pair[1])
	var log [2]int
	if err := unix.Pipe2(log[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		unix.Close(pair[0])
		return nil, fmt.Errorf("make a pipe for a worker: %w", err)
	}
	defer unix.Close(log[1])
	w := &worker{
		socket: pair[0], conn: link.ToWorker(pair[0]), stderr: os.NewFile(uintptr(log[0]), "worker log"),
		loaded: map[link.Hash]bool{}, ended: make(chan struct{}),
	}
	started := make(chan error)
	go s.parent(w, []uintptr{uintptr(log[1]), uintptr(log[1]), uintptr(log[1]), uintptr(pair[1])}, started)
	if err := <-started; err != nil {
		w.close()
		return nil, fmt.Errorf("%w: start %s: %w", sandbox.ErrUnavailable, s.program, err)
	}
	s.workers[w] = true
	setup := &link.Setup{Version: link.Version, Memory: s.spec.Limits.Memory, FileSize: s.spec.Limits.FileSize}
	if s.identity.Root {
		setup.UID, setup.GID = s.identity.UID, s.identity.GID
	}
	if w.conn.Send(setup, s.group.Tasks...) != nil {
		w.kill() // ready says why.
	}
	return w, nil
}

// parent starts a worker and waits for it. The worker is killed when the thread that started it ends.
func (s *box) parent(w *worker, files []uintptr, started chan<- error) {
	defer close(w.ended)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var err error
	if w.pid, err = s.fork(files); err != nil {
		w.doomed = true
	}
	if started <- err; err != nil {
		return
	}
	for unix.Waitid(unix.P_PID, w.pid, nil, unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR { //nolint:revive // The condition does the work.
	}
	w.kill()
	_, _ = unix.Wait4(w.pid, &w.status, 0, &w.usage) // It has ended, and is our child.
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.workers, w)
}

func (s *box) fork(files []uintptr) (int, error) {
	attr := &syscall.ProcAttr{Dir: "/", Files: files, Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL}}
	if dir := s.group.Workload; dir != "" {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, fmt.Errorf("open %s: %w", dir, err)
		}
		defer unix.Close(fd)
		attr.Sys.UseCgroupFD, attr.Sys.CgroupFD = true, fd
	}
	return syscall.ForkExec(s.program, []string{"cordon-wasm"}, attr)
}

// ready waits until the worker has confined itself.
func (w *worker) ready() error {
	m, _ := w.conn.Receive()
	if _, ok := m.(*link.Done); ok {
		return nil
	}
	return fmt.Errorf("cordon-wasm did not start: %w", w.lastWords())
}

// lastWords ends a worker that has failed, and says how.
func (w *worker) lastWords() error {
	w.kill()
	<-w.ended
	words, _ := io.ReadAll(io.LimitReader(w.stderr, 300)) // Whatever there is helps.
	first, _, _ := strings.Cut(strings.TrimPrefix(string(words), "cordon-wasm: "), "\n")
	switch {
	case first != "":
		return errors.New(client.Printable(first))
	case w.status.Signaled():
		return fmt.Errorf("it was ended by %s", unix.SignalName(w.status.Signal()))
	}
	return fmt.Errorf("it ended with status %d", w.status.ExitStatus())
}

func (w *worker) kill() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.doomed {
		w.doomed = true
		_ = unix.Kill(w.pid, unix.SIGKILL) // It is our child and not yet reaped.
	}
}

func (w *worker) dying() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.doomed
}

func (w *worker) close() {
	w.kill()
	<-w.ended
	unix.Close(w.socket)
	w.stderr.Close()
}
