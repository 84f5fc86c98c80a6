package httpapi

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/published"
)

// Every route of the document is tried, so a new one cannot be forgotten.
func TestEachRouteKeepsToItsRoles(t *testing.T) {
	r := newSite(t, "rules: [{ask: Bash(deploy)}]").start()
	owner := r.asAgent("owner")
	s := owner.open()
	artifact := owner.do(s, bash("1", "mkdir out; echo x > out/x")).Artifacts[0].ID
	approval := owner.do(s, bash("2", "deploy")).Approval.ID
	owner.do(s, message(`{"message": "Done."}`))
	seq := fmt.Sprint(must(owner.Transcript(r.ctx, s, api.TranscriptQuery{View: api.BriefView})).Entries[0].Seq)
	var file api.ReceivedFile
	check(t, json.Unmarshal([]byte(r.request("POST", "/api/oauth/file_upload", "--b\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\n\r\n--b--",
		"Content-Type", "multipart/form-data; boundary=b").body), &file))
	shown := owner.do(s, artifactCall(`"action": "publish", "file_path": "a.txt"`)).Published.Artifact.ID
	must(r.Comment(r.ctx, shown, published.NewComment{Text: "t", ToAgent: true}))
	fill := strings.NewReplacer("{published}", shown, "{thread}", "t1", "{comment}", "t1c1", "{seq}", seq, "{file_uuid}", file.FileUUID, "{session}", s, "{call}", "1", "{artifact}", artifact, "{approval}", approval, "{job}", "job-1",
		"{checkpoint}", "c", "{port}", "80", "{name}", "owner", "{provider}", "openai", "{version}", "1", "{record}", "1", "/files", "/files?path=a.txt")
	bodies := map[string]string{
		"runCall": `{"name":"Bash","input":{"command":"true"}}`, "answerToolCall": `{"name":"Bash","input":{"command":"true"}}`, "startJob": `{"command":"true"}`,
		"rollBack": `{"checkpoint":"start"}`, "createToken": `{"name":"n","role":"admin"}`, "setPolicy": "version: 1\n",
		"addText": `{"text":"t"}`, "setBrief": `{"on":true}`, "comment": `{"text":"t"}`, "addStep": `{"stage":"s","outcome":"o"}`,
		"publish": `{"content":""}`, "publishVersion": `{"content":""}`,
		"allowHost": `{"host":"a.test","port":443}`, "checkPolicy": `{"text":""}`, "replayPolicy": `{"text":"version: 1"}`, "explainPolicy": `{"text":"version: 1","subject":"a.test"}`,
	}
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	check(t, json.Unmarshal([]byte(r.request("GET", documentPath, "", "Authorization", "").body), &document))
	stranger := must(r.NewToken(r.ctx, api.NewToken{Name: "stranger", Role: api.Agent})).Secret
	viewer := must(r.NewToken(r.ctx, api.NewToken{Name: "viewer", Role: api.Viewer})).Secret
	adminsOnly := strings.Fields("killSession reviveSession getApprovalRule allow deny createToken listTokens removeToken setPolicy releaseBrakes revertPolicy allowHost " +
		"publish publishVersion changePublished removePublished")
	commenter := must(r.NewToken(r.ctx, api.NewToken{Name: "commenter", Role: api.Commenter})).Secret
	forPeople := strings.Fields("comment handOver withdraw resolveThread reopenThread")
	forViewersToo := strings.Fields("checkPolicy explainPolicy replayPolicy markSeen")
	forAnyone := strings.Fields("listPublished listReceived createSession listSessions listApprovals getInfo getToolDefinitions")
	runsThings := strings.Fields("downloadFile exec tunnel")
	tried := 0
	for path, methods := range document.Paths {
		for method, o := range methods {
			method, id, body := strings.ToUpper(method), o.OperationID, bodies[o.OperationID]
			if body == "" && method != "GET" && method != "DELETE" {
				body = "{}"
			}
			try := func(token string, want int) {
				got := r.request(method, fill.Replace(path), body, "Authorization", "Bearer "+token, "Connection", "Upgrade", "Upgrade", "websocket", "If-Match", "*", service.CallerHeader, `{"name":"admin","role":"admin"}`)
				if got.status != want && (want != http.StatusOK || got.status >= 400) {
					t.Errorf("%s gave %d %s, want %d", o.OperationID, got.status, got.body, want)
				}
				if token == stranger && got.status < 400 && (strings.Contains(got.body, s) || strings.Contains(got.body, shown)) {
					t.Errorf("%s shows another's session: %s", o.OperationID, got.body)
				}
			}
			tried++
			try("", http.StatusUnauthorized)
			try(adminToken+"x", http.StatusUnauthorized)
			switch {
			case o.OperationID == "followEvents":
				continue
			case id == "followPublished":
				try(stranger, http.StatusNotFound)
				continue
			case slices.Contains(adminsOnly, id) || slices.Contains(forPeople, id) || strings.HasPrefix(path, "/v1/policy") || strings.HasPrefix(path, "/v1/audit") || id == "getLatency" || id == "markSeen":
				try(stranger, http.StatusForbidden)
			case slices.Contains(forAnyone, id):
				try(stranger, http.StatusOK)
			default:
				try(stranger, http.StatusNotFound)
			}
			if id == "getInfo" || id == "getToolDefinitions" || slices.Contains(forPeople, id) || method == "GET" && strings.HasPrefix(path, "/v1/published") {
				try(commenter, http.StatusOK)
			} else {
				try(commenter, http.StatusForbidden)
			}
			if method != "GET" && !slices.Contains(forViewersToo, id) || slices.Contains(adminsOnly, id) || slices.Contains(runsThings, id) {
				try(viewer, http.StatusForbidden)
			} else {
				try(viewer, http.StatusOK)
			}
		}
	}
	if tried < 35 {
		t.Errorf("the document has %d routes", tried)
	}
	r.isProblem(r.request("GET", "/metrics", "", "Authorization", "Bearer "+stranger), http.StatusForbidden, "viewer or admin")
	owner.refused(failure(owner.Allow(r.ctx, approval, api.Grant{})), api.Forbidden, "admin")
	equal(t, must(owner.Approval(r.ctx, approval)).State, supervisor.Pending)
	equal(t, r.request("GET", healthPath, "", "Authorization", "").status, http.StatusOK)
}

