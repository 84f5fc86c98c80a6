package wasm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/cgroup"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/codecache"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/view"
)

// A worker that holds this much is not kept, which is how compiled code leaves memory.
const (
	maxLoaded      = 16
	maxLoadedBytes = 96 << 20
)

// A box is one running sandbox.
type box struct {
	spec     sandbox.Spec
	program  string
	identity runner.Identity
	env      []string
	files    *view.View
	roots    []string
	cache    codecache.Cache
	close    func() error
	// alive ends with Close. compiling has room for one Load's work.
	alive     context.Context
	end       context.CancelFunc
	compiling chan struct{}

	group   *cgroup.Group
	record  string
	dismiss func() // the cgroups' janitor

	mu      sync.Mutex
	closed  bool
	workers map[*worker]bool // until they have ended
	idle    *worker
	running []*call
	hashes  map[version]link.Hash
	// outOfMemory counts the modules that no cgroup ended for their memory, and killed those that one did.
	outOfMemory, killed int
}

func newBox(spec sandbox.Spec, program string, identity runner.Identity) *box {
	s := &box{
		spec: spec, program: program, identity: identity, cache: codecache.In(spec.Images),
		compiling: make(chan struct{}, 1), workers: map[*worker]bool{}, hashes: map[version]link.Hash{},
	}
	s.alive, s.end = context.WithCancel(context.Background())
	s.close = sync.OnceValue(s.teardown)
	return s
}

// take returns the idle worker if it is fit, or else nil.
func (s *box) take(fit func(*worker) bool) *worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.idle
	if w == nil || w.dying() || !fit(w) {
		return nil
	}
	s.idle = nil
	return w
}

// release keeps a sound worker for the next call, in place of any other.
func (s *box) release(w *worker, sound bool) {
	s.mu.Lock()
	if sound && !s.closed && len(w.loaded) < maxLoaded && (len(w.loaded) == 1 || w.loadedBytes < maxLoadedBytes) {
		w, s.idle = s.idle, w
	}
	s.mu.Unlock()
	if w != nil {
		w.close()
	}
}

func (s *box) File(context.Context, sandbox.Place, sandbox.FileRequest) (sandbox.FileReply, error) {
	return sandbox.FileReply{}, errors.New("the wasm tier has no file tools; they need a Linux tier")
}

func (s *box) Alive() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.closed
}

func (s *box) Busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.running) > 0
}

func (s *box) Processes(context.Context) (count int, names []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, nil, sandbox.ErrGone
	}
	for _, c := range s.running[:min(len(s.running), 5)] {
		names = append(names, c.name())
	}
	return len(s.running), names, nil
}

// SignalAll ends every module, as none can handle a signal, unless a process would live on.
func (s *box) SignalAll(sig syscall.Signal) {
	switch sig {
	case 0, syscall.SIGCHLD, syscall.SIGURG, syscall.SIGWINCH, syscall.SIGCONT, syscall.SIGSTOP, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU:
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.running {
		c.cancel(signalled(sig))
	}
}

func (s *box) Info() sandbox.Info {
	info := s.describeLimits()
	info.Identity = "modules have no user, and use files with the rights of Cordon's own"
	if s.identity.Root {
		info.Identity = fmt.Sprintf("modules run as the unprivileged user %d, and use each folder with the rights of its owner", s.identity.UID)
	}
	return info
}

func (s *box) Close() error { return s.close() }

func (s *box) teardown() (err error) {
	s.mu.Lock()
	s.closed = true
	for _, c := range s.running {
		c.cancel(sandbox.ErrGone)
	}
	var workers []*worker
	for w := range s.workers {
		workers = append(workers, w)
		w.kill()
	}
	idle := s.idle
	s.idle = nil
	s.mu.Unlock()

	s.end()
	s.compiling <- struct{}{}
	<-s.compiling
	if idle != nil {
		idle.close()
	}
	for _, w := range workers {
		<-w.ended
	}
	if s.files != nil {
		s.files.Close()
	}
	if s.group != nil {
		err = s.group.Close()
	}
	if s.dismiss != nil {
		s.dismiss()
	}
	if s.record != "" && err == nil {
		err = os.RemoveAll(s.record)
	}
	return err
}
