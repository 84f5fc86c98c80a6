package store

import (
	"fmt"
	"strings"
)

// migrations[n] takes the file from version n to n+1. Times are Unix milliseconds.
var migrations = []string{`
CREATE TABLE sessions (
  id TEXT PRIMARY KEY, owner TEXT, name TEXT, parent TEXT, tier TEXT, holder TEXT, recipe TEXT,
  idle INTEGER, created INTEGER, used INTEGER, expires INTEGER, remove INTEGER
) STRICT;
CREATE UNIQUE INDEX session_names ON sessions (owner, name) WHERE name != '';
CREATE INDEX session_holders ON sessions (holder);
CREATE INDEX session_removals ON sessions (remove);

CREATE TABLE calls (
  session TEXT REFERENCES sessions ON DELETE CASCADE, seq INTEGER, id TEXT, digest TEXT,
  name TEXT, state TEXT, status TEXT, started INTEGER,
  kind TEXT, shown INTEGER, text TEXT, delivery TEXT, result TEXT,
  UNIQUE (session, id), UNIQUE (session, seq)
) STRICT;
CREATE INDEX running_calls ON calls (session) WHERE state = 'running';
CREATE INDEX other_entries ON calls (session, kind, seq) WHERE kind != 'call';

CREATE TABLE seen (
  session TEXT REFERENCES sessions ON DELETE CASCADE, seq INTEGER, attachment INTEGER, who TEXT, time INTEGER,
  UNIQUE (session, seq, attachment, who)
) STRICT;

CREATE TABLE leases (leased TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, secret TEXT, due INTEGER, lease TEXT) STRICT;
CREATE INDEX due_leases ON leases (due) WHERE due > 0;

CREATE TABLE kills (session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, body TEXT) STRICT;

CREATE TABLE brief (session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, enabled INTEGER, source TEXT) STRICT;

CREATE TABLE received (id TEXT PRIMARY KEY, artifact TEXT, name TEXT, size INTEGER, media_type TEXT, sender TEXT, time INTEGER) STRICT;

CREATE TABLE artifacts (
  session TEXT REFERENCES sessions ON DELETE CASCADE, id TEXT, path TEXT, body TEXT,
  UNIQUE (session, id, path)
) STRICT;

CREATE TABLE approvals (
  id TEXT PRIMARY KEY, session TEXT REFERENCES sessions ON DELETE CASCADE, digest TEXT,
  state TEXT, expires INTEGER, open INTEGER, body TEXT
) STRICT;
CREATE INDEX approval_digests ON approvals (session, digest, open);
CREATE INDEX expiring_approvals ON approvals (expires) WHERE expires > 0;

CREATE TABLE policies (
  seq INTEGER PRIMARY KEY, file TEXT, time INTEGER, via TEXT, author TEXT, detail TEXT, version TEXT, text BLOB
) STRICT;

CREATE TABLE tokens (name TEXT PRIMARY KEY, hash BLOB UNIQUE, role TEXT, created INTEGER, expires INTEGER) STRICT;

CREATE TABLE published (
  id TEXT PRIMARY KEY, name TEXT, owner TEXT, editable INTEGER, created INTEGER, changed INTEGER, newest TEXT,
  comments INTEGER, open INTEGER, waiting INTEGER, revision INTEGER, said INTEGER
) STRICT;

CREATE TABLE versions (
  artifact TEXT REFERENCES published ON DELETE CASCADE, number INTEGER, author TEXT, size INTEGER, body TEXT, content BLOB,
  UNIQUE (artifact, number)
) STRICT;
CREATE INDEX version_authors ON versions (author, size);

CREATE TABLE threads (artifact TEXT REFERENCES published ON DELETE CASCADE, id TEXT, body TEXT, UNIQUE (artifact, id)) STRICT;

CREATE TABLE steps (artifact TEXT REFERENCES published ON DELETE CASCADE, comment TEXT, body TEXT) STRICT;
CREATE INDEX step_comments ON steps (artifact, comment);

CREATE TABLE events (
  seq INTEGER PRIMARY KEY, time INTEGER, type TEXT, owner TEXT, session TEXT, call TEXT, approval TEXT,
  artifact TEXT DEFAULT '', thread TEXT DEFAULT ''
) STRICT;
`, `
CREATE TABLE packs (session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, name BLOB, time INTEGER, machine TEXT, ahead INTEGER) STRICT;

ALTER TABLE steps ADD COLUMN number INTEGER;
UPDATE steps SET number = rowid;
DROP INDEX step_comments;
CREATE UNIQUE INDEX step_comments ON steps (artifact, comment, number);
`}

// migrate brings the file up to date, wholly or not at all.
func (s *Store) migrate() error {
	version, err := one(s.db, itself[int], `PRAGMA user_version`)
	if err != nil || version == len(migrations) {
		return err
	}
	if version > len(migrations) {
		return fmt.Errorf("%s has format version %d, and this Cordon knows only up to %d; upgrade Cordon, or set CORDON_HOME to another folder", s.db.path, version, len(migrations))
	}
	if err := s.db.script(fmt.Sprintf("%s; PRAGMA user_version = %d", strings.Join(migrations[version:], ";"), len(migrations))); err != nil {
		return fmt.Errorf("bring it to format version %d: %w", len(migrations), err)
	}
	return nil
}
