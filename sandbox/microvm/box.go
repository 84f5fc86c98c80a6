package microvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/client"
)

// missedPulses is how many of its questions the watchdog lets go unanswered.
// They are counted and not timed, as the host itself may have been stopped.
const missedPulses = 6

// A box is one running sandbox.
type box struct {
	*client.Client
	machine *machine
	files   *fileServer
	info    sandbox.Info
	release func()
	// lost is closed when the agent's stream has ended, and closed when the box has.
	lost, closed chan struct{}

	ending   sync.Once
	cause    error // why it ended, unless by Close
	closeErr error
}

func newBox() *box { return &box{lost: make(chan struct{}), closed: make(chan struct{})} }

// watchdog ends the whole sandbox from outside when any part of it fails.
func (s *box) watchdog(pulse time.Duration) {
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	var cause error
	for missed := 0; cause == nil; {
		select {
		case <-s.closed:
			return
		case <-s.machine.Ended():
			cause = s.machine.obituary()
		case <-s.machine.console.flooded:
			cause = errFlood
		case cause = <-s.files.ended:
			if cause == nil {
				cause = s.machine.explain(errors.New("the guest closed its file stream"))
			}
		case <-s.lost:
			cause = s.explain(context.Background(), s.Fault())
		case <-ticker.C:
			missed++
			if heard, _ := s.Ping(); heard {
				missed = 0
			} else if missed > missedPulses {
				cause = fmt.Errorf("the guest did not answer for %v", missedPulses*pulse)
			}
		}
	}
	// The guest stops when its file server does, and may have been heard first.
	select {
	case err := <-s.files.ended:
		cause = cmp.Or(err, cause)
	default:
	}
	s.end(cause)
}

// explain finds what lies behind a failure of the agent's stream.
func (s *box) explain(ctx context.Context, err error) error {
	if _, told := errors.AsType[*client.BootError](err); told || ctx.Err() != nil {
		return err
	}
	if errors.Is(err, wire.ErrProtocol) {
		return fmt.Errorf("the guest sent garbage: %w", err)
	}
	return s.machine.explain(err)
}

func (s *box) end(cause error) {
	s.ending.Do(func() {
		defer close(s.closed)
		s.cause = cause
		// The files first, so that nothing more is written while the machine dies.
		if s.files != nil {
			s.closeErr = s.files.Close()
		}
		if s.machine != nil {
			s.closeErr = errors.Join(s.closeErr, s.machine.close())
		}
		if s.Client != nil {
			s.Client.Close()
		}
		if s.release != nil {
			s.release()
		}
	})
}

// named gives an error of a sandbox that has ended its cause, once nothing of it runs.
func (s *box) named(err error) error {
	if !errors.Is(err, sandbox.ErrGone) {
		return err
	}
	s.Client.Close() // If only a write failed, the watchdog has yet to hear of it.
	if <-s.closed; s.cause == nil {
		return sandbox.ErrGone
	}
	return fmt.Errorf("%w: %w", sandbox.ErrGone, s.cause)
}

func (s *box) Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Exit, error) {
	exit, err := s.Client.Exec(ctx, cmd)
	return exit, s.named(err)
}

func (s *box) File(ctx context.Context, at sandbox.Place, request sandbox.FileRequest) (sandbox.FileReply, error) {
	reply, err := s.Client.File(ctx, at, request)
	return reply, s.named(err)
}

func (s *box) Watch() sandbox.Breaches {
	s.files.Watch()
	return s.Reported()
}

// Unlinked needs no word of the guest's: the server holds open what the guest does.
func (s *box) Unlinked() int64    { return s.files.Unlinked() }
func (s *box) Info() sandbox.Info { return s.info }

func (s *box) Close() error {
	s.end(nil)
	return s.closeErr
}
