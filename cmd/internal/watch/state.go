package watch

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/supervisor/tally"
)

const stateFormat = 1

// A state is what a watch keeps of its artifact between runs.
type state struct {
	Format int `json:"format"`
	// Key is in the claim on each hand-over that the watch has written for.
	Key string `json:"key"`
	// Baseline says that a scan has been recorded. HighWater is the newest revision seen, and Digest that of the threads then.
	Baseline  bool                    `json:"baseline"`
	HighWater int64                   `json:"high_water"`
	Digest    string                  `json:"digest,omitempty"`
	Threads   map[string]*threadState `json:"threads"`
	Turns     tally.Window            `json:"turns,omitempty"`
	// Told holds the conditions that the user has heard of, and that still last.
	Told map[string]bool `json:"told,omitempty"`

	path string
	lock *os.File
}

type threadState struct {
	// Seen counts the comments, which are only ever added. Handed has each one's last hand-over.
	Seen   int                 `json:"seen"`
	Handed map[string]handOver `json:"handed,omitempty"`
	// Own holds the ids of the watch's comments, and Replies the times of its full replies.
	Own     []string     `json:"own,omitempty"`
	Replies tally.Window `json:"replies,omitempty"`
	Looping bool         `json:"looping,omitempty"`
	Denials tally.Streak `json:"denials,omitempty"`
	Task    *task        `json:"task,omitempty"`
}

type handOver struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
}

// A task is a hand-over that has yet to be seen to.
type task struct {
	handOver
	Comment   string `json:"comment"`
	Confirmed bool   `json:"confirmed,omitempty"`
	// Begun says that it has passed the gates, and Held names the one that last put it off.
	Begun bool   `json:"begun,omitempty"`
	Held  string `json:"held,omitempty"`
	// Failures counts the turns that an error has broken off.
	Failures int `json:"failures,omitempty"`
	// Reply is ready to be posted. IfPublished is the one for a version that may have been published.
	Reply       *reply `json:"reply,omitempty"`
	IfPublished *reply `json:"if_published,omitempty"`
}

type reply struct {
	Text    string `json:"text"`
	Resolve bool   `json:"resolve,omitempty"`
}

// loadState waits while another watch has it. One that only notifies has a state of its own.
func (w *Watch) loadState(ctx context.Context) (_ *state, err error) {
	name := filepath.Join(w.Dir, w.Artifact)
	if w.NotifyOnly {
		name += ".notify"
	}
	s := &state{Format: stateFormat, Key: strings.ToLower(rand.Text()), Threads: map[string]*threadState{}, Told: map[string]bool{}, path: name + ".json"}
	if err := os.MkdirAll(w.Dir, 0o700); err != nil {
		return nil, err
	}
	if s.lock, err = os.OpenFile(name+".lock", os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return nil, err
	}
	for told := false; ; told = true {
		if err = unix.Flock(int(s.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			break
		}
		if !told {
			w.notify("Another watch on this machine has the artifact. This one takes over when that ends.")
		}
		if w.sleep(ctx, time.Second); ctx.Err() != nil {
			err = context.Cause(ctx)
			break
		}
	}
	if err == nil {
		err = s.read()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *state) read() error {
	data, err := os.ReadFile(s.path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err = json.Unmarshal(data, s); s.Format > stateFormat {
		return fmt.Errorf("%s has format version %d, and this Cordon knows only up to %d; upgrade Cordon", s.path, s.Format, stateFormat)
	}
	for _, t := range s.Threads {
		if t == nil {
			err = errors.New("a thread is null")
		}
	}
	if s.Threads == nil || s.Told == nil {
		err = errors.New("a part is null")
	}
	if err != nil {
		return fmt.Errorf("the watch's state in %s is damaged (%w); remove the file to start afresh", s.path, err)
	}
	return nil
}

// save replaces the file, wholly or not at all.
func (s *state) save() error {
	f, err := os.OpenFile(s.path+".new", os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err == nil {
		err = errors.Join(json.NewEncoder(f).Encode(s), f.Sync(), f.Close())
	}
	if err == nil {
		err = os.Rename(f.Name(), s.path)
	}
	if err != nil {
		return fmt.Errorf("store the watch's state: %w", err)
	}
	return nil
}

func (s *state) close() {
	_ = unix.Flock(int(s.lock.Fd()), unix.LOCK_UN) // A child between fork and exec would otherwise keep it.
	s.lock.Close()
}

// once reports whether a condition has just begun to hold.
func (s *state) once(condition string, holds bool) bool {
	told := s.Told[condition]
	if delete(s.Told, condition); holds {
		s.Told[condition] = true
	}
	return holds && !told
}
