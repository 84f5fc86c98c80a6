package supervisor

import (
	"context"
	"syscall"
	"time"

	"github.com/cordon-run/cordon/sandbox"
)

// A Load is what a session uses at one time. Sizes are in bytes.
type Load struct {
	// CPU is the processor time since its sandbox started.
	CPU time.Duration
	// Memory is that of its processes, without the files that they have mapped.
	Memory, Disk int64
}

// Measure measures the session. It starts no sandbox.
func (s *Session) Measure(ctx context.Context) (l Load, err error) {
	ctx, leave, err := s.stay(ctx)
	if err != nil {
		return l, err
	}
	defer leave()
	s.placing.Lock()
	p := s.placed
	s.placing.Unlock()
	if l.Disk = s.quota.Used(); p == nil || !p.box.Alive() {
		return l, nil
	}
	if meter, ok := p.box.(sandbox.Meter); ok {
		ctx, cancel := context.WithTimeout(ctx, censusTime)
		defer cancel()
		l.CPU, l.Memory, err = meter.Measure(ctx)
	}
	return l, err
}

// KeepStopped stops the processes that have started since Signal sent SIGSTOP, unless it has sent SIGCONT.
func (s *Session) KeepStopped() {
	s.placing.Lock()
	defer s.placing.Unlock()
	if s.stopped {
		s.signalAll(syscall.SIGSTOP)
	}
}
