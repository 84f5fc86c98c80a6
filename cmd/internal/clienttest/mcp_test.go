package clienttest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/cmd/internal/testclients"
)

// A transcript is what a client's script saw as it did the task.
type transcript struct {
	Revision, Instructions              string
	Tools                               []string
	Source, Before, Edit, After, Report string
	Questions, Progress                 []string
	Image                               string
}

// A GIF of one pixel, and the same in base64.
const (
	pixel        = "GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;"
	encodedPixel = "R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAkQBADs="
)

// The task: read, run the tests, edit with a person's approval, run them again, fetch their report.
func TestOfficialClients(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, program, script, revision string }{
		{"TypeScript 1", "node", "task.ts", "sdk"}, // It knows only the old revisions.
		{"TypeScript 2", "node", "task.ts", "2025-11-25"},
		{"TypeScript 2", "node", "task.ts", "2026-07-28"},
		{"Python", "python", "task.py", "2025-11-25"},
		{"Python", "python", "task.py", "2026-07-28"},
	} {
		for _, transport := range []string{"stdio", "HTTP"} {
			t.Run(c.name+" "+c.revision+" "+transport, func(t *testing.T) {
				u := newUser(t)
				u.write(".config/cordon/policy.yaml", "version: 1\nrules: [{ask: Edit(add.sh)}]\n")
				u.write("project/add.sh", "echo $(($1 - $2))\n")
				u.write("project/test.sh", `echo testing; sum=$(sh add.sh 2 3); mkdir -p out; echo "2 + 3 = $sum" >out/report.txt
[ "$sum" = 5 ] && until [ -e /tmp/seen ]; do sleep 0.02; done`)
				u.write("project/pixel.gif", pixel)
				server := cordon
				if transport == "HTTP" {
					server = u.serve() + "/mcp"
				}

				var saw transcript
				u.must(json.Unmarshal([]byte(u.output(u.command(testclients.Program(t, c.program), u.install(c.script), c.revision, server, adminToken))), &saw))
				equal(u, saw.Revision, strings.Replace(c.revision, "sdk", "2025-11-25", 1))
				u.contains(saw.Instructions, "sandbox")
				u.contains(strings.Join(saw.Tools, " "), "Bash Read Write Edit Glob Grep RunCode")
				u.contains(saw.Source, "$1 - $2")
				equal(u, saw.Before, "error: testing\n[exit code 1]")
				equal(u, len(saw.Questions), 1)
				u.contains(strings.Join(saw.Questions, ""), "add.sh", `"+"`)
				u.contains(saw.Edit, "ok: ")
				equal(u, saw.After, "ok: testing\n")
				u.contains(strings.Join(saw.Progress, ""), "testing\n")
				equal(u, saw.Report, "2 + 3 = 5\n")
				equal(u, saw.Image, "image/gif "+encodedPixel)

				u.contains(u.read("project/add.sh"), "$1 - $2")
				left := u.sessions()
				if len(left) != 1 {
					t.Fatalf("the sessions are %+v, want one", left)
				}
				u.cordon("session", "apply", left[0].ID)
				u.contains(u.read("project/add.sh"), "$1 + $2")
			})
		}
	}
}
