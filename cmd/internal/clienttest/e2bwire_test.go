package clienttest

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor/api"
)

// A caller makes the requests that no SDK would.
type caller struct {
	*user
	url     string
	headers http.Header
}

func (u *user) withKey(url, key string) caller {
	return caller{u, url, http.Header{"X-Api-Key": {key}}}
}

// open puts a stream's request in its frame.
func (c caller) open(route, body string) *http.Response {
	c.Helper()
	method, path, _ := strings.Cut(route, " ")
	kind := "application/json"
	if strings.HasSuffix(path, "/Start") {
		kind, body = "application/connect+json", string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))))+body
	}
	request, err := http.NewRequestWithContext(c.ctx, method, c.url+path, strings.NewReader(body))
	c.must(err)
	request.Header = c.headers.Clone()
	if request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", kind)
	}
	response, err := http.DefaultClient.Do(request)
	c.must(err)
	return response
}

// send returns the status and the body.
func (c caller) send(route, body string) (int, string) {
	c.Helper()
	response := c.open(route, body)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	c.must(err)
	return response.StatusCode, string(answer)
}

func (c caller) gets(route, body string, status int, parts ...string) string {
	c.Helper()
	got, answer := c.send(route, body)
	if got != status {
		c.Errorf("%s: got %d %s, want %d", route, got, answer, status)
	}
	c.contains(answer, parts...)
	return answer
}

// enter returns the sandbox that a route answers with, and a caller that has its access token.
func (c caller) enter(route, body string, status int) (id string, inside caller) {
	c.Helper()
	var made struct{ SandboxID, EnvdAccessToken string }
	c.must(json.Unmarshal([]byte(c.gets(route, body, status)), &made))
	return made.SandboxID, caller{c.user, c.url, http.Header{"E2b-Sandbox-Id": {made.SandboxID}, "X-Access-Token": {made.EnvdAccessToken}}}
}

func (c caller) with(header, value string) caller {
	c.headers = c.headers.Clone()
	c.headers.Set(header, value)
	return c
}

const start = "POST /process.Process/Start"

func bash(script string) string {
	return `{"process": {"cmd": "/bin/bash", "args": ["-l", "-c", "` + script + `"]}, "stdin": false}`
}

func TestOneE2BKeyCannotReachAnothersSandbox(t *testing.T) {
	u := newUser(t)
	url := u.serve()
	key := u.key("owner")
	if !regexp.MustCompile(`^e2b_[0-9a-f]{40}$`).MatchString(key) {
		t.Errorf("the key is %q", key)
	}
	owner, other := u.withKey(url, key), u.withKey(url, u.key("other"))
	id, inside := owner.enter("POST /v2/sandboxes", "{}", 201)
	owner.gets("POST /sandboxes/"+id+"/snapshots", `{"name": "mine"}`, 201)
	for _, stranger := range []caller{other, u.withKey(url, adminToken)} {
		for _, route := range []string{"GET ", "DELETE ", "POST /connect", "POST /pause", "POST /fork", "POST /snapshots", "PUT /network", "GET /metrics", "PUT /paused-retention"} {
			stranger.gets(strings.Replace(route, " ", " /sandboxes/"+id, 1), "", 404, `"code":404`)
		}
		stranger.gets("POST /sandboxes/"+id+"/timeout", `{"timeout": 0}`, 404)
		stranger.gets("POST /sandboxes", `{"templateID": "mine"}`, 404)
		stranger.gets("DELETE /templates/mine", "", 404)
		equal(u, stranger.gets("GET /v2/sandboxes", "", 200)+stranger.gets("GET /snapshots", "", 200), "[]\n[]\n")
	}
	_, elsewhere := other.enter("POST /v2/sandboxes", "{}", 201)
	for _, stranger := range []caller{elsewhere.with("E2b-Sandbox-Id", id), other.with("E2b-Sandbox-Id", id)} {
		stranger.gets("GET /files?path=/etc/passwd", "", 401)
		stranger.gets("POST /process.Process/List", "{}", 401, "unauthenticated")
		stranger.gets(start, bash("true"), 200, "unauthenticated")
	}
	u.withKey(url, u.key("viewer", "--role", "viewer")).gets("POST /sandboxes", "{}", 403)
	// An access token is no key.
	u.withKey(url, inside.headers.Get("X-Access-Token")).gets("GET /v2/sandboxes", "", 401)

	inside.gets("GET /health", "", 204)
	u.cordon("token", "rm", "owner")
	inside.gets("GET /health", "", 401)
	_, renewed := u.withKey(url, u.key("owner")).enter("POST /sandboxes/"+id+"/connect", "{}", 200)
	inside.gets("GET /health", "", 401)
	renewed.gets("GET /health", "", 204)
	u.cordon("session", "kill", id)
	renewed.gets("GET /health", "", 502, "killed by admin")
}

