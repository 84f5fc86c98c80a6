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

INSERT INTO sessions VALUES ('abcdefghijkl', 'agent', 'review', '', 'namespace', '',
  '{"base":{"policy_file":"/srv/policy.yaml"},"asked":{"workspace":"/srv/app"},"confined":true,"shares":[{"path":"/srv/app","writable":true}]}',
  1800000, 1798000000000, 1798000000000, 1798086400000, 1798691200000);
INSERT INTO leases VALUES ('abcdefghijkl', 'secret', 1798000300000,
  '{"template":"base","metadata":{"a":"b"},"memory":2147483648,"disk":4294967296,"started_at":"2026-12-23T04:26:40Z","end_at":"2026-12-23T04:31:40Z","at_end":"memory"}');
INSERT INTO calls VALUES ('abcdefghijkl', 1, '1', 'digest', 'Bash', 'finished', 'ok', 1798000000000, 'call', 1, '{"command":"echo done"}', NULL,
  '{"id":"1","status":"ok","is_error":false,"content":"done","exit_code":0,"stdout":{"text":"done","bytes":4,"truncated":false},"usage":{"wall_ms":1}}');
INSERT INTO artifacts VALUES ('abcdefghijkl', 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 'out/x', '{"id":"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa","path":"out/x","size":2,"sha256":"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa","media_type":"text/plain"}');
INSERT INTO approvals VALUES ('ap_abcdefghijkl', 'abcdefghijkl', 'digest', 'granted', 0, 1,
  '{"id":"ap_abcdefghijkl","session":"abcdefghijkl","state":"granted","summary":"Bash(seq 2)","call":{"tool":"Bash","script":"seq 2"},"scope":"session","by":"admin"}');
INSERT INTO tokens VALUES ('agent', x'cb735e269c5d57207fea2e336a35b87e386b17dc8f330760ad80f921a2c7bb0c', 'agent', 1798000000000, 0);
INSERT INTO events VALUES (1, 1798000000000, 'session.created', 'agent', 'abcdefghijkl', '', '', '', '');
INSERT INTO published VALUES ('mnopqrstuvwx', 'a.txt', '', 1, 1798000000000, 1798000000000, '{"number":1,"size":2,"media_type":"text/plain","text":true,"author":{"name":"admin","agent":false}}', 1, 1, 1, 1, 3);
INSERT INTO versions VALUES ('mnopqrstuvwx', 1, 'admin', 2, '{"number":1,"size":2,"media_type":"text/plain","text":true,"author":{"name":"admin","agent":false}}', x'6869');
INSERT INTO threads VALUES ('mnopqrstuvwx', 't1',
  '{"id":"t1","comments":[{"id":"t1c1","thread":"t1","author":{"name":"design","agent":false},"text":"Why","version":1,"hand_over":{"id":"t1c1h1","by":"design","state":"open"}}]}');
INSERT INTO steps VALUES ('mnopqrstuvwx', 't1c1', '{"stage":"probe","outcome":"allow"}');
PRAGMA user_version = 1;
