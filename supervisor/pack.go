package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/state"
	"github.com/cordon-run/cordon/vfs"
)

var errNotPortable = errors.New("the session cannot be packed, as it was not opened with Keep and Portable")

// pack leaves out what tells of a session's processes on this machine, and not of its work.
func pack(ctx context.Context, dir string, with *vfs.Packer, to vfs.Depot) (string, error) {
	kept, err := sandbox.OwnFolders(dir)
	if err != nil {
		return "", err
	}
	kept = append(kept, state.RecordFile, bookmarkFile)
	return with.Pack(ctx, dir, func(path string) bool {
		return !vfs.Needs(path) && !slices.ContainsFunc(kept, func(own string) bool {
			return strings.HasPrefix(path+"/", own+"/") || strings.HasPrefix(own, path+"/")
		})
	}, to)
}

// Wake starts the sandbox of a session that has none yet, as its first call would.
func (s *Session) Wake(ctx context.Context) error {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	return s.begin(ctx, s.layers.Last())
}

// Pack puts all of a Portable session's files and checkpoints into a depot as they are
// at one instant, and returns the name for Unpack. Processes pause while the last changes are sent.
func (s *Session) Pack(ctx context.Context, with *vfs.Packer, to vfs.Depot) (name string, err error) {
	if !s.options.Keep || !s.options.Portable {
		return "", errNotPortable
	}
	ctx, leave, err := s.stay(ctx)
	if err != nil {
		return "", err
	}
	defer leave()
	if !s.isDormant() {
		_, _ = pack(ctx, s.dir.Path, with, to) // It only shortens the pause.
	}
	s.placing.Lock()
	defer s.placing.Unlock()
	defer s.pauser(ctx)()()
	if err := s.saveBookmark(); err != nil {
		return "", err
	}
	return pack(ctx, s.dir.Path, with, to)
}

// Pack is Session.Pack for one that is suspended.
func (s *Supervisor) Pack(ctx context.Context, id string, with *vfs.Packer, to vfs.Depot) (name string, err error) {
	dir, err := s.home.Take(id, s.sweep)
	if err != nil {
		return "", err
	}
	defer dir.Release(true)
	if record, _, err := readRecord(dir.Path); err != nil {
		return "", err
	} else if !record.Portable {
		return "", errNotPortable
	}
	return pack(ctx, dir.Path, with, to)
}

// Unpack makes a suspended session of what was packed, in place of any that has its id.
// A note, if there is one, comes with its next result.
func (s *Supervisor) Unpack(ctx context.Context, id, name string, with *vfs.Packer, from vfs.Depot, note string) error {
	dir, err := s.home.NewDir()
	if err != nil {
		return err
	}
	if err = with.Unpack(ctx, dir.Path, name, from); err == nil && note != "" {
		err = addNote(dir.Path, note)
	}
	if err == nil {
		if err = s.Discard(id); errors.Is(err, ErrNoSession) {
			err = nil
		}
	}
	if err == nil {
		err = s.home.Keep(dir, id)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("unpack the session %s: %w", id, err), dir.Remove())
	}
	return nil
}

func addNote(dir, note string) error {
	var b bookmark
	data, _ := os.ReadFile(dir + "/" + bookmarkFile) // As in readBookmark.
	_ = json.Unmarshal(data, &b)
	b.Notes = append(b.Notes, note)
	data, _ = json.Marshal(b) // It holds nothing that could fail.
	return state.WriteFile(dir, bookmarkFile, data, false)
}
