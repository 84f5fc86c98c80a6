package store

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"
)

// ErrMissing is for what is not stored, and ErrTaken for a name that is.
var (
	ErrMissing = errors.New("not found")
	ErrTaken   = errors.New("the name is taken")
)

// IsFull reports whether err may come of a full disk. SQLite does not always say.
func IsFull(err error) bool { return errors.Is(err, sqlite3.FULL) || errors.Is(err, sqlite3.IOERR) }

// explain names the file and the fix in an error that is the file's or the disk's fault.
func explain(path string, err error) error {
	switch {
	case errors.Is(err, sqlite3.CORRUPT) || errors.Is(err, sqlite3.NOTADB):
		return fmt.Errorf("%s is damaged: %w; stop Cordon, and restore %s* from a backup or move them to another folder; the sessions' changes are kept",
			path, err, filepath.Base(path))
	case errors.Is(err, sqlite3.BUSY):
		return fmt.Errorf("%s: %w; another process keeps it locked", path, err)
	case passing(err):
		return fmt.Errorf("%s: %w; free some space there, or check the disk and its permissions", path, err)
	}
	return err
}
