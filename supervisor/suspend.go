package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/state"
	"github.com/cordon-run/cordon/vfs"
)

var (
	// ErrNoSession marks an id that no kept session has.
	ErrNoSession = state.ErrNoSession
	// ErrInUse marks a kept session that another process or Session holds.
	ErrInUse = state.ErrInUse
	// ErrNotShared marks a host path outside SessionOptions.Shares, whether or not it exists.
	ErrNotShared = vfs.ErrNotShared
)

const reopenedNote = "The session was suspended and has been reopened. Its files are kept, but the processes that ran before are gone, " +
	"and with them background jobs, shell variables and /dev/shm."

// Suspend stops a session that was opened with Keep, and frees all that it holds
// but its folder, for Reopen. Its scopes are closed. A later Close does nothing.
func (s *Session) Suspend() error {
	if !s.options.Keep {
		return errors.New("the session cannot be suspended, as it was not opened with Keep")
	}
	return s.finish(true)
}

// Reopen takes up a kept session, whether it was suspended or its process was
// killed. Pass the options that it was opened with; its Workspace, Mode, Label and
// Mounts stay what they were. No sandbox starts until a call needs one. If
// Reopen fails, the session stays as it is.
func (s *Supervisor) Reopen(ctx context.Context, id string, o SessionOptions) (_ *Session, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	dir, err := s.home.Take(id, s.sweep)
	if err != nil {
		return nil, err
	}
	record, data, err := readRecord(dir.Path)
	o.Keep, o.Workspace, o.Mode, o.Label = true, string(record.Workspace), record.Mode, record.Label
	o.Portable, o.Away = record.Portable, o.Away && record.Portable
	session := s.blankSession(o)
	session.dir, session.hostPath, session.keeper.record = dir, o.Workspace, data
	session.reached, session.image, session.planning, session.dormant = record.Tier, record.Image, record.Plan, true
	if err == nil {
		err = session.open(vfs.Reopen)
	}
	if err == nil {
		err = session.recordOpening("reopened")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reopen the session %s: %w", id, err), session.finish(true))
	}
	session.readBookmark()
	session.withdrawBrief(session.layers.Last())
	// A portable session is reopened before it has ever had a process.
	if !slices.Contains(session.untold, reopenedNote) && (!record.Portable || record.Tier != "") {
		session.tell(reopenedNote)
	}
	session.keeper.writeTo(dir.Path)
	return session, nil
}

// Discard removes a kept session that is not open, and what it has not applied.
func (s *Supervisor) Discard(id string) error {
	dir, err := s.home.Take(id, s.sweep)
	if err != nil {
		return err
	}
	return dir.Remove()
}

// Kept lists, sorted, the ids of the sessions that were opened with Keep and
// have been neither closed nor discarded. Some may be open.
func (s *Supervisor) Kept() ([]string, error) { return s.home.Kept() }

// Label returns the SessionOptions.Label of a kept session, open or not.
func (s *Supervisor) Label(id string) (string, error) {
	dir, err := s.home.KeptDir(id)
	if err != nil {
		return "", err
	}
	record, _, err := readRecord(dir)
	return record.Label, err
}

// sweep is a state.Sweeper.
func (s *Supervisor) sweep(dir string, tiers []string) (err error) {
	for _, b := range s.backends {
		err = errors.Join(err, b.Sweep(dir))
	}
	for _, tier := range tiers {
		if _, lacking := s.backend(sandbox.Tier(tier)); lacking != nil && err == nil {
			err = state.ErrLeft
		}
	}
	return err
}
