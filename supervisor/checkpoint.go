package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/cordon-run/cordon/vfs"
)

// ErrNoCheckpoint marks an id or name that no checkpoint has.
var ErrNoCheckpoint = vfs.ErrNoCheckpoint

// A Checkpoint is a state of a session's workspace and mounts that it can go back to.
type Checkpoint = vfs.Checkpoint

// Checkpoint saves the workspace and the mounts as they are at one instant.
// Processes go on, after a pause if they keep writing. The name may be empty.
//
// A write-through session's error is errors.ErrUnsupported, here and in Rollback
// and Fork. A bad name's is fs.ErrInvalid, and at a limit it is syscall.EDQUOT.
func (s *Session) Checkpoint(ctx context.Context, name string) (Checkpoint, error) {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return Checkpoint{}, err
	}
	defer leave()
	s.placing.Lock()
	cp, err := s.workspace.Checkpoint(ctx, name, s.pauser(ctx))
	s.placing.Unlock()
	if err == nil {
		s.recordEvent("checkpoint", label(cp))
	}
	return cp, err
}

func label(cp vfs.Checkpoint) string { return strings.TrimSpace(cp.ID + " " + cp.Name) }

// pauser holds the workload still. It needs placing until that has resumed.
func (s *Session) pauser(ctx context.Context) vfs.Pause {
	return func() func() {
		for _, p := range s.placements() {
			p.box.SignalAll(syscall.SIGSTOP)
			describeProcesses(ctx, p.box) // The answer comes after the signal has been sent.
		}
		return func() {
			if !s.stopped {
				s.signalAll(syscall.SIGCONT)
			}
		}
	}
}

// Checkpoints lists the session's checkpoints, oldest first.
func (s *Session) Checkpoints() ([]Checkpoint, error) { return s.workspace.Checkpoints() }

// RemoveCheckpoint forgets a checkpoint, and frees what only it used.
func (s *Session) RemoveCheckpoint(idOrName string) error {
	cp, err := s.workspace.FindCheckpoint(idOrName)
	if err == nil {
		err = s.workspace.RemoveCheckpoint(cp.ID)
	}
	if err == nil {
		s.recordEvent("checkpoint_removed", label(cp))
	}
	return err
}

// Rollback puts the workspace and the mounts back as they were at a checkpoint:
// the one with this id, or else the newest with this name. "start" leaves no
// changes at all. It stops every running call and process, and keeps all
// checkpoints. It never changes the host: what was applied after the checkpoint
// is then a change to be undone by the next Apply.
func (s *Session) Rollback(ctx context.Context, idOrName string) error {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	s.placing.Lock()
	defer s.placing.Unlock()
	cp, err := s.workspace.FindCheckpoint(idOrName)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	news := fmt.Sprintf("The workspace was rolled back to the checkpoint %q", cmp.Or(cp.Name, cp.ID))
	note := news + "."
	if s.placed != nil && s.placed.box.Alive() {
		note += " The sandbox was started again, without /dev/shm or running processes: " + describeProcesses(ctx, s.placed.box) + "."
	}
	if err := s.rest(news); err != nil {
		return err
	}
	// What comes back is no call's artifact.
	s.collecting.Lock()
	defer s.collecting.Unlock()
	if err := s.workspace.Rollback(cp.ID); err != nil {
		s.tell("The sandbox was started again, without its processes, for a rollback that failed: " + err.Error())
		return err
	}
	s.tell(note)
	s.recordEvent("rolled_back", label(cp))
	watcher, err := s.workspace.Watch(s.options.Artifacts)
	if err == nil {
		s.watcher.Close()
		s.watcher = watcher
	}
	return err
}

// rest ends the session's sandboxes until a call needs one. It needs placing.
func (s *Session) rest(why string) error {
	err := s.closeModules(why)
	if s.placed != nil {
		s.placed.replaced.Store(&why)
		err = errors.Join(err, s.placed.close())
	}
	if err == nil {
		s.placed, s.dormant = nil, true
	}
	return err
}
