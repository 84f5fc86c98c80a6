package supervisor

import (
	"slices"
	"sync"
	"time"

	"github.com/cordon-run/cordon/supervisor/audit"
)

const (
	// maxArrears is far above what running calls can leave, as none starts while any record waits.
	maxArrears = 10_000
	retryDelay = time.Second
)

// arrears are records of what has happened that the log did not take, on a full disk for one.
type arrears struct {
	mu      sync.Mutex
	records []audit.Record
	retry   *time.Timer
	closed  bool
}

// append writes the arrears, and then records.
func (s *Supervisor) append(records ...audit.Record) error {
	log, err := s.Audit()
	if err != nil {
		return err
	}
	a := &s.owed
	a.mu.Lock()
	defer a.mu.Unlock()
	if err = log.Append(slices.Concat(a.records, records)...); err == nil {
		a.records = nil
	}
	return err
}

// owe keeps a record until the log takes it, or the Supervisor is closed.
func (s *Supervisor) owe(r audit.Record) {
	a := &s.owed
	a.mu.Lock()
	defer a.mu.Unlock()
	if r.Time.IsZero() {
		r.Time = time.Now()
	}
	if len(a.records) < maxArrears {
		a.records = append(a.records, r)
	}
	if a.retry == nil && !a.closed {
		a.retry = time.AfterFunc(retryDelay, s.retryArrears)
	}
}

func (s *Supervisor) retryArrears() {
	_ = s.append() // Whoever owed the records was told why.
	a := &s.owed
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.retry = nil; len(a.records) > 0 && !a.closed {
		a.retry = time.AfterFunc(retryDelay, s.retryArrears)
	}
}

// settle is the last try.
func (s *Supervisor) settle() {
	a := &s.owed
	a.mu.Lock()
	if a.closed = true; a.retry != nil {
		a.retry.Stop()
	}
	owing := len(a.records) > 0
	a.mu.Unlock()
	if owing {
		s.retryArrears()
	}
}
