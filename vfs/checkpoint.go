package vfs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cordon-run/cordon/vfs/internal/history"
	"github.com/cordon-run/cordon/vfs/internal/record"
)

const (
	// startID stands for a workspace without changes.
	startID        = "start"
	maxCheckpoints = 1000
	maxNameBytes   = 200
)

// ErrNoCheckpoint marks an id or name that no checkpoint has.
var ErrNoCheckpoint = errors.New("there is no such checkpoint")

var errThrough = refusal{errors.ErrUnsupported,
	"a write-through workspace has no checkpoints, since its changes are on the host already; use git, or drop --write-through"}

// A refusal is of a class without saying so.
type refusal struct {
	class error
	text  string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.class }

// A Checkpoint is a state of a workspace's changes that it can go back to.
type Checkpoint struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
}

func checkpointField(c *record.Codec, cp *Checkpoint) {
	record.Text(c, &cp.ID)
	record.Text(c, &cp.Name)
	created := cp.CreatedAt.UnixNano()
	record.Number(c, &created)
	cp.CreatedAt = time.Unix(0, created).UTC()
}

// Checkpoint saves the changes as they were at one instant. It copies the files
// that no other checkpoint has, and uses pause, which may be nil, only if they
// keep changing meanwhile. The name may be empty.
func (w *Workspace) Checkpoint(ctx context.Context, name string, pause Pause) (Checkpoint, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch err := w.readyForCheckpoints(); {
	case err != nil:
		return Checkpoint{}, err
	case name == startID || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return Checkpoint{}, refusal{fs.ErrInvalid, fmt.Sprintf(
			"%.80q cannot name a checkpoint: use one line of up to %d bytes, other than %q", name, maxNameBytes, startID)}
	case len(w.checkpoints) >= maxCheckpoints:
		return Checkpoint{}, refusal{errNoRoom, fmt.Sprintf("the session has %d checkpoints, which is the limit; remove some", maxCheckpoints)}
	}
	cp := Checkpoint{ID: strings.ToLower(rand.Text()[:12]), Name: name}
	err := w.addToStore(ctx, func(store *history.Store) error {
		var s *state
		err := w.steadily(pause, func() (err error) {
			cp.CreatedAt = time.Now().UTC()
			s, err = w.capture(store)
			return err
		})
		if err != nil {
			return err
		}
		store.Trim(s.trees()...)
		if err := w.writeState(store, cp.ID, s); err != nil {
			return err
		}
		w.checkpoints = append(w.checkpoints, cp)
		if err := w.save(); err != nil {
			w.checkpoints = w.checkpoints[:len(w.checkpoints)-1]
			return err
		}
		_ = store.Remember(w.carriedStamps()) // Without it, files are only copied again.
		return nil
	})
	if err != nil {
		return Checkpoint{}, fmt.Errorf("no checkpoint was made: %w", err)
	}
	return cp, nil
}

func (w *Workspace) readyForCheckpoints() error {
	if w.opts.Mode == Through {
		return errThrough
	}
	return w.ready()
}

// Checkpoints lists the checkpoints, oldest first.
func (w *Workspace) Checkpoints() ([]Checkpoint, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil, errClosed
	}
	return append([]Checkpoint{}, w.checkpoints...), nil
}

// FindCheckpoint gives the checkpoint with an id, or else the newest with that name. The
// id "start" is always there, and stands for no changes at all.
func (w *Workspace) FindCheckpoint(idOrName string) (Checkpoint, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.find(idOrName)
}

func (w *Workspace) find(idOrName string) (Checkpoint, error) {
	switch {
	case w.closed:
		return Checkpoint{}, errClosed
	case w.opts.Mode == Through:
		return Checkpoint{}, errThrough
	case idOrName == startID:
		return Checkpoint{ID: startID}, nil
	}
	var found Checkpoint
	for _, cp := range w.checkpoints {
		if cp.ID == idOrName {
			return cp, nil
		} else if cp.Name == idOrName {
			found = cp
		}
	}
	if found.ID == "" || idOrName == "" {
		return Checkpoint{}, fmt.Errorf("%.80q: %w", idOrName, ErrNoCheckpoint)
	}
	return found, nil
}

// RemoveCheckpoint forgets a checkpoint, and frees what only it used.
func (w *Workspace) RemoveCheckpoint(idOrName string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	cp, err := w.find(idOrName)
	switch {
	case err != nil:
		return err
	case cp.ID == startID:
		return refusal{fs.ErrInvalid, `"start" takes no room, and cannot be removed`}
	case cp.ID == w.rollingBack:
		return errors.New("the rollback to this checkpoint is not finished; roll back again first")
	}
	all := w.checkpoints
	w.checkpoints = slices.DeleteFunc(slices.Clone(all), func(other Checkpoint) bool { return other.ID == cp.ID })
	if err := w.save(); err != nil {
		w.checkpoints = all
		return err
	}
	return w.collect()
}
