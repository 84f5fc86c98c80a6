package supervisor

import (
	"os"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

func scope(t *testing.T, s *Session, narrow policy.Policy) *Session {
	t.Helper()
	child, err := s.Scope(t.Context(), narrow)
	must(t, err)
	return child
}

func TestPlanModeIsHeldByTheSandbox(t *testing.T) {
	for _, mode := range []vfs.Mode{vfs.Live, vfs.Through, vfs.Empty} {
		o := SessionOptions{Mode: mode}
		if mode != vfs.Empty {
			o.Workspace = project(t, nil)
		}
		s := open(t, o)
		expect(t, sh(t, s, "echo one > f; exec 3>> f; sleep 31415 &"), OK, "")
		child := scope(t, s, policy.Policy{})
		must(t, s.SetMode(t.Context(), policy.Plan))
		if s.placed.box.Busy() {
			t.Error("a process that can write still runs")
		}
		for _, s := range []*Session{s, child} {
			expect(t, sh(t, s, "cat f; touch /tmp/t ~/h"), OK, "one")
			expect(t, sh(t, s, "python3 -c 'open(\"f\", \"a\")'"), Failed, "Read-only file system")
			expect(t, do(t, s, "Write", `{"file_path": "g", "content": ""}`), Denied, "plan mode")
		}
		if child.SetMode(t.Context(), "") == nil {
			t.Error("a scope left its parent's plan mode")
		}
		must(t, s.SetMode(t.Context(), ""))
		expect(t, sh(t, s, "echo two >> f; cat f"), OK, "one\ntwo")
	}
}

func TestAScopeCanOnlyNarrow(t *testing.T) {
	file := save(t, "", "limits: {timeout: 1m}\nrules: [{deny: Bash(rm *)}, {deny: Read(docs/private)}]")
	dir := project(t, map[string]string{"docs/a": "a\n", "docs/private": "DUMMY", "src/b": "DUMMY"})
	must(t, os.Symlink("../src/b", dir+"/docs/link"))
	s := open(t, SessionOptions{PolicyFile: file, Workspace: dir})
	expect(t, sh(t, s, "echo parent >> docs/a; echo DUMMY > src/new"), OK, "")
	child := scope(t, s, policy.Policy{
		Default: policy.Deny, Only: []string{"docs"}, Limits: policy.Limits{Timeout: time.Hour},
		Rules: []policy.Rule{{Action: policy.Allow, Match: "Bash"}, {Action: policy.Allow, Match: "Read"}},
	})
	r := sh(t, child, "cat docs/a; grep -Rs DUMMY .; echo child > docs/c")
	if r.Stdout.Text != "a\nparent\n" || r.Decision.Limits.Timeout != time.Minute {
		t.Errorf("got %+v", r)
	}
	expect(t, sh(t, child, "rm docs/a"), Denied, "rm")
	expect(t, do(t, child, "Read", `{"file_path": "docs/link"}`), Failed, "")
	expect(t, do(t, child, "Write", `{"file_path": "docs/d", "content": ""}`), Denied, "")
	expect(t, sh(t, s, "cat src/b; [ ! -e docs/c ]"), OK, "DUMMY")

	grandchild := scope(t, child, policy.Default())
	expect(t, sh(t, grandchild, "cat docs/c; [ ! -e src/b ]"), OK, "child")
	save(t, file, "rules: [{deny: Bash(touch *)}]")
	expect(t, sh(t, grandchild, "touch docs/t"), Denied, "touch")

	must(t, s.Close())
	expect(t, sh(t, grandchild, "true"), Error, "closed")
	if left, _ := os.ReadDir(s.sup.Home() + "/sessions"); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestAScopeIsNoWayRoundTheBrakes(t *testing.T) {
	s := open(t, SessionOptions{PolicyFile: save(t, "", "brakes: {calls_per_hour: 2}")})
	for _, want := range []Status{OK, OK, Denied} {
		expect(t, sh(t, scope(t, s, policy.Policy{}), "true"), want, "")
	}
}
