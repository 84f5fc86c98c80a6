package sessioncmd_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// pending returns the id of the approval that a command leaves.
func (u *user) pending(script string) string {
	u.Helper()
	r := u.sh(script)
	_, id, found := strings.Cut(r.stderr, "cordon approval allow ")
	if r.status != 126 || !found {
		u.Fatalf("%s gave %+v", script, r)
	}
	return strings.TrimSpace(id)
}

func TestApprovals(t *testing.T) {
	bothWays(t, func(u *user) {
		u.policy("default: ask\n")
		const sum = "cordon session exec s expr 1 + 1"
		id := u.pending("cordon session new --name s; " + sum)
		u.shows("cordon approval ls", id, "s (admin)", "pending", "Bash(expr 1 + 1)")
		u.fails("cordon approval allow --scope ever "+id, 125, "once")
		u.prints("cordon approval allow "+id+"; "+sum+"; cordon approval ls --json", "2\n[]\n")
		u.fails("cordon approval deny "+id, 125, "granted already")
		u.fails("cordon approval deny --reason 'Not today' "+u.pending(sum)+"; "+sum, 126, "denied it: Not today")
		u.prints("cordon approval allow --scope session "+u.pending(sum)+"; "+sum+"; "+sum, "2\n2\n")
		u.shows("cordon approval ls --all --session s", "granted once, and used", "denied", "granted for the session")

		waiting := u.start("exec cordon session exec s --wait 1h expr 2 + 2")
		u.shows("cordon approval allow --scope rule "+waiting.sees(`approval show (\w+)\n`)+" 2>&1", "now allows Bash(expr *)")
		waiting.sees("4\n")
		waiting.exits(0)
		u.prints("cordon session exec s expr 3 + 3", "6\n")

		id = u.pending(`cordon session exec s -c $'touch harmless # \e[2K\xe2\x80\xae'"$(printf %2000s)"$'\nrm a'`)
		if row := u.ok("cordon approval ls"); strings.Contains(row, "harmless") || !strings.Contains(row, "cordon approval show "+id) {
			u.Errorf("the list is %q", row)
		}
		u.shows("cordon approval show "+id, "  | Bash(touch harmless # <U+001B>[2K<U+202E>", "\n  | rm a)\n")
		u.shows("cordon approval show --json "+id, `\u001b[2K\u202e`)
	})
}

func TestThePrompt(t *testing.T) {
	bothWays(t, func(u *user) {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
		defer site.Close()
		host := strings.Replace(site.Listener.Addr().String(), "127.0.0.1", "site.test", 1)
		u.policy(fmt.Sprintf("rules:\n  - ask: Bash(touch *)\negress:\n  ask: [%q]\n  hosts: {site.test: 127.0.0.1}\n", host))
		u.ok("cordon session new --name s")
		p := u.sitAt(`cordon session exec s touch b; echo "status $?"
			cordon session exec s touch c; echo "status $?"
			cordon session exec s touch d; echo "status $?"
			cordon session exec s -it -c 'touch e; curl -s ` + host + `; read -r line; echo "got $line"'`)
		const question = `Allow\? \[y/s(/a)?/n()\] `
		p.sees(`(?s)\| Bash\(touch b\).*` + question)
		p.types("n\n")
		p.sees("(?s)A person denied it.*status 126")

		p.sees(question)
		u.ok("cordon approval allow $(cordon approval ls | grep -o 'ap_[a-z0-9]*')")
		p.sees("status 0")

		p.sees(question)
		p.types("\x04")
		p.sees("(?s)No one answered.*status 126")

		p.sees(question)
		p.types("y\r")
		p.sees("(?s)connect to " + host + ".*" + question)
		p.types("y\r")
		p.sees("hello")
		p.types("mine\r")
		p.sees("got mine")
		p.exits(0)
		u.prints("cordon session diff s --name-only", "c\ne\n")
	})
}

func TestTokensAndRoles(t *testing.T) {
	u := newUser(t)
	u.policy("rules:\n  - ask: Bash(touch *)\n")
	// Tokens need no server to be made.
	secret := strings.TrimSuffix(u.ok("cordon token new builder"), "\n")
	u.with("CORDON_URL=unix:"+u.home+"/none").fails("cordon session ls", 125, "no server answers at unix:")
	u.with("CORDON_URL=localhost:7711").fails("cordon session ls", 125, "write http://HOST:PORT")
	u.serve("--workspace .")
	agent := u.with("CORDON_TOKEN=" + secret)
	viewer := u.with("CORDON_TOKEN=" + strings.TrimSpace(u.ok("cordon token new watcher --role viewer --lifetime 30d")))
	u.shows("cordon token ls", "builder  agent", "never", "watcher  viewer", "in 30d")
	if list := u.ok("cordon token ls --json"); strings.Contains(list, secret) {
		t.Errorf("the list has a secret: %s", list)
	}
	u.fails("cordon token new x --role root", 125, "agent, commenter, viewer or admin")
	u.with("CORDON_TOKEN=").fails("cordon session ls", 125, "needs a token in CORDON_TOKEN")
	agent.fails("cordon token new mine --role admin", 125, "role admin")
	viewer.fails("cordon session new", 125, "Put such a token in CORDON_TOKEN")

	agent.shows(`cd; cordon session new --name s --policy <(printf 'version: 1\r\nrules:\r\n  - deny: Bash(rm *)') 2>&1`, "the server's own: "+u.project)
	agent.fails("cordon session exec s rm a", 126, "Bash(rm *)")
	agent.fails("cordon session new --workspace ~/.config", 125, "--share")
	agent.fails("cordon session new --allow example.test", 125, "can only narrow")
	agent.fails("echo 'rulez: []' >../bad.yaml; cordon session new --policy ../bad.yaml", 125, "bad.yaml:1")
	agent.prints("cordon session new --empty --name e >/dev/null; cordon session exec e ls", "")

	id := agent.sitAt("cordon session exec s touch b").sees(`approval allow (\w+)\s`)
	agent.fails("cordon approval allow "+id, 125, "role admin")
	viewer.shows("cordon approval show "+id, "Owner:      builder", "| Bash(touch b)")
	u.ok("cordon approval allow " + id)
	agent.ok("cordon session exec s touch b")
	agent.fails("cordon session apply s", 125, "--share-writable")
	u.ok("cordon session apply s; test -e b; cordon token rm builder watcher")
	agent.fails("cordon session ls", 125, "revoked")
}
