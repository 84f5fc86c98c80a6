// Package audit keeps the log of what sessions did: a hash chain of records in
// an SQLite file that many processes may write at once.
package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/cordon-run/cordon/supervisor/audit/internal/mask"
)

const (
	fileName = "audit.db"
	// lockWait is how long another process may keep the log to itself.
	lockWait = 10 * time.Second
)

// A Log is safe for concurrent use.
type Log struct {
	path    string
	secrets atomic.Pointer[mask.Secrets]

	mu      sync.Mutex
	db      *database // Nil once closed.
	version int64
	keep    time.Duration
	maxSize int64
}

// Open opens the log in the folder dir, and creates or migrates it if need be.
func Open(dir string) (*Log, error) { return open(dir, migrations, lockWait) }

func open(dir string, steps []string, wait time.Duration) (*Log, error) {
	path, err := filepath.Abs(filepath.Join(dir, fileName))
	if err != nil {
		return nil, err
	}
	l := &Log{path: path, version: int64(len(steps))}
	l.secrets.Store(&mask.Secrets{})
	if err := ensureFiles(path, steps, wait); err != nil {
		return nil, l.explain(err)
	}
	if l.db, err = connect(path, wait); err != nil {
		return nil, l.explain(err)
	}
	if err := l.db.migrate(steps); err != nil {
		return nil, errors.Join(l.explain(err), l.db.close())
	}
	l.db.shortenWAL()
	// encoding/json studies a type on first use. Here that overlaps with a sandbox's start.
	_, _ = json.Marshal(&Record{})
	return l, nil
}

// Mask names values that are never to be stored, from now on. Those under four
// bytes are ignored, since they occur everywhere.
func (l *Log) Mask(secrets ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.secrets.Store(l.secrets.Load().With(secrets...))
}

// Retain sets the age and the size past which Append removes the oldest records.
// Zero means the default: 90 days, and 1 GiB. Until it is called, none is removed.
func (l *Log) Retain(keep time.Duration, maxSize int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keep, l.maxSize = cmp.Or(max(keep, 0), DefaultKeep), cmp.Or(max(maxSize, 0), DefaultMaxSize)
}

// Append adds records, all or none, masked and bounded, and leaves the caller's as they were.
// Once it returns nil, they outlive the process, however that ends.
func (l *Log) Append(records ...Record) (err error) {
	records = slices.Clone(records)
	for i := range records {
		r := &records[i]
		if r.Kind, err = r.kind(); err != nil {
			return err
		}
		if r.Time.IsZero() {
			r.Time = time.Now()
		}
		r.Time = r.Time.UTC().Truncate(time.Microsecond)
		scrub(r, l.secrets.Load())
	}
	return l.with(func(db *database) error {
		return db.write(func() error {
			// A later Cordon may have migrated the file since it was opened.
			_, err := db.versionUpTo(l.version)
			for i := 0; err == nil && i < len(records); i++ {
				r := &records[i]
				if err = db.extend(r); err == nil && r.Seq%pruneEvery == 0 && l.keep != 0 {
					err = db.prune(time.Now().Add(-l.keep), l.maxSize, r.Seq)
				}
			}
			return err
		})
	})
}

// extend numbers r and adds it to the chain. The caller holds the write lock,
// so the chain cannot fork.
func (db *database) extend(r *Record) error {
	// The head comes from its own table, so that writing on does not heal a cut tail.
	var prev Hash
	err := db.one(`SELECT max(head, ifnull((SELECT max(seq) FROM records), 0)), head_hash FROM chain`, func(s *sqlite3.Stmt) {
		r.Seq, prev = s.ColumnInt64(0)+1, hashIn(s, 1)
	})
	if err != nil {
		return err
	}
	body, err := encode(r)
	if err != nil {
		return err
	}
	c, hash := r.columns(), prev.next(body)
	err = db.exec(`INSERT INTO records (`+allColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		c.seq, c.time, c.kind, c.session, c.ref, c.tool, c.action, c.status, prev[:], hash[:], string(body))
	if err != nil {
		return err
	}
	return db.exec(`UPDATE chain SET head = ?, head_hash = ?`, r.Seq, hash[:])
}

// with gives work the connection to itself.
func (l *Log) with(work func(*database) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.db == nil {
		return l.explain(os.ErrClosed)
	}
	return l.explain(work(l.db))
}

// Close neither copies nor syncs anything. It may be called again.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.db == nil {
		return nil
	}
	db := l.db
	l.db = nil
	return l.explain(db.close())
}
