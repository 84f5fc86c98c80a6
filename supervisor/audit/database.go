package audit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/ncruces/go-sqlite3"
)

const (
	// The first process to open the log reads the whole write-ahead log, so Open
	// empties it past walAtOpen bytes. That takes three syncs, so a process that
	// stays lets it grow to walWhileOpen pages.
	walAtOpen    = 256 << 10
	walWhileOpen = 2000
)

// A database is one connection, for one goroutine at a time.
type database struct {
	path     string
	wait     time.Duration
	conn     *sqlite3.Conn
	prepared map[string]*sqlite3.Stmt
}

func connect(path string, wait time.Duration) (*database, error) {
	conn, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE)
	if err != nil {
		return nil, err
	}
	db := &database{path: path, wait: wait, conn: conn, prepared: map[string]*sqlite3.Stmt{}}
	_, err = conn.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, true)
	if err = errors.Join(err, conn.BusyTimeout(wait), conn.WALAutoCheckpoint(walWhileOpen)); err == nil {
		// With less than NORMAL, a power cut could damage the file.
		err = db.patiently(func() error { return conn.Exec(`PRAGMA synchronous = NORMAL`) })
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return db, nil
}

// patiently repeats a first read. SQLite does not wait for a process that is
// rebuilding the index of the write-ahead log.
func (db *database) patiently(try func() error) error {
	for deadline := time.Now().Add(db.wait); ; time.Sleep(rand.N(2 * time.Millisecond)) {
		if err := try(); !errors.Is(err, sqlite3.BUSY) || time.Now().After(deadline) {
			return err
		}
	}
}

// shortenWAL waits for no one, and leaves to a later Open what it cannot do.
func (db *database) shortenWAL() {
	if info, err := os.Stat(db.path + "-wal"); err != nil || info.Size() < walAtOpen {
		return
	}
	_ = db.conn.BusyTimeout(0)
	_, _, _ = db.conn.WALCheckpoint("main", sqlite3.CHECKPOINT_TRUNCATE)
	_ = db.conn.BusyTimeout(db.wait)
}

// write runs work in a transaction that holds the write lock from its start.
func (db *database) write(work func() error) error {
	if err := db.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	err := work()
	if err == nil {
		err = db.exec(`COMMIT`)
	}
	if err != nil && !db.conn.GetAutocommit() {
		err = errors.Join(err, db.exec(`ROLLBACK`))
	}
	return err
}

// each calls row for each row of a query, until it returns false.
func (db *database) each(query string, row func(*sqlite3.Stmt) bool, args ...any) (err error) {
	s := db.prepared[query]
	if s == nil {
		if s, _, err = db.conn.Prepare(query); err != nil {
			return err
		}
		db.prepared[query] = s
	}
	for i, arg := range args {
		switch v := arg.(type) {
		case int64:
			err = s.BindInt64(i+1, v)
		case string:
			err = s.BindText(i+1, v)
		case []byte:
			err = s.BindBlob(i+1, v)
		default:
			err = fmt.Errorf("cannot bind a %T", arg)
		}
		if err != nil {
			return err
		}
	}
	for more := true; more; {
		more = s.Step() && row(s)
	}
	err = s.Err()
	if reset := s.Reset(); err == nil {
		err = reset
	}
	return err
}

func (db *database) exec(query string, args ...any) error {
	return db.each(query, func(*sqlite3.Stmt) bool { return true }, args...)
}

// one reads the row that a query must have.
func (db *database) one(query string, row func(*sqlite3.Stmt)) error {
	found := false
	err := db.each(query, func(s *sqlite3.Stmt) bool {
		row(s)
		found = true
		return false
	})
	if err == nil && !found {
		return fmt.Errorf("%w: its table \"chain\" is empty", ErrDamaged)
	}
	return err
}

func (db *database) number(query string) (n int64, err error) {
	err = db.one(query, func(s *sqlite3.Stmt) { n = s.ColumnInt64(0) })
	return n, err
}

func (db *database) close() error {
	for _, s := range db.prepared {
		_ = s.Close() // It would only repeat the statement's last error.
	}
	return db.conn.Close()
}
