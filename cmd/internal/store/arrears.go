package store

import (
	"errors"
	"sync"

	"github.com/ncruces/go-sqlite3"
)

// arrears are writes that tell of what has happened, and that the disk did not take.
// No later write overtakes them, so no more work begins, and they stay few.
type arrears struct {
	mu     sync.Mutex
	writes []owed
}

type owed struct {
	in   scope
	work func(querier) error
}

// passing reports a failure that time or an operator may mend.
func passing(err error) bool {
	for _, code := range []sqlite3.ErrorCode{sqlite3.FULL, sqlite3.IOERR, sqlite3.CANTOPEN, sqlite3.BUSY, sqlite3.READONLY} {
		if errors.Is(err, code) {
			return true
		}
	}
	return errors.Is(err, ErrUnreachable)
}

// owe is write for what is so whether or not it is stored. After a passing failure, Settle tries again.
func (s *Store) owe(in scope, work func(querier) error) error {
	err := s.write(in, work)
	if passing(err) {
		s.owed.mu.Lock()
		defer s.owed.mu.Unlock()
		s.owed.writes = append(s.owed.writes, owed{in, work})
	}
	return err
}

// Settle makes the writes that are owed.
func (s *Store) Settle() error {
	s.owed.mu.Lock()
	defer s.owed.mu.Unlock()
	for len(s.owed.writes) > 0 {
		// Any other failure is for good, such as that of a session that is gone.
		if err := s.commit(s.owed.writes[0].in, s.owed.writes[0].work); passing(err) {
			return err
		}
		s.owed.writes[0], s.owed.writes = owed{}, s.owed.writes[1:]
	}
	return nil
}