func TestBadE2BRequests(t *testing.T) {
	u := newUser(t)
	u.write(".config/cordon/policy.yaml", "version: 1\nrules: [{ask: Bash(touch *)}]\n")
	c := u.withKey(u.serve(), u.key("app"))
	for body, want := range map[string]string{
		`{"timeout": -1}`: "timeout", `[`: "not the JSON", `{"network": {"allowOut": ["a b"]}}`: "allowOut", `{"envVars": {"A=": ""}}`: "has an =",
		`{"memoryMB": 1}`: "memory", `{"pausedRetentionSeconds": 99999999}`: "--keep-expired",
	} {
		c.gets("POST /v2/sandboxes", body, 400, `"code":400`, want)
	}
	c.gets("POST /v2/sandboxes", `{"memoryMB": 999999}`, 403, "can only lower")
	c.gets("POST /v2/sandboxes", `{"gpu": true}`, 501, "the setting gpu")
	for _, query := range []string{"state=lost", "limit=0", "nextToken=x", "order=up", "startedAfter=noon"} {
		c.gets("GET /v2/sandboxes?"+query, "", 400)
	}
	equal(u, c.gets("GET /sandboxes", "", 200), "[]\n")
	c.with("X-Api-Key", "").gets("GET /sandboxes", "", 401, "E2B_API_KEY")

	id, inside := c.enter("POST /sandboxes", "{}", 201)
	c.gets("POST /sandboxes/"+id+"/fork", `{"count": 21}`, 400)
	c.gets("POST /sandboxes/"+id+"/snapshots", `{"name": "base"}`, 409)
	c.gets("GET /sandboxes/"+id+"/logs", "", 501, "does not offer the route")
	inside.with("E2b-Sandbox-Port", "49999").gets("POST /execute", "{}", 501, "code-interpreter")
	inside.with("E2b-Sandbox-Port", "8080").gets("GET /", "", 501, "public ingress")
	inside.gets(start, `{"process": {"cmd": "missing"}}`, 200, "invalid_argument", "command not found")
	inside.gets(start, `{"process": {"cmd": "/bin/bash", "args": ["-i", "-l"]}, "pty": {}}`, 200, "permission_denied", "allow: Terminal")
	inside.gets("POST /filesystem.Filesystem/Remove", "{}", 400, "the path is empty")

	// An upload that is cut off leaves the old file.
	inside.gets("POST /files?path=f", "old", 200)
	inside.with("Content-Encoding", "gzip").gets("POST /files?path=f", "\x1f\x8b\b\x00\x00\x00\x00\x00\x00\x03\xcb", 400, "broken")
	inside.with("Content-Type", "multipart/form-data; boundary=b").gets("POST /files",
		"--b\r\nContent-Disposition: form-data; name=file; filename=f\r\n\r\nhalf", 400, "broken")
	equal(u, inside.gets("GET /files?path=f", "", 200), "old")

	approval := regexp.MustCompile(`ap_\w+`).FindString(inside.gets(start, bash("touch made"), 200, "permission_denied"))
	inside.gets("GET /files?path=made", "", 404)
	u.cordon("approval", "allow", approval)
	inside.gets(start, bash("touch made"), 200, `"exitCode":0`)
}

