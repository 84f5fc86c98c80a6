package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/ncruces/go-sqlite3"
)

// ErrDamaged is in the error for a file that cannot be read as an audit log.
var ErrDamaged = errors.New("it is damaged")

// explain adds the file's name to an error, and what to do about it.
func (l *Log) explain(err error) error {
	if err == nil {
		return nil
	}
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	// Our statements are fixed, so SQLite's plain ERROR means a changed schema.
	if is(sqlite3.CORRUPT, sqlite3.NOTADB, sqlite3.ERROR) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	var fix string
	switch {
	case is(ErrDamaged):
		fix = "; move " + fileName + "* to another folder, and Cordon starts a new log"
	case is(sqlite3.FULL, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG):
		fix = "; free some space there, or set CORDON_HOME to another disk"
	case is(sqlite3.READONLY, syscall.EROFS, fs.ErrPermission):
		fix = "; make " + fileName + "* and the folder writable for this user, or set CORDON_HOME to another folder"
	case is(sqlite3.BUSY):
		fix = "; another process keeps it locked: find it with fuser, and let it go on or end it"
	case is(sqlite3.IOERR_WRITE, sqlite3.IOERR_SHMSIZE): // SQLite does not always pass on why.
		fix = "; free some space there, check the disk and the limit on file sizes, or set CORDON_HOME to another disk"
	case is(sqlite3.IOERR, sqlite3.CANTOPEN):
		fix = "; check the disk, or set CORDON_HOME to another folder"
	}
	return fmt.Errorf("the audit log %s: %w%s", l.path, err, fix)
}
