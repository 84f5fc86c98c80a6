package clienttest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/cmd/internal/testclients"
)

const e2bPolicy = `version: 1
templates: {small: {limits: {memory: 128MiB}}}
rules:
  - {deny: Bash(git push *), reason: not from a sandbox}
  - deny: Edit(~/locked/**)
  - allow: Terminal
egress:
  allow: ["one.test:%[1]s", "two.test:%[1]s"]
  hosts: {one.test: 127.0.0.1, two.test: 127.0.0.1, three.test: 127.0.0.1}
`

func TestE2BsSDKs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ program, script, npm, last string }{
		"JavaScript":                        {"node", "e2b.ts", "e2b", "fail 0\n"},
		"JavaScript, with the first routes": {"node", "e2b.ts", "e2b-v1-routes", "fail 0\n"},
		"Python":                            {"python", "e2b_sdk.py", "", "done\n"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			defer site.Close()
			port := site.URL[strings.LastIndexByte(site.URL, ':')+1:]
			u.write(".config/cordon/policy.yaml", fmt.Sprintf(e2bPolicy, port))
			url := u.serve()
			cmd := u.command(testclients.Program(t, c.program), u.install(c.script), c.npm, port)
			// The domain is for any request that an SDK might send past the two URLs.
			cmd.Env = append(cmd.Env, "E2B_API_URL="+url, "E2B_SANDBOX_URL="+url, "E2B_DOMAIN=e2b.invalid", "E2B_API_KEY="+u.key("app"))
			u.contains(u.output(cmd), c.last)
			u.contains(u.cordon("audit", "ls", "--action", "deny"), "git push")
		})
	}
}

// install copies a script to where it finds the npm packages, and returns its path.
func (u *user) install(script string) string {
	text, err := os.ReadFile("testdata/" + script)
	u.must(err)
	u.write(script, string(text))
	u.write("package.json", `{"type": "module"}`)
	u.must(os.Symlink(testclients.NodeModules(u), u.home+"/node_modules"))
	return u.home + "/" + script
}

func (u *user) key(name string, flags ...string) string {
	return strings.TrimSpace(u.cordon(append([]string{"token", "new", name, "--e2b"}, flags...)...))
}
