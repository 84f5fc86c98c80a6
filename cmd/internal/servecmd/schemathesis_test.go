package servecmd

import (
	"cmp"
	"os"
	"os/exec"
	"testing"

	"github.com/cordon-run/cordon/cmd/internal/testclients"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

// $CORDON_TEST_EXAMPLES asks for that many examples of each route, and for random ones.
func TestSchemathesisFindsNoServerError(t *testing.T) {
	schemathesis := testclients.Program(t, "schemathesis")
	o := newOperator(t)
	o.write("policy.yaml", "version: 1\nimages: [host]\nrules: [{ask: Bash(seq *)}]\n")
	s := o.serve("--workspace", "project", "--policy", "policy.yaml", "--timeout", "2s", "--max-sessions", "40")
	must(s.NewToken(o.ctx, api.NewToken{Name: "spare", Role: api.Viewer}))
	agent := must(s.NewToken(o.ctx, api.NewToken{Name: "the-maker", Role: api.Agent})).Secret
	s.Client = must(api.NewClient(api.Config{URL: s.url, Token: agent}))
	must(s.NewSession(o.ctx, api.NewSession{Terms: api.Terms{Name: "s"}}))
	spare := s.open()
	artifact := s.do("s", bash("1", "mkdir out; echo x > out/x")).Artifacts[0].ID
	approval := s.do("s", bash("2", "seq 2")).Approval.ID
	admin := must(api.NewClient(api.Config{URL: s.url, Token: s.token}))
	shown := must(admin.Publish(o.ctx, "", published.Draft{Name: "a.txt"})).ID
	must(admin.Comment(o.ctx, shown, published.NewComment{Text: "t"}))

	// Requests reach a session that exists, but for those that would take it away.
	// An agent's token makes the sessions, so that no generated name of an image or a folder is followed.
	o.write("schemathesis.toml", `
headers = {Authorization = "Bearer `+s.token+`"}
[[operations]]
include-operation-id = ["createSession"]
headers = {Authorization = "Bearer `+agent+`"}
[[operations]]
include-operation-id = ["removeToken"]
parameters = {"path.name" = "spare"}
[[operations]]
include-operation-id = ["removeSession", "setTerms"]
parameters = {"path.session" = "`+spare+`"}
[[operations]]
include-path-regex = "^/v1/(sessions/.+/|approvals/)"
parameters = {"path.session" = "s", "path.artifact" = "`+artifact+`", "path.call" = "1", "path.approval" = "`+approval+`"}
[[operations]]
include-path-regex = "^/v1/published/.+/"
parameters = {"path.published" = "`+shown+`", "path.thread" = "t1", "path.comment" = "t1c1"}
`)
	args := []string{
		"run", s.url + "/v1/openapi.json", "--no-color", "--max-examples", cmp.Or(os.Getenv("CORDON_TEST_EXAMPLES"), "8"),
		"--checks", "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
		"--exclude-operation-id-regex", "^(followEvents|followPublished|watchCall)$", // They answer with streams.
		"--suppress-health-check", "all", "--request-timeout", "120",
	}
	if os.Getenv("CORDON_TEST_EXAMPLES") == "" {
		args = append(args, "--generation-deterministic", "--phases", "examples,fuzzing")
	}
	cmd := exec.CommandContext(o.ctx, schemathesis, args...)
	cmd.Dir, cmd.Env = o.home, o.env
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
	for _, session := range must(admin.Sessions(o.ctx)) {
		if session.Owner != "the-maker" && session.Parent == "" {
			t.Errorf("%+v was made with the wrong token", session)
		}
	}
	if calls := must(s.Calls(o.ctx, "s", 0)); len(calls) < 10 {
		t.Errorf("only %d calls reached the session", len(calls))
	}
}
