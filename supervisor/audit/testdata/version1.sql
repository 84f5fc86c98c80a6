-- A log as format version 1 wrote it. Never change this file.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE records (
  seq INTEGER PRIMARY KEY, time INTEGER, kind TEXT, session TEXT, ref TEXT,
  tool TEXT, action TEXT, status TEXT, prev BLOB, hash BLOB, body TEXT
);
INSERT INTO records VALUES(1,1798212719649064,'session','s1','','','','',X'0000000000000000000000000000000000000000000000000000000000000000',X'd62b9eac151cc66a57c557f115ffeffdba3579a14b4666483eac5d2dcefc6e8f','{"seq":1,"time":"2026-12-25T15:31:59.649064Z","kind":"session","session":"s1","session_event":{"event":"opened","workspace":"/src/app"}}');
INSERT INTO records VALUES(2,1798212719651196,'call','s1','9ab9e22a0ca310bd','Bash','allow','',X'd62b9eac151cc66a57c557f115ffeffdba3579a14b4666483eac5d2dcefc6e8f',X'325673a848130581388ed7dead639151f4c5497b4f327ed7389fcc2d2ee73fe4','{"seq":2,"time":"2026-12-25T15:31:59.651196Z","kind":"call","session":"s1","policy":"0123abcd","call_id":"1","ref":"9ab9e22a0ca310bd","call":{"input":{"tool":"Bash","script":"make test","dir":"/workspace"},"decision":{"action":"allow","rule":"default","reason":"No rule matches.","tier":"namespace","limits":{"timeout":"2m0s","memory":"2GiB","pids":512,"disk":"4GiB","output":30000}}}}');
INSERT INTO records VALUES(3,1798212719651530,'approval','s1','9ab9e22a0ca310bd','','','granted',X'325673a848130581388ed7dead639151f4c5497b4f327ed7389fcc2d2ee73fe4',X'4e162873a0a081a026f3f758c5d4eaa0860f39befe2dea300f43824f0426ea49','{"seq":3,"time":"2026-12-25T15:31:59.65153Z","kind":"approval","session":"s1","ref":"9ab9e22a0ca310bd","approval":{"outcome":"granted","scope":"once"}}');
INSERT INTO records VALUES(4,1798212719651648,'connection','s1','9ab9e22a0ca310bd','','deny','',X'4e162873a0a081a026f3f758c5d4eaa0860f39befe2dea300f43824f0426ea49',X'8c98ae26ea88a2e8eac071e0da9632b9e0854d6f42b20b0a4654e0e689b17c07','{"seq":4,"time":"2026-12-25T15:31:59.651648Z","kind":"connection","session":"s1","ref":"9ab9e22a0ca310bd","connection":{"host":"example.com","port":443,"action":"deny","rule":"default"}}');
INSERT INTO records VALUES(5,1798212719651763,'result','s1','9ab9e22a0ca310bd','Bash','','failed',X'8c98ae26ea88a2e8eac071e0da9632b9e0854d6f42b20b0a4654e0e689b17c07',X'45071aaa328ee6f5177a83c86e494b313611f33be9c6cdd51f78912c41e8c9d2','{"seq":5,"time":"2026-12-25T15:31:59.651763Z","kind":"result","session":"s1","ref":"9ab9e22a0ca310bd","result":{"tool":"Bash","status":"failed","exit_code":2,"tier":"namespace","wall_ms":812}}');
INSERT INTO records VALUES(6,1798212719651852,'apply','s1','','','','',X'45071aaa328ee6f5177a83c86e494b313611f33be9c6cdd51f78912c41e8c9d2',X'11b3834bcde737b6396e7bb5d3e19a62f8ae739cfde201be2ca1a6671b7784f0','{"seq":6,"time":"2026-12-25T15:31:59.651852Z","kind":"apply","session":"s1","apply":{"workspace":"/src/app","added":0,"modified":1,"deleted":0,"paths":["main.go"]}}');
INSERT INTO records VALUES(7,1798212719657139,'policy','','','','','',X'11b3834bcde737b6396e7bb5d3e19a62f8ae739cfde201be2ca1a6671b7784f0',X'95352fff5d84a8baa299b01f5d03fca2d0207993499947c6092450b0b8a415c8','{"seq":7,"time":"2026-12-25T15:31:59.657139Z","kind":"policy","policy_change":{"file":"/etc/cordon/policy.yaml","old":"0123abcd","new":"4567cdef"}}');
CREATE TABLE chain (anchor INTEGER, anchor_hash BLOB, head INTEGER, head_hash BLOB);
INSERT INTO chain VALUES(0,X'0000000000000000000000000000000000000000000000000000000000000000',7,X'95352fff5d84a8baa299b01f5d03fca2d0207993499947c6092450b0b8a415c8');
CREATE INDEX by_session ON records (session);
COMMIT;
