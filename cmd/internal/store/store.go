// Package store keeps the sessions, calls, approvals and tokens that outlast a
// server, in one SQLite file that several processes may share.
package store

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/ncruces/go-sqlite3"
	"golang.org/x/sys/unix"
)

// A Store is safe for concurrent use.
type Store struct {
	db   *connection
	owed arrears
	// replica is nil unless the store is one.
	replica *replica

	mu      sync.Mutex
	changed chan struct{}
}

// Open makes the file if need be, and brings it up to date. Its folder must be private.
func Open(path string) (*Store, error) {
	// A call writes a dozen pages, so they are small, and syncing comes seldom.
	return open(path, "page_size(2048)", "journal_mode(wal)", "synchronous(normal)", "wal_autocheckpoint(4000)")
}

func open(path string, pragmas ...string) (_ *Store, err error) {
	// SQLite does not wait for another process that is turning on the write-ahead log.
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX); err != nil {
		return nil, err
	}
	defer unix.Flock(int(dir.Fd()), unix.LOCK_UN) //nolint:errcheck // A child between fork and exec would otherwise keep it.

	pragmas = append([]string{"busy_timeout(20000)", "foreign_keys(1)"}, pragmas...)
	name := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{"_pragma": pragmas}.Encode()}
	db, err := connect(path, name.String())
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	s := &Store{db: db, changed: make(chan struct{})}
	if err := s.migrate(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the store: %w", err), db.close())
	}
	return s, nil
}

// Close closes the file.
func (s *Store) Close() error {
	err := s.Settle()
	if r := s.replica; r != nil { // Take may still be called.
		r.mu.Lock()
		defer r.mu.Unlock()
		r.closed = true
	}
	return errors.Join(err, s.db.close())
}

// write runs work in a transaction that holds the write lock from its start.
// A replica may run it again.
func (s *Store) write(in scope, work func(querier) error) error {
	if err := s.Settle(); err != nil {
		return err
	}
	return s.commit(in, work)
}

func (s *Store) commit(in scope, work func(querier) error) (err error) {
	if s.replica != nil {
		err = s.replica.write(in, work)
	} else {
		err = s.db.transact(work)
	}
	if err != nil {
		if errors.Is(err, sqlite3.CONSTRAINT_UNIQUE) || errors.Is(err, sqlite3.CONSTRAINT_PRIMARYKEY) {
			return ErrTaken
		} else if errors.Is(err, sqlite3.CONSTRAINT_FOREIGNKEY) {
			return ErrMissing
		}
		return err
	}
	s.noteChange()
	return nil
}

func (s *Store) noteChange() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.changed = make(chan struct{})
}

// flush makes what has been written safe from a power cut too.
func (s *Store) flush() error {
	if s.replica != nil {
		return nil // That is the ledger's business.
	}
	return exec(s.db, `PRAGMA wal_checkpoint(FULL)`)
}

// Changed is closed when this process next writes. Of other processes it knows nothing.
func (s *Store) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}
