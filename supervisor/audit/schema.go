package audit

import "fmt"

// migrations[n] takes the file from version n to n+1. None may change a record's
// body, since that is what is hashed.
var migrations = []string{`
CREATE TABLE records (
  seq INTEGER PRIMARY KEY, time INTEGER, kind TEXT, session TEXT, ref TEXT,
  tool TEXT, action TEXT, status TEXT, prev BLOB, hash BLOB, body TEXT
);
CREATE INDEX by_session ON records (session);
CREATE TABLE chain (anchor INTEGER, anchor_hash BLOB, head INTEGER, head_hash BLOB);
INSERT INTO chain VALUES (0, zeroblob(32), 0, zeroblob(32));
`}

const allColumns = "seq, time, kind, session, ref, tool, action, status, prev, hash, body"

// versionUpTo returns the file's version, unless it is past the one that is known.
func (db *database) versionUpTo(known int64) (int64, error) {
	version, err := db.number(`PRAGMA user_version`)
	if err == nil && version > known {
		err = fmt.Errorf("it has format version %d, and this Cordon knows only up to %d; upgrade Cordon, or set CORDON_HOME to another folder", version, known)
	}
	return version, err
}

// migrate brings an existing file up to date, wholly or not at all.
func (db *database) migrate(steps []string) error {
	known := int64(len(steps))
	version, err := db.versionUpTo(known)
	if err != nil || version == known {
		return err
	}
	return db.write(func() error {
		// Another process may have been quicker.
		if version, err = db.versionUpTo(known); err != nil {
			return err
		}
		if version < 1 {
			return fmt.Errorf("%w: it has no format version", ErrDamaged)
		}
		return db.apply(steps, version)
	})
}

func (db *database) apply(steps []string, from int64) error {
	for n := from; n < int64(len(steps)); n++ {
		if err := db.conn.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", steps[n], n+1)); err != nil {
			return fmt.Errorf("bringing it to format version %d: %w", n+1, err)
		}
	}
	return nil
}
