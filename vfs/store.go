package vfs

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/history"
	"github.com/cordon-run/cordon/vfs/internal/record"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// The checkpoints' part of savedFolder. One exists once the workspace's record lists it.
const (
	historyFolder = "history"
	statesFolder  = historyFolder + "/states"
	dataFolder    = historyFolder + "/data"
	// untidyFile is there while the other two may hold what no checkpoint uses.
	untidyFile = historyFolder + "/untidy"

	stateKind = "checkpoint"
)

const errNoRoom = unix.EDQUOT

// A state is the content of a checkpoint.
type state struct {
	excused pathSet
	layers  map[int]layerState
}

type layerState struct {
	root *history.Entry
	traces
}

func (s *state) fields(c *record.Codec) {
	record.Map(c, &s.excused, record.Text, record.Flag)
	record.Map(c, &s.layers, record.Number, func(c *record.Codec, l *layerState) {
		history.Field(c, &l.root)
		l.fields(c)
	})
}

func (s *state) trees() (roots []*history.Entry) {
	for _, l := range s.layers {
		roots = append(roots, l.root)
	}
	return roots
}

func (w *Workspace) readState(id string) (*state, error) {
	s := &state{layers: map[int]layerState{}}
	if id != startID {
		if err := record.Read(w.saved(statesFolder+"/"+id), stateKind, s.fields); err != nil {
			return nil, unusable(id, err)
		}
		return s, nil
	}
	for _, v := range w.layered() {
		// It is root's again if Cordon is, as in a new workspace.
		info := tree.Info{Mode: unix.S_IFDIR | 0o755, Mtime: w.began.Time}
		if v.host != nil {
			base, err := v.base().Info()
			if err != nil {
				return nil, err
			}
			info.Mode = base.Mode
		} else {
			own, _ := v.upper.Info() // Any time will do.
			info.Mtime = own.Mtime
		}
		s.layers[v.layer] = layerState{root: history.Of(info)}
	}
	return s, nil
}

// writeState writes a state after the contents that it uses.
func (w *Workspace) writeState(store *history.Store, id string, s *state) error {
	path, data := w.saved(statesFolder+"/"+id), record.Encode(stateKind, s.fields)
	if err := store.Spend(int64(len(data)) - tree.Lstat(path).Size); err != nil {
		return err
	}
	if w.kept {
		if err := store.Flush(); err != nil {
			return err
		}
	}
	return record.Write(path, data, w.kept)
}

// addToStore runs add with the room that checkpoints have left. What a failure
// or a crash leaves behind is removed, the latter by the next one.
func (w *Workspace) addToStore(ctx context.Context, add func(*history.Store) error) error {
	if err := os.MkdirAll(w.saved(statesFolder), 0o700); err != nil {
		return err
	}
	if tree.Lstat(w.saved(untidyFile)).Exists() {
		if err := w.collect(); err != nil {
			return err
		}
	}
	store, err := history.Open(ctx, w.saved(dataFolder))
	if err != nil {
		return err
	}
	defer store.Close()
	if err := os.WriteFile(w.saved(untidyFile), nil, 0o600); err != nil {
		return err
	}
	allowed, free := int64(math.MaxInt64), int64(math.MaxInt64)
	if limit := w.opts.CheckpointBytes; limit > 0 {
		used, _ := measureTree(w.saved(historyFolder), nil, nil)
		allowed = limit - used.bytes
	}
	if s := readSpace(w.opts.Dir); s.id.size > 0 {
		free = s.available - min(s.id.size/20, reserveBytes)
	}
	store.Room, store.Overhead = min(allowed, free), inodeCharge
	switch err = add(store); {
	case err == nil:
		_ = os.Remove(w.saved(untidyFile)) // Left there, it only costs a collection.
		return nil
	case errors.Is(err, history.ErrFull) && free < allowed:
		err = refusal{errNoRoom, "the host's disk is too full for the session's checkpoints; remove some, or free space"}
	case errors.Is(err, history.ErrFull):
		err = refusal{errNoRoom, fmt.Sprintf("the session's checkpoints would take more than their limit of %d MiB (--disk); "+
			"remove some, or delete large files", w.opts.CheckpointBytes>>20)}
	}
	_ = w.collect() // It is still marked as due, and may only meet the same fault.
	return err
}

// collect removes the states and contents that no checkpoint uses.
func (w *Workspace) collect() error {
	if err := os.WriteFile(w.saved(untidyFile), nil, 0o600); err != nil && !errors.Is(err, unix.ENOSPC) {
		return err
	}
	files, err := os.ReadDir(w.saved(statesFolder))
	if err != nil {
		return err
	}
	var used map[string]bool
	for _, file := range files {
		if !slices.ContainsFunc(w.checkpoints, func(cp Checkpoint) bool { return cp.ID == file.Name() }) {
			err = errors.Join(err, os.Remove(w.saved(statesFolder+"/"+file.Name())))
		} else if s, failure := w.readState(file.Name()); failure != nil {
			return failure
		} else {
			used = history.Used(used, s.trees()...)
		}
	}
	store, failure := history.Open(context.Background(), w.saved(dataFolder))
	if failure != nil {
		return failure
	}
	defer store.Close()
	if err = errors.Join(err, store.Collect(used)); err != nil {
		return err
	}
	return os.RemoveAll(w.saved(untidyFile))
}
