package service

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// A source is the policy file that a front's operator named. Saving it replaces the fleet's policy, and it follows the changes made elsewhere.
type source struct {
	path string
	// named is false for the user's own file, which no flag has named.
	named bool
	// version is that of its last text, which was there while the fleet's newest policy was seq.
	version string
	seq     int64
}

// noPolicy stands for a file that is not there.
const noPolicy = "version: 1\n"

// sourceNote is where the version is kept, so that a save while the front is stopped counts too.
func (s *Service) sourceNote() string {
	return filepath.Join(s.dir, "source-"+versionOf([]byte(s.fleet.Secret() + s.fleet.source.path))[1:17])
}

// openSource gives a new fleet the policy of its first front.
func (s *Service) openSource() error {
	src := &s.fleet.source
	text, err := readPolicyAt(src.path)
	if err != nil {
		return err
	} else if len(text) == 0 {
		text = []byte(noPolicy)
	}
	if err := s.seedPolicy(text); err != nil {
		return err
	}
	s.followPolicy()
	if was, err := os.ReadFile(s.sourceNote()); err == nil {
		if src.version = string(was); src.version != versionOf(text) {
			src.seq, _ = s.store.NewestPolicy(fleetPolicy) // noticeSource meets the same fault.
		}
		return s.noticeSource()
	}
	if err := s.meetSource(text); err != nil {
		return err
	}
	return errors.Join(s.noteSource(text), s.noticeSource())
}

// meetSource is for a file that this front has not had before. Whoever names one must not get another policy unawares.
func (s *Service) meetSource(text []byte) error {
	src := &s.fleet.source
	history, err := s.store.Policies(fleetPolicy)
	switch known := indexOf(history, text); {
	case err != nil || known == 0:
	case !src.named:
		s.log.Warn("the fleet has a policy that differs from this file, and keeps it until the file is edited", "file", src.path)
	case known > 0:
		err = fmt.Errorf("%s is an earlier version of the fleet's policy. To keep the fleet's, leave --policy out; to go back to this one, add a comment to it", src.path)
	default:
		s.log.Warn("this file replaces the fleet's policy", "file", src.path)
		_, err = s.replacePolicy(Caller{}, text, "*", api.ViaOutside, src.path)
	}
	return err
}

// indexOf finds the newest version with a text, or returns -1.
func indexOf(history []api.PolicyVersion, text []byte) int {
	version := versionOf(text)
	return slices.IndexFunc(history, func(v api.PolicyVersion) bool { return v.Version == version })
}

func (s *Service) seedPolicy(text []byte) error {
	unlock, err := s.store.Lock(fleetPolicy)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err = s.store.NewestPolicy(fleetPolicy); errors.Is(err, store.ErrMissing) {
		err = s.store.NoticePolicy(fleetPolicy, func() (store.PolicyText, error) { return policyText(text), nil })
	}
	return err
}

func (s *Service) noteSource(text []byte) error {
	s.fleet.source.version = versionOf(text)
	return os.WriteFile(s.sourceNote(), []byte(versionOf(text)), 0o600)
}

func (s *Service) noticeSource() error {
	src := &s.fleet.source
	newest, err := s.store.NewestPolicy(fleetPolicy)
	if err != nil {
		return err
	}
	// An editor may be half way through saving it.
	text, err := readPolicyAt(src.path)
	if err != nil || text != nil && len(text) == 0 {
		return nil
	} else if text == nil || versionOf(text) == src.version {
		if newest == src.seq {
			return nil
		}
		return s.updateSource(text)
	}
	if err := s.fleet.Sync(s.stopping); err != nil {
		return err
	}
	history, err := s.store.Policies(fleetPolicy)
	// Another front may have the same file, and its news may have been overtaken since.
	if i := indexOf(history, text); err == nil && (i < 0 || history[i].Seq <= src.seq) {
		if _, err = s.replacePolicy(Caller{}, text, "*", api.ViaOutside, src.path); err == nil {
			history, err = s.store.Policies(fleetPolicy)
		}
	}
	if i := indexOf(history, text); i >= 0 && err == nil {
		src.seq = history[i].Seq
	}
	if errors.Is(err, store.ErrUnreachable) {
		return err
	}
	return errors.Join(err, s.noteSource(text))
}

// updateSource keeps the next edit of the file from undoing others'. It overwrites no text that the fleet's history lacks.
func (s *Service) updateSource(was []byte) error {
	unlock, err := s.store.Lock(fleetPolicy)
	if err != nil {
		return err
	}
	defer unlock()
	src := &s.fleet.source
	if now, _ := readPolicyAt(src.path); !bytes.Equal(now, was) { // Another front had the lock, and has written it.
		return nil
	}
	history, err := s.store.Policies(fleetPolicy)
	if err != nil {
		return err
	}
	before := src.seq
	src.seq = history[0].Seq
	known := indexOf(history, was)
	if known == 0 || known < 0 && (was != nil || len(history) == 1 && history[0].Version == versionOf([]byte(noPolicy))) {
		return nil
	}
	text, err := s.store.PolicyAt(fleetPolicy, src.seq)
	if err != nil {
		return err
	}
	if _, err := policy.ReplaceFile(src.path, was, text); errors.Is(err, policy.ErrChanged) {
		// The next round finds that edit. If it is another front's, it must not pass for a save that goes back.
		src.seq = before
		return nil
	} else if err != nil {
		s.log.Warn("the fleet's policy has changed, and this file lags behind; saving it would undo that", "file", src.path, "error", err)
		return nil
	}
	return s.noteSource(text)
}
