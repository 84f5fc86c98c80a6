package egress

import (
	"slices"
	"sync"
	"time"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const (
	// linger is how long a record may wait for others to share its transaction.
	linger = 100 * time.Millisecond
	// maxWaiting records make whoever adds another write them first.
	maxWaiting = 2048
	// lookBack is how far a refusal is compared with earlier ones.
	lookBack = 32
)

// A journal writes records in batches, so that no connection waits for the log.
type journal struct {
	write func(...audit.Record) error

	// writing keeps batches in order.
	writing sync.Mutex

	mu      sync.Mutex
	waiting []audit.Record
	due     bool
	// failure is that of the last write.
	failure error
}

func (j *journal) add(r audit.Record) {
	j.mu.Lock()
	full := len(j.waiting) >= maxWaiting
	// While the log fails, all that is new is the refusals which that causes.
	if !j.fold(r) && (!full || j.failure == nil || r.Connection == nil || r.Connection.Action == policy.Allow) {
		j.waiting = append(j.waiting, r)
	}
	if !j.due {
		j.due = true
		time.AfterFunc(linger, func() { _ = j.flush() }) // The failure is kept.
	}
	full = full && j.failure == nil
	j.mu.Unlock()
	if full {
		_ = j.flush() // Likewise.
	}
}

// fold counts a repeated refusal on the first one's record, so that a loop of
// them cannot push older records out of the log. It needs mu.
func (j *journal) fold(r audit.Record) bool {
	if r.Connection == nil || r.Connection.Action == policy.Allow {
		return false
	}
	for _, old := range j.waiting[max(len(j.waiting)-lookBack, 0):] {
		if old.Connection == nil || old.Ref != r.Ref || old.Policy != r.Policy {
			continue
		}
		first := *old.Connection
		if first.Count = 0; first == *r.Connection {
			old.Connection.Count = max(old.Connection.Count, 1) + 1
			return true
		}
	}
	return false
}

func (j *journal) flush() (err error) {
	j.writing.Lock()
	defer j.writing.Unlock()
	j.mu.Lock()
	batch := j.waiting
	j.waiting, j.due = nil, false
	j.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	err = j.write(batch...)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure = err; err != nil {
		j.waiting = slices.Concat(batch, j.waiting)
	}
	return err
}

func (j *journal) fault() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.failure
}