func TestAnAgentHasOnlyTheFoldersThatWereListed(t *testing.T) {
	site := newSite(t, "")
	private, writable := filepath.Dir(site.project)+"/private", filepath.Dir(site.project)+"/writable"
	write(t, private+"/key", "secret")
	write(t, writable+"/b.txt", "one\n")
	for _, name := range []string{".git/HEAD", ".git/objects/x", ".git/refs/x", ".git/hooks/x", ".husky/x"} {
		write(t, writable+"/repository/"+name, "")
	}
	write(t, writable+"/repository/.git/config", "[core]\nhooksPath = .husky\n")
	check(t, os.Symlink(private, site.project+"/link"))
	check(t, os.Symlink(site.project, writable+"/link"))
	site.serving.Shares = append(site.serving.Shares, api.Share{Path: writable, Writable: true})
	r := site.start()
	agent := r.asAgent("agent")
	open := func(d spec.Session) (string, error) {
		session, err := agent.NewSession(r.ctx, api.NewSession{Session: d})
		return session.ID, err
	}
	for _, path := range []string{private, private + "/none", site.project + "/link", site.project + "/../private", "/"} {
		r.refused(failure(open(spec.Session{Workspace: path})), api.Forbidden, "--share")
		r.refused(failure(open(spec.Session{Mounts: []spec.Mount{{Host: path, Guest: "/m"}}})), api.Forbidden, "--share")
	}
	r.refused(failure(open(spec.Session{Workspace: "project"})), api.Invalid, "not absolute")
	r.refused(failure(open(spec.Session{Mounts: []spec.Mount{{Host: site.project, Guest: "/proc/sys"}}})), api.Invalid, "name another place")
	for _, path := range []string{site.project, writable + "/link", writable + "/repository/.git/hooks", writable + "/repository/.husky"} {
		if err := failure(open(spec.Session{Workspace: path, Mode: spec.WriteThrough})); inFleet() {
			r.refused(err, api.Invalid, "cannot write through")
		} else {
			r.refused(err, api.Forbidden, "--share-writable")
		}
	}

	s := agent.open()
	agent.prints(s, "echo two > a.txt", "")
	r.refused(failure(agent.Apply(r.ctx, s, api.ApplyRequest{})), api.Forbidden, "--share-writable")
	must(r.Apply(r.ctx, s, api.ApplyRequest{}))

	s = must(open(spec.Session{Workspace: writable, Mounts: []spec.Mount{{Host: site.project, Guest: "/m"}}}))
	agent.prints(s, "cp /m/a.txt b.txt", "")
	r.refused(failure(agent.Apply(r.ctx, s, api.ApplyRequest{Include: []string{".git/hooks"}})), api.Forbidden, "only an admin")
	must(agent.Apply(r.ctx, s, api.ApplyRequest{}))
	equal(t, string(must(os.ReadFile(writable+"/b.txt"))), "two\n")

	// What the next server does not share is no longer the agent's.
	r.stop()
	site.serving.Shares = nil
	r = site.start()
	r.refused(failure(r.Do(r.ctx, s, bash("", "true"), api.CallOptions{})), api.Forbidden, "--share")
	check(t, r.RemoveSession(r.ctx, s))
}

