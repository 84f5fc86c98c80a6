package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ncruces/go-sqlite3"
	"golang.org/x/sys/unix"
)

// ensureFiles sees that the log and SQLite's two files beside it exist. SQLite
// would let everyone read them.
func ensureFiles(path string, steps []string, wait time.Duration) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = create(path, steps, wait)
	case err == nil && info.Size() == 0:
		// SQLite would delete the write-ahead log and start afresh.
		err = fmt.Errorf("%w: the file is empty", ErrDamaged)
	}
	if err != nil {
		return err
	}
	for _, name := range []string{path + "-wal", path + "-shm"} {
		if err := touch(name); err != nil {
			return err
		}
	}
	return nil
}

// touch never opens a file that exists, which would drop another library's locks on it.
func touch(path string) error {
	if err := unix.Mknod(path, unix.S_IFREG|0o600, 0); err != nil && !errors.Is(err, unix.EEXIST) {
		return &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return nil
}

// create builds the log under another name, so that no one sees half of one.
func create(path string, steps []string, wait time.Duration) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	wal, err := os.OpenFile(path+"-wal", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer wal.Close()
	for deadline := time.Now().Add(wait); ; time.Sleep(time.Millisecond) {
		if err = unix.Flock(int(wal.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			break
		}
		if time.Now().After(deadline) {
			return sqlite3.BUSY
		}
	}
	if err != nil {
		return err
	}
	// A child between fork and exec would otherwise keep the lock.
	defer unix.Flock(int(wal.Fd()), unix.LOCK_UN) //nolint:errcheck // Closing unlocks too.
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if info, err := wal.Stat(); err != nil {
		return err
	} else if info.Size() > 0 {
		return fmt.Errorf("it is missing, but %s holds its newest records; put it back, or move that file away too", wal.Name())
	}

	draft := path + ".new"
	defer os.Remove(draft) //nolint:errcheck // It is gone if all went well.
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	db, err := connect(draft, wait)
	if err != nil {
		return err
	}
	// An append writes three pages, so they are small.
	if err = db.conn.Exec(`PRAGMA page_size = 2048; PRAGMA journal_mode = OFF`); err == nil {
		err = db.write(func() error { return db.apply(steps, 0) })
	}
	if err == nil {
		err = db.conn.Exec(`PRAGMA journal_mode = WAL`)
	}
	if err = errors.Join(err, db.close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
