package main

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"
)

// testdata/store.sh wrote the archive, with /mnt as its home.
func TestWhatTheFirstReleaseStoredOpensWhole(t *testing.T) {
	u := newUser(t)
	archive, err := filepath.Abs("testdata/store1.tar.gz")
	u.must(err)
	u.ok("mkdir ~/then; tar -C ~/then --xattrs --xattrs-include='user.*' --no-same-owner -xmf " + archive)
	u.revive(u.home + "/then")
	const changes = "deleted\nedited\nlink\nold/file\n"
	const session = "edited\nlink\nold\nout\n\ntwo\nkept\n" + changes + "out/report.txt\n" + changes + "1\n"
	u.prints(mayMount(`mount --bind ~/then /mnt; export HOME=/mnt; cd ~/app
		# First, as retention goes by the date.
		cordon audit ls -n 0 | grep -c "make deploy"; cordon audit verify | grep -o whole
		cordon artifact cat $(ls ~/.local/state/cordon/artifacts/blobs)
		paths() { cordon session diff $1 | sed -n "s,^diff --git a/\([^ ]*\) .*,\1,p"; }
		for s in live snapshot; do
			cordon session exec $s -c "ls; echo \$(ls old); cat link ~/note"
			paths $s; cordon session rollback $s early >&2; paths $s
			cordon session transcript $s | grep -c "echo report"
		done
		cordon session diff snapshot | git apply; cat link
		cordon session rm --force live snapshot >&2
		cordon run --cache shared -c "cat ~/.cache/pip/file"
		id=$(cordon artifact ls | grep page.html | cut -d" " -f1); cordon artifact get $id; cordon artifact comments $id | grep -o "A larger heading"
		cordon token ls | grep -o builder
		cordon policy explain "Bash(git push x)" | grep -o deny | sort -u`),
		"3\nwhole\nreport\n"+session+session+"two\nwheel\n<h1>First</h1>\nA larger heading\nbuilder\ndeny\n")
}

// revive undoes what archiving did: time has passed, and the project is a folder with another inode.
func (u *user) revive(home string) {
	db, err := sqlite3.Open(home + "/.local/state/cordon/server/server.db")
	u.must(err)
	u.must(db.Exec(`UPDATE sessions SET expires = (unixepoch() + 86400) * 1000, remove = (unixepoch() + 86400) * 1000`))
	u.must(db.Close())

	identity := func(script string) (encoded []byte) {
		for word := range strings.FieldsSeq(strings.ReplaceAll(u.ok(script), ".", "")) {
			n, err := strconv.ParseUint(word, 10, 64)
			u.must(err)
			encoded = binary.AppendUvarint(encoded, n)
		}
		return encoded
	}
	was, is := identity("cat "+home+"/identity"), identity("stat -c '%i %.9W' "+home+"/app")
	records, _ := filepath.Glob(home + "/.local/state/cordon/kept/*/saved/workspace")
	for _, path := range records {
		data, err := os.ReadFile(path)
		u.must(err)
		data = bytes.ReplaceAll(data[:len(data)-crc32.Size], was, is)
		u.must(os.WriteFile(path, binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0o600))
	}
}

func TestDamagedContentIsNotTakenForGood(t *testing.T) {
	u := newUser(t)
	u.ok(`cordon session new --name s; cordon session exec s -c 'mkdir out; echo precious | tee f out/a'; cordon session checkpoint s early
		cordon session exec s -c 'echo later >f'; cd ` + u.state + `
		for f in artifacts/blobs/* kept/*/saved/history/data/*; do echo preXious >$f; done`)
	defer u.sh("cordon session rm --force s")
	u.fails("cordon artifact cat $(ls "+u.state+"/artifacts/blobs)", 125, "is damaged")
	u.fails("cordon session rollback s early", 125, "is damaged")
	u.fails("cordon session fork s early", 125, "is damaged")
	u.prints("cordon session exec s cat f", "later\n")
}