func TestAClientCanOnlyNarrowThePolicy(t *testing.T) {
	r := newSite(t, "limits: {memory: 1GiB}\nrules: [{deny: Bash(git push *)}]\negress: {allow: [a.test], hosts: {a.test: 127.0.0.1, b.test: 127.0.0.1}}").start()
	agent := r.asAgent("agent")
	for says, d := range map[string]spec.Session{
		"memory_bytes":   {Limits: spec.Limits{MemoryBytes: new(int64(2 << 30))}},
		"b.test":         {Allow: []string{"b.test"}},
		"no policy file": {PolicyFile: r.policyFile},
		"cordon serve":   {Machine: spec.Machine{Emulate: true}},
		"hooks":          {Policy: "version: 1\nhooks: [{command: [/bin/true]}]"},
		"secrets":        {Policy: "version: 1\nsecrets: {K: {from_env: HOME, hosts: [a.test]}}"},
		"egress.hosts":   {Policy: "version: 1\negress: {hosts: {a.test: 127.0.0.2}}"},
		"have an image":  {Policy: "version: 1\nrules: [{allow: Bash(ls), image: registry.test/x}]"},
	} {
		r.refused(failure(r.NewSession(r.ctx, api.NewSession{Session: d})), api.Forbidden, says)
	}
	r.refused(failure(agent.NewSession(r.ctx, api.NewSession{Session: spec.Session{Image: "registry.test/x"}})), api.Forbidden, `"images"`)
	r.refused(failure(agent.NewSession(r.ctx, api.NewSession{Session: spec.Session{Policy: "version: 1\ncolour: red"}})), api.Invalid, "colour")
	r.refused(failure(agent.NewSession(r.ctx, api.NewSession{Terms: api.Terms{LifetimeMS: 1 << 35}})), api.Forbidden, "lifetime_ms")

	s := must(agent.NewSession(r.ctx, api.NewSession{Session: spec.Session{
		Limits: spec.Limits{OutputBytes: new(500)},
		Policy: "version: 1\nrules: [{allow: Bash(git push *)}, {deny: Bash(rm *)}, {allow: 'Bash(bash *)', egress: [b.test]}]\negress: {mode: report, allow: [b.test]}",
	}})).ID
	equal(t, agent.do(s, bash("", "git push origin")).Status, supervisor.Denied)
	equal(t, agent.do(s, bash("", "rm x")).Status, supervisor.Denied)
	equal(t, agent.do(s, bash("", "seq 1000")).Stdout.Truncated, true)
	equal(t, len(agent.do(s, bash("", "bash -c 'cat </dev/tcp/b.test/80'")).Blocked), 1)
}

func TestAgentsShareNoCacheAndNoArtifact(t *testing.T) {
	r := newSite(t, "").start()
	one, other := r.asAgent("one"), r.asAgent("other")
	cached := api.NewSession{Session: spec.Session{Cache: "dev"}, Terms: api.Terms{Name: "s"}}
	must(one.NewSession(r.ctx, cached))
	artifact := one.do("s", bash("", "mkdir -p out ~/.cache; echo mine | tee ~/.cache/f > out/f")).Artifacts[0]
	must(other.NewSession(r.ctx, cached))
	other.prints("s", "test ! -e ~/.cache/f", "")
	r.refused(other.Artifact(r.ctx, "s", artifact.ID, io.Discard), api.NotFound, "no artifact")
	r.refused(failure(r.Session(r.ctx, "s")), api.Conflict, "2 owners")
	r.refused(failure(one.NewSession(r.ctx, cached)), api.Conflict, "named s already")
	check(t, one.RemoveSession(r.ctx, "s"))
	must(one.NewSession(r.ctx, cached))
	one.prints("s", "cat ~/.cache/f", "mine\n")
}

func TestRevokingATokenEndsItsRequests(t *testing.T) {
	r := newSite(t, "").start()
	agent := r.asAgent("agent")
	s := agent.open()
	endless := agent.begin(r.ctx, s, bash("1", "echo started; sleep 1000"))
	check(t, r.RemoveToken(r.ctx, "agent"))
	contains(t, (<-endless).Content, "revoked")
	r.refused(failure(agent.Sessions(r.ctx)), api.Unauthorized, "revoked")

	brief := must(r.NewToken(r.ctx, api.NewToken{Name: "brief", Role: api.Admin, LifetimeMS: 1}))
	r.eventually("it has expired", func() bool {
		return strings.Contains(r.request("GET", "/v1/info", "", "Authorization", "Bearer "+brief.Secret).body, "expired")
	})
	r.refused(failure(r.NewToken(r.ctx, api.NewToken{Name: "admin", Role: api.Agent})), api.Conflict, "server's own")
	equal(t, must(r.Tokens(r.ctx))[0].Secret, "")
	for _, file := range append(r.inHomes("server/server.db*"), r.inHomes("server/run/*.db")...) {
		equal(t, strings.Contains(string(must(os.ReadFile(file))), brief.Secret), false)
	}
}

func TestAnAdminReplacesThePolicy(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	_, version, err := r.Policy(r.ctx)
	check(t, err)
	r.refused(r.SetPolicy(r.ctx, []byte("version: 1\ndefault: maybe\n"), version), api.Invalid, "maybe")
	r.prints(s, "true", "")
	const text = "version: 1 # a comment\r\ndefault: deny\r\n"
	check(t, r.SetPolicy(r.ctx, []byte(text), version))
	equal(t, r.do(s, bash("", "true")).Status, supervisor.Denied)
	equal(t, r.refused(r.SetPolicy(r.ctx, []byte("version: 1\n"), version), api.Conflict, "has changed").Status, http.StatusPreconditionFailed)
	equal(t, r.policyText(), text)
}
