package service

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const (
	// fleetPolicy stands in the store for the path of a fleet's policy, which each member has elsewhere.
	fleetPolicy = "fleet"
	// confirmTime is how long a worker takes its policy for the newest.
	confirmTime = 3 * time.Second
)

// A mirror is a member's copy of the fleet's policy, in a file that its sessions follow.
type mirror struct {
	path string

	mu sync.Mutex
	// seq is the version in the file. fault says why that does not hold.
	seq       int64
	fault     error
	confirmed time.Time
}

func (m *mirror) trouble() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fault
}

// historyKey names the policy in the store.
func (s *Service) historyKey() string {
	if s.fleet != nil {
		return fleetPolicy
	}
	return s.policyFile()
}

func (s *Service) openMirror() error {
	m, base := &s.fleet.policy, &s.config.Serving.Base
	s.fleet.source = source{path: cmp.Or(base.PolicyFile, policy.UserFile()), named: base.PolicyFile != ""}
	m.path = s.presence.mirror(s.presence.id)
	base.PolicyFile = m.path
	if err := os.MkdirAll(filepath.Dir(m.path), 0o700); err != nil {
		return err
	}
	if s.IsFront() {
		return s.openSource()
	}
	s.followPolicy()
	return nil
}

// followPolicy brings the mirror up to the replica. A front that is editing it does so afterwards.
func (s *Service) followPolicy() {
	if s.IsWorker() {
		s.history.mu.Lock()
	} else if !s.history.mu.TryLock() {
		return
	}
	defer s.history.mu.Unlock()
	s.followPolicyLocked(false)
}

// followPolicyLocked with again also undoes an edit that was not stored.
func (s *Service) followPolicyLocked(again bool) {
	m := &s.fleet.policy
	m.mu.Lock()
	defer m.mu.Unlock()
	seq, err := s.store.NewestPolicy(fleetPolicy)
	if err == nil && seq == m.seq && m.fault == nil && !again {
		return
	}
	var text []byte
	if err == nil {
		text, err = s.store.PolicyAt(fleetPolicy, seq)
	}
	if was, _ := os.ReadFile(m.path); err == nil && !bytes.Equal(was, text) { // It is then written.
		if err = os.WriteFile(m.path+".new", text, 0o600); err == nil {
			err = os.Rename(m.path+".new", m.path)
		}
	}
	if err == nil {
		_, err = Governing(s.base())
	}
	if m.seq, m.fault = seq, nil; err != nil {
		m.fault = fmt.Errorf("the fleet's policy does not load on %s: %w", s.fleet.Self.Name, err)
	}
}

// confirmPolicy refuses a worker's call unless the policy that would decide it is the fleet's newest.
func (s *Service) confirmPolicy(within time.Duration) error {
	if !s.IsWorker() {
		return nil
	}
	m := &s.fleet.policy
	m.mu.Lock()
	old := time.Since(m.confirmed) >= within
	if m.mu.Unlock(); old {
		asked := time.Now()
		if err := s.store.ConfirmPolicy(); err != nil {
			return Refuse(api.Stopping, "the worker %s cannot confirm that its policy is current, and takes no calls: %v", s.fleet.Self.Name, err)
		}
		s.followPolicy()
		m.mu.Lock()
		m.confirmed = asked
		m.mu.Unlock()
	}
	if err := m.trouble(); err != nil {
		return Refuse(api.Conflict, "no call is taken, as %v", err)
	}
	return nil
}

// keepMirror is a member's chore.
func (s *Service) keepMirror() error {
	if s.followPolicy(); s.IsFront() {
		return s.noticeSource()
	}
	_ = s.confirmPolicy(0) // Calls and the other members are told why.
	return nil
}