func TestE2BSandboxesOutlastTheServer(t *testing.T) {
	u := newUser(t)
	var key, kept, brief string
	var inside caller
	t.Run("first", func(t *testing.T) {
		first := *u
		first.T = t // The server stops with this part.
		url := first.serve()
		key = first.key("app")
		c := first.withKey(url, key)
		kept, inside = c.enter("POST /sandboxes", `{"metadata": {"a": "b"}}`, 201)
		inside.gets("POST /files?path=f", "kept", 200)
		c.gets("POST /sandboxes/"+kept+"/pause", "", 204)
		c.gets("GET /sandboxes/"+kept, "", 200, `"pauseMode":"full"`)
		brief, _ = c.enter("POST /sandboxes", `{"timeout": 2}`, 201)
	})
	c := u.withKey(u.serve(), key)
	inside.user, inside.url = u, c.url
	c.gets("GET /sandboxes/"+kept, "", 200, `"pauseMode":"filesystem"`, `{"a":"b"}`)
	inside.gets("GET /health", "", 502)
	c.gets("POST /sandboxes/"+kept+"/connect", "", 201)
	equal(u, inside.gets("GET /files?path=f", "", 200), "kept")
	for len(u.sessions()) > 1 {
		time.Sleep(100 * time.Millisecond)
	}
	c.gets("GET /sandboxes/"+brief, "", 404)
}

// begin starts a command that prints, and returns once it has. It runs on.
func (c caller) begin(script string) {
	c.Helper()
	response := c.open(start, bash(script))
	defer response.Body.Close()
	for seen, piece := "", make([]byte, 1024); !strings.Contains(seen, "stdout"); {
		n, err := response.Body.Read(piece)
		if seen += string(piece[:n]); n == 0 && err != nil {
			c.Fatalf("the command printed nothing: %q, %v", seen, err)
		}
	}
}

func TestNothingStartsInAnE2BSandboxThatIsBeingPaused(t *testing.T) {
	u := newUser(t)
	c := u.withKey(u.serve(), u.key("app"))
	id, inside := c.enter("POST /sandboxes", "{}", 201)
	// It holds up the pause for a second.
	inside.begin("trap : TERM; echo ready; while :; do sleep 1; done")
	var pausing sync.WaitGroup
	pausing.Go(func() { c.gets("POST /sandboxes/"+id+"/pause", `{"memory": false}`, 204) })
	for refused := false; !refused; {
		_, answer := inside.send(start, bash("true"))
		refused = strings.Contains(answer, "is paused")
	}
	pausing.Wait()
	equal(u, u.sessions()[0].State, api.Suspended)
}

func TestAnE2BCommandThatIsApprovedInAPauseStandsStill(t *testing.T) {
	u := newUser(t)
	u.write(".config/cordon/policy.yaml", "version: 1\nrules: [{ask: Bash(sleep *)}]\n")
	c := u.withKey(u.serve("--e2b-approval-wait", "50s"), u.key("app"))
	id, inside := c.enter("POST /sandboxes", "{}", 201)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		inside.gets(start, bash("sleep 0.2; sleep 0.2"), 200, `"exitCode":0`)
	}()
	var approval string
	for approval == "" {
		approval = regexp.MustCompile(`ap_\w+`).FindString(u.cordon("approval", "ls"))
	}
	c.gets("POST /sandboxes/"+id+"/pause", "", 204)
	u.cordon("approval", "allow", approval)
	select {
	case <-ended:
		t.Error("it ran to its end in the pause")
	case <-time.After(1500 * time.Millisecond):
	}
	c.gets("POST /sandboxes/"+id+"/connect", "", 201)
	<-ended
}

func TestAnE2BSandboxResumesByItselfWithinAShortLifetime(t *testing.T) {
	u := newUser(t)
	c := u.withKey(u.serve("--lifetime", "2m"), u.key("app"))
	id, inside := c.enter("POST /sandboxes", `{"timeout": 60, "autoPause": true, "autoResume": {"enabled": true}}`, 201)
	c.gets("POST /sandboxes/"+id+"/pause", "", 204)
	inside.gets("GET /health", "", 204)
}
