package soaktest

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/cordon-run/cordon/supervisor/api"
)

// With a page of either database overwritten, a command works or names the damage.
// Once the databases are moved away, as it advises, no session's work is lost.
func TestDamagedDatabases(t *testing.T) {
	s, random := newServer(t), rand.New(rand.NewPCG(*seed, 0))
	s.launch()
	s.await()
	c := s.newClient("one", *seed)
	_, err := c.send("first", "echo precious >work")
	s.must(err)
	s.stop()

	for _, name := range []string{"server/server.db", "audit.db"} {
		path := s.dir + "/state/" + name
		sound, page := s.whole(path)
		named := false
		for round := 0; round < *kills/2 || !named && round < 100; round++ {
			damaged := bytes.Clone(sound)
			for i, start := 0, random.IntN(len(sound)/page)*page; i < page; i++ {
				damaged[start+i] = byte(random.Uint32())
			}
			s.replace(path, damaged)
			for _, args := range [][]string{{"session", "diff", c.session}, {"audit", "ls", "-n", "0"}} {
				out, err := s.command(args...).CombinedOutput()
				names := bytes.Contains(out, []byte(path)) && bytes.Contains(out, []byte("damaged"))
				if named = named || names; err != nil && !names || err == nil && !bytes.Contains(out, []byte("precious")) {
					t.Errorf("%s, with %s damaged: %v: %s", args, name, err, out)
				}
			}
			s.awaitQuiet() // A keeper outlives its command, with the databases open.
		}
		if !named {
			t.Errorf("no damage to %s was noticed", name)
		}
		s.replace(path, nil)
	}

	s.launch()
	s.await()
	found, err := s.Session(t.Context(), c.session)
	if err != nil || found.State != api.Expired {
		t.Fatalf("got %+v, %v", found, err)
	}
	_, err = s.Apply(t.Context(), c.session, api.ApplyRequest{})
	if text, _ := os.ReadFile(s.dir + "/one/work"); err != nil || strings.TrimSpace(string(text)) != "precious" {
		t.Errorf("applying gave %v and %q", err, text)
	}
	s.removeAll()
	s.stop()
	s.checkLeftovers()
}

// whole returns a database with its write-ahead log folded in, and the size of its pages.
func (s *server) whole(path string) (content []byte, page int) {
	db, err := sqlite3.Open(path)
	s.must(err)
	s.must(db.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`))
	s.must(db.Close())
	content, err = os.ReadFile(path)
	s.must(err)
	return content, int(content[16]) << 8
}

// replace removes a database, and with content writes another.
func (s *server) replace(path string, content []byte) {
	files, _ := filepath.Glob(path + "*")
	for _, file := range files {
		s.must(os.Remove(file))
	}
	if content != nil {
		s.must(os.WriteFile(path, content, 0o600))
	}
}
