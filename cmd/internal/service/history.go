package service

import (
	"cmp"
	"errors"
	"strconv"
	"sync"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// A history is a Service's hold on the versions of its policy.
type history struct {
	// mu is held from an edit until it is stored, and is taken before the store's lock.
	mu sync.Mutex
	// noticed is the version that the file had when it was last stored.
	noticed string
}

func policyText(text []byte) store.PolicyText {
	return store.PolicyText{PolicyVersion: api.PolicyVersion{Version: versionOf(text)}, Text: text}
}

// editPolicy is the way of every change that the Service makes to a policy file.
func (s *Service) editPolicy(c Caller, via api.Via, edit func() (detail string, _ policy.Revision, _ error)) error {
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	if s.fleet != nil {
		unlock, err := s.store.Lock(fleetPolicy)
		if err != nil {
			return err
		}
		defer unlock()
		s.followPolicyLocked(false)
		defer s.followPolicyLocked(true)
	}
	began := store.Now()
	detail, revision, err := edit()
	if !revision.Changed {
		return err
	}
	s.history.noticed = ""
	now := policyText(revision.NewText)
	now.Via, now.Author, now.Detail = via, c.Name, shorten(detail)
	if s.fleet != nil { // Only the store's version counts.
		return cmp.Or(err, s.store.AddPolicy(fleetPolicy, began, policyText(revision.OldText), now))
	}
	return cmp.Or(err, unrecorded(s.store.AddPolicy(revision.Policy.File, began, policyText(revision.OldText), now)))
}

// noticePolicy stores a server's policy if someone else has edited it.
func (s *Service) noticePolicy() error {
	// An edit may wait long for the file's lock, and notices for itself.
	if s.config.Serving == nil || !s.history.mu.TryLock() {
		return nil
	}
	defer s.history.mu.Unlock()
	return s.noticePolicyLocked()
}

func (s *Service) noticePolicyLocked() error {
	// A file that cannot be read has no new text. Sessions and the API say why.
	if text, err := s.readPolicy(); s.fleet != nil || err != nil || versionOf(text) == s.history.noticed {
		return nil
	}
	var found store.PolicyText
	err := s.store.NoticePolicy(s.policyFile(), func() (store.PolicyText, error) {
		text, err := s.readPolicy()
		found = policyText(text)
		return found, err
	})
	if err == nil {
		s.history.noticed = found.Version
	}
	return err
}

// PolicyHistory lists the versions of the server's policy, newest first.
func (s *Service) PolicyHistory(c Caller) ([]api.PolicyVersion, error) {
	if err := c.may(oversee); err != nil {
		return nil, err
	}
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	if err := s.noticePolicyLocked(); err != nil {
		return nil, err
	}
	return s.store.Policies(s.historyKey())
}

// PolicyAt is Policy for one of those.
func (s *Service) PolicyAt(c Caller, seq int64) (text []byte, version string, err error) {
	if err := c.may(oversee); err != nil {
		return nil, "", err
	}
	if text, err = s.store.PolicyAt(s.historyKey(), seq); errors.Is(err, store.ErrMissing) {
		err = Refuse(api.NotFound, "the policy's history has no version %d", seq)
	}
	return text, versionOf(text), err
}

// RevertPolicy is SetPolicy with the text of an earlier version.
func (s *Service) RevertPolicy(c Caller, seq int64, version string) (string, error) {
	if err := c.may(govern); err != nil {
		return "", err
	}
	text, _, err := s.PolicyAt(c, seq)
	if err != nil {
		return "", err
	}
	return s.replacePolicy(c, text, version, api.ViaRevert, strconv.FormatInt(seq, 10))
}
