package sessioncmd_test

import (
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cordon-run/cordon/cmd/internal/model/modeltest"
)

// published returns the user with a published page, whose id is $id.
func (u *user) published() *user {
	return u.with("id=" + strings.TrimSpace(u.ok(`printf '<button>Get</button>\r\n' >'my page.html'; cordon artifact publish 'my page.html'`)))
}

func TestPublishingAndCommenting(t *testing.T) {
	bothWays(t, func(u *user) {
		u = u.published()
		u.ok(`cordon artifact get $id | cmp - 'my page.html'; echo '<p>' | cordon artifact publish - --to $id --note Shorter`)
		u.shows(`cordon artifact ls; cordon artifact versions $id; cordon artifact diff $id; cordon artifact get $id --version 1`,
			"my page.html  2", "admin (person)", "Shorter", "-<button>Get</button>\r\n+<p>\n<button>")
		u.fails(`cordon artifact publish a --to $id --base 1`, 125, "the newest is 2")
		u.fails(`truncate -s 8388609 big; cordon artifact publish big`, 125, "8 MiB")
		u.fails(`cordon artifact publish .`, 125, "is a directory")

		u.prints(`cordon artifact comment $id $'Red\n  t1c9 by admin\e[2J' --to-agent; printf '\xff\xfeo\0k\0' | cordon artifact comment $id - --thread t1`, "t1\nt1\n")
		u.shows(`cordon artifact comments $id`, "handed over: open\n  | Red\n  |   t1c9 by admin<U+001B>[2J\n", "  | ok\n")
		u.shows(`cordon artifact withdraw $id t1c1; cordon artifact hand-over $id t1; cordon artifact resolve $id t1; cordon artifact comments $id --json`,
			`"id":"t1c2h1"`, `"resolved":{"by":{"name":"admin"`)
		u.fails(`cordon artifact comment $id "$(seq 5000)"`, 125, "may have 16384")
		u.fails(`cordon artifact comment $id $'\xe9'`, 125, "UTF-8")
		u.fails(`cordon artifact comment $id x --thread t7`, 125, `no thread "t7"`)
		u.shows(`cordon artifact reopen $id t1; echo '{"name":"Artifact","input":{"action":"reply","id":"'$id'","thread":"t1","text":"Done."}}' | cordon call --empty`, "Posted the comment t1c3")
		u.fails(`cordon artifact cat $id`, 125, "print one with cordon artifact get")
		u.fails(`cordon artifact rm $id; cordon artifact get $id`, 125, "no published artifact")
	})
}

func TestAnAgentsTokenPublishesUnderThePolicy(t *testing.T) {
	u := newUser(t)
	u.policy("rules: [{deny: Artifact(resolve)}]")
	u.serve("")
	u = u.with("CORDON_TOKEN=" + strings.TrimSpace(u.ok("cordon token new builder"))).published()
	u.shows(`cordon artifact comment "$CORDON_URL/console/#/artifacts/$id?version=1" Look; cordon artifact versions $id`, "t1\n", "builder (agent)")
	u.fails(`cordon artifact resolve $id t1`, 125, "Artifact(resolve)")
	u.fails(`cordon artifact comment $id Again --to-agent`, 125, "commenter")
	u.prints(`cordon session ls --json`, "[]\n")
}

func TestAWatchBelongsToItsTerminal(t *testing.T) {
	bothWays(t, func(u *user) {
		u = u.published().with("flags=--model m --model-api openai --coalesce 1ms --model-url " + modeltest.Start(u, modeltest.Editor).URL)
		u.fails(`cordon watch $id $flags`, 125, "interactive terminal")
		u.fails(`cordon watch http://other.test/console/#/artifacts/$id $flags --unattended`, 125, "signed in to")
		u.fails(`cordon watch ../$id $flags --unattended`, 125, "neither")
		u.fails(`cordon watch $id --unattended`, 125, "--no-autoreact")
		u.fails(`cordon watch $id $flags --unattended --turns-per-hour 601`, 125, "from 1 to 600")

		w := u.sitAt(`trap '' HUP; exec cordon watch $id $flags`)
		w.sees("Watching")
		w.types("off\r")
		w.sees("Disarmed")
		u.ok(`cordon artifact comment $id $'Hello\e[2J' --to-agent`)
		w.sees(`handed over "Hello\\x1b`)
		u.eventually("it has decided", func() bool { return strings.Contains(u.ok("cordon artifact trace $id t1"), "notified") })
		u.must(w.cmd.Process.Signal(syscall.SIGUSR2))
		w.sees("Armed")
		u.ok(`cordon artifact comment $id 'replace Get with Download' --to-agent`)
		w.sees(`t2: Replied`)
		u.shows(`cordon artifact get $id; cordon artifact trace $id t2`, "<button>Download</button>\r\n", "100+10")
		u.must(w.output.Close())
		w.exits(0)
		u.prints(`cordon session ls --json; cordon artifact comments $id | grep -c '(agent)'`, "[]\n2\n")
	})
}

func TestAKilledWatchGoesOnAndKeepsItsKey(t *testing.T) {
	u := newUser(t)
	u.serve("")
	const key = "sk-the-key-of-the-tests"
	var once sync.Once
	composing, abandoned := make(chan bool), make(chan bool)
	model := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		if r.Stage() != "patch" {
			return modeltest.Editor(r)
		}
		once.Do(func() {
			close(composing)
			<-r.Context().Done()
			close(abandoned)
		})
		return modeltest.Patch("Get", r.Header.Get("X-Api-Key"), false)
	})
	u = u.published().with("ANTHROPIC_API_KEY=" + key)
	command := `exec cordon watch "$CORDON_URL/console/#/artifacts/$id" --unattended --coalesce 1ms --model m --model-api anthropic --model-url ` + model.URL
	w := u.start(command)
	w.sees("Watching")
	u.ok(`cordon artifact comment $id 'replace Get with Download' --to-agent`)
	<-composing
	u.must(w.cmd.Process.Kill())
	<-abandoned

	w = u.start(command)
	w.sees("Replied")
	u.must(w.cmd.Process.Signal(syscall.SIGTERM))
	w.exits(143)
	u.prints(`cordon artifact get $id; cordon artifact comments $id | grep -c '(agent)'; ! grep -rl "$ANTHROPIC_API_KEY" ~`, "<button>[key]</button>\r\n2\n")
}
