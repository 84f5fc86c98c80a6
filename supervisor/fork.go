package supervisor

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

// Fork opens an independent session with a copy of this one's changes: as they
// are now if checkpoint is empty, and otherwise as they were then. It has this
// session's Workspace, Mode, Mounts and Furnished whatever o says, is in no weaker
// a tier, and starts its sandbox when a call needs one. The checkpoints are not
// copied. HOME, /tmp and the root folder are, as they are now, only if it is Furnished.
func (s *Session) Fork(ctx context.Context, checkpoint string, o SessionOptions) (*Session, error) {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	if s.options.Mode == vfs.Through {
		return nil, fmt.Errorf("a write-through session cannot be forked, as both would write to one folder (%w); "+
			"drop --write-through", errors.ErrUnsupported)
	}
	// What the policy has come to hide is not copied.
	if err := s.beforeExport(); err != nil {
		return nil, err
	}
	o.Workspace, o.Mode, o.Mounts, o.Furnished = s.options.Workspace, s.options.Mode, s.options.Mounts, s.options.Furnished
	o.Portable, o.Away = s.options.Portable, s.options.Away
	child := s.sup.blankSession(o)
	child.dormant = true
	s.placing.Lock()
	s.handDown(child)
	s.mu.Lock()
	cwd := s.cwd
	child.planning = s.planning
	s.mu.Unlock()
	err = child.open(func(o vfs.Options) (*vfs.Workspace, error) {
		o.From, o.At, o.Pause = s.workspace, checkpoint, s.pauser(ctx)
		return vfs.Open(o)
	})
	if err == nil && o.Furnished {
		err = s.copyOwnFolders(ctx, child)
	}
	s.placing.Unlock()
	if child.cwd, child.forkOf = cwd, s.ID(); err == nil {
		err = child.recordOpening("opened")
	}
	if err == nil {
		err = child.startKeeping()
	}
	if err != nil {
		return nil, errors.Join(err, child.Close())
	}
	s.recordEvent("forked", strings.TrimSuffix(child.ID()+" at "+checkpoint, " at "))
	return child, nil
}

// copyOwnFolders needs placing.
func (s *Session) copyOwnFolders(ctx context.Context, child *Session) error {
	defer s.pauser(ctx)()()
	folders, err := sandbox.OwnFolders(s.dir.Path)
	for _, name := range folders {
		if err == nil {
			err = vfs.CopyFolder(filepath.Join(child.dir.Path, name), filepath.Join(s.dir.Path, name))
		}
	}
	if err != nil {
		return fmt.Errorf("copy the sandbox's files: %w", err)
	}
	return nil
}

// handDown gives a session that is to have a copy of this one's files what goes
// with them: what was written behind one wall must not run behind a weaker one.
func (s *Session) handDown(child *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	child.hostPath, child.reached, child.image = s.hostPath, s.reached, s.image
}
