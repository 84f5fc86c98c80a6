package supervisor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/state"
	"github.com/cordon-run/cordon/vfs"
)

const (
	keptVersion = 1
	// bookmarkFile holds a bookmark, and has the version of the record beside it.
	bookmarkFile = "bookmark.json"
	// maxKeptNotes bounds the notes that wait for a result through a suspension.
	maxKeptNotes = 16
	// flushDelay is how long a new session may wait to be flushed, where there is a pool.
	flushDelay = time.Second
)

// A keptRecord is what must hold of a session from now on. Paths are bytes, which JSON keeps.
type keptRecord struct {
	Version   int          `json:"version"`
	Workspace []byte       `json:"workspace"`
	Mode      vfs.Mode     `json:"mode"`
	Tier      sandbox.Tier `json:"tier"`
	Image     string       `json:"image"`
	Plan      bool         `json:"plan"`
	Portable  bool         `json:"portable,omitempty"`
	Label     string       `json:"label,omitempty"`
}

// A bookmark is where a session had got to. It changes often, and is not
// flushed, so that no call waits for the disk.
type bookmark struct {
	Dir   []byte       `json:"dir"`
	Jobs  int          `json:"jobs"`
	Notes []string     `json:"notes"`
	Talk  conversation `json:"conversation,omitzero"`
}

// A keeper writes a kept session's files when they would differ.
type keeper struct {
	mu sync.Mutex
	// dir is empty until the session has opened, and once its folder is no longer held.
	dir              string
	record, bookmark []byte
	// unflushed is set while a new session's first files may not have reached the disk.
	unflushed *time.Timer
}

// startKeeping makes a new session with Keep one that can be reopened.
func (s *Session) startKeeping() error {
	if !s.options.Keep {
		return nil
	}
	k := &s.keeper
	// Reopen does without a bookmark that says nothing.
	k.bookmark, _ = json.Marshal(bookmark{Dir: []byte(s.workspace.StartDir())}) // It holds nothing that could fail.
	k.writeTo(s.dir.Path)
	if s.sup.pool != nil {
		k.mu.Lock()
		k.unflushed = time.AfterFunc(flushDelay, func() {
			if err := s.flush(); err != nil {
				s.tell("The session may not outlast a power cut: " + err.Error())
			}
		})
		k.mu.Unlock()
	}
	return cmp.Or(s.saveBookmark(), s.saveRecord())
}

// flush does what a new session has put off, if it is still to be kept.
func (s *Session) flush() error {
	k := &s.keeper
	k.mu.Lock()
	dir, timer := k.dir, k.unflushed
	k.unflushed = nil
	k.mu.Unlock()
	if dir == "" || timer == nil {
		return nil
	}
	timer.Stop()
	if err := errors.Join(s.workspace.Flush(), state.Flush(dir)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil // It was closed meanwhile.
}

// saveRecord must succeed before the session acts on what it records.
func (s *Session) saveRecord() error {
	return s.keeper.write(state.RecordFile, &s.keeper.record, func() any {
		s.mu.Lock()
		defer s.mu.Unlock()
		return keptRecord{keptVersion, []byte(s.hostPath), s.options.Mode, s.reached, s.image, s.planning, s.options.Portable, s.options.Label}
	})
}

func (s *Session) saveBookmark() error {
	return s.keeper.write(bookmarkFile, &s.keeper.bookmark, func() any {
		s.mu.Lock()
		defer s.mu.Unlock()
		return bookmark{[]byte(s.cwd), s.jobsStarted, slices.Clone(s.untold[max(len(s.untold)-maxKeptNotes, 0):]), s.talk}
	})
}

func (k *keeper) write(name string, last *[]byte, value func() any) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.dir == "" {
		return nil
	}
	data, err := json.Marshal(value())
	if err != nil || bytes.Equal(data, *last) {
		return err
	}
	// A later record raises a wall, and the one before it must not come back.
	flush := name == state.RecordFile && (k.unflushed == nil || *last != nil)
	if err := state.WriteFile(k.dir, name, data, flush); err != nil {
		return fmt.Errorf("save the session's state: %w", err)
	}
	*last = data
	return nil
}

func (k *keeper) writeTo(dir string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.dir = dir; k.unflushed != nil {
		k.unflushed.Stop()
	}
}

func readRecord(dir string) (r keptRecord, data []byte, err error) {
	path := dir + "/" + state.RecordFile
	if data, err = os.ReadFile(path); err != nil {
		return r, nil, err
	}
	switch err := json.Unmarshal(data, &r); {
	case r.Version > keptVersion:
		return r, nil, errors.New("it was kept by a newer version of Cordon; use that version")
	case err != nil || r.Version < 1:
		return r, nil, fmt.Errorf("%s is damaged; the files that the session changed are in %s/{layer0/upper,workspace}", path, dir)
	}
	return r, data, nil
}

// readBookmark goes on without one that a power cut has damaged.
func (s *Session) readBookmark() {
	var b bookmark
	data, err := os.ReadFile(s.dir.Path + "/" + bookmarkFile)
	if err != nil || json.Unmarshal(data, &b) != nil {
		return
	}
	s.keeper.bookmark, s.cwd, s.jobsStarted, s.talk = data, cmp.Or(string(b.Dir), s.cwd), b.Jobs, b.Talk
	for _, note := range b.Notes {
		if !slices.Contains(s.untold, note) {
			s.tell(note)
		}
	}
}
