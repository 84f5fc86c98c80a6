package httpapi

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

func message(input string) supervisor.Call {
	return supervisor.Call{Name: "SendUserMessage", Input: []byte(input)}
}

// view gives a page's kinds, with a * for each that was shown, and the count of what it hides.
func (r *running) view(session string, p api.TranscriptQuery) string {
	t := must(r.Transcript(r.ctx, session, p))
	var kinds []string
	for _, e := range t.Entries {
		kinds = append(kinds, string(e.Kind)+map[bool]string{true: "*"}[e.Shown])
	}
	return fmt.Sprint(kinds, t.Hidden)
}

func TestAReportGoesFromOneServerToAnother(t *testing.T) {
	site := newSite(t, "")
	far := *site
	far.home += "-far"
	remote := far.start()
	check(t, os.Setenv("CORDON_TEST_FAR", must(remote.NewToken(site.ctx, api.NewToken{Name: "near", Role: api.Agent})).Secret))
	var mended atomic.Bool
	relay := httputil.NewSingleHostReverseProxy(must(url.Parse(remote.url)))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.ContentLength < 100_000 && !mended.Load() {
			_, _ = io.Copy(io.Discard, req.Body)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		relay.ServeHTTP(w, req)
	}))
	defer front.Close()
	write(t, site.policyFile, "version: 1\ndefault_view: chat\ndelivery: {endpoint: "+front.URL+", token_env: CORDON_TEST_FAR}")
	admin := site.start()
	r := admin.asAgent("agent")
	s := r.open()

	must(r.AddText(r.ctx, s, api.NewEntry{Text: "I will write the report."}))
	r.prints(s, "mkdir out; yes %PDF- | head -c 184320 >out/report.pdf; yes 1,2 | head -c 9216 >out/raw.csv", "")
	first := r.do(s, message(`{"message": "Here it is.", "status": "normal", "attachments": ["out/report.pdf", "out/raw.csv"]}`))
	report, raw := first.Delivery.Attachments[0], first.Delivery.Attachments[1]
	if first.IsError || report.FileUUID == "" || report.Size != 184320 || raw.FileUUID != "" || raw.Reason != "http_5xx" || raw.Size != 9216 {
		t.Fatalf("got %+v: %s", first.Delivery, first.Content)
	}
	equal(t, r.do(s, message(`{"message": "raw.csv is only on this machine.", "status": "normal"}`)).Content, "Message delivered.")
	equal(t, must(r.EndTurn(r.ctx, s, supervisor.TurnEnd{})).Text, "")
	equal(t, r.view(s, api.TranscriptQuery{View: api.BriefView}), "[message* message*] 3")
	equal(t, r.view(s, api.TranscriptQuery{View: api.OrdinaryView}), "[text call message* message*] 1")
	equal(t, r.view(s, api.TranscriptQuery{}), "[notice text call message* message*] 0")

	var copied strings.Builder
	check(t, remote.ReceivedContent(r.ctx, report.FileUUID, &copied))
	equal(t, copied.String(), strings.Repeat("%PDF-\n", 184320/6))
	stranger := remote.asAgent("stranger")
	r.refused(stranger.ReceivedContent(r.ctx, report.FileUUID, &copied), api.NotFound, "no file")
	equal(t, len(must(stranger.Received(r.ctx))), 0)

	// Neither a rollback nor a restart undoes a delivery.
	check(t, r.Rollback(r.ctx, s, "start"))
	admin.stop()
	admin = site.start()
	mended.Store(true)
	r.refused(failure(admin.Resend(r.ctx, s, 5)), api.Conflict, "no stored file")
	must(admin.Resend(r.ctx, s, 4))
	received := must(remote.Received(r.ctx))
	check(t, cmp.Or(admin.MarkSeen(r.ctx, s, 4, api.SeenRequest{Attachment: 2}), admin.MarkSeen(r.ctx, s, 4, api.SeenRequest{Attachment: 2})))
	e := must(admin.Transcript(r.ctx, s, api.TranscriptQuery{View: api.BriefView})).Entries[0]
	if len(received) != 2 || received[1].MediaType != "text/csv" || received[1].From != "near" || e.Delivery.Attachments[1].FileUUID != received[1].FileUUID ||
		e.Delivery.Attachments[1].Reason != "" || !e.Keep || len(e.Seen) != 1 || e.Seen[0].By != "admin" {
		t.Errorf("%+v came of %+v", received, e)
	}
	r.refused(admin.asAgent("other").MarkSeen(r.ctx, s, 4, api.SeenRequest{}), api.Forbidden, "viewer or admin")
	r.refused(admin.MarkSeen(r.ctx, s, 2, api.SeenRequest{}), api.NotFound, "no message")
	// A fleet's worker has outlasted the first front, and so counts both.
	contains(t, admin.metrics(), `cordon_attachments_total{lane="setting",outcome="uploaded"} `+map[bool]string{false: "1", true: "2"}[inFleet()])
}

func TestWhatAServerDoesNotReceive(t *testing.T) {
	r := newSite(t, "").start()
	post := func(body string, header ...string) response {
		return r.request("POST", "/api/oauth/file_upload", body, append(header, "Content-Type", "multipart/form-data; boundary=b")...)
	}
	const head, tail = "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"../a\"\r\n\r\n", "\r\n--b--\r\n"
	r.isProblem(post(head+tail, "Authorization", "Bearer no"), 401, "token")
	r.isProblem(post(head+tail, "Authorization", "Bearer "+must(r.NewToken(r.ctx, api.NewToken{Name: "v", Role: api.Viewer})).Secret), 403, "role")
	r.isProblem(post("nonsense"), 400, `no part named`)
	r.isProblem(post(head+"half"), 400, "ends within")
	r.isProblem(post(head+strings.Repeat("x", maxReceived+1)+tail), 413, "31457280")
	equal(t, len(must(r.Received(r.ctx))), 0)
	contains(t, post(head+tail).body, `"file_name":"a"`)
}

func TestAClientOnlyChoosesAmongTrustedEndpoints(t *testing.T) {
	r := newSite(t, "").start()
	const own = "http://127.0.0.1:1"
	r.refused(failure(r.NewSession(r.ctx, api.NewSession{Session: spec.Session{Policy: "version: 1\ndelivery: {endpoint: " + own + ", token_env: HOME}"}})), api.Forbidden, "token_env")
	r.refused(failure(r.NewSession(r.ctx, api.NewSession{Session: spec.Session{UploadEndpoint: "http://files.test"}})), api.Invalid, "in the clear")
	s := must(r.NewSession(r.ctx, api.NewSession{Session: spec.Session{
		Workspace: r.project, UploadEndpoint: own, UploadSource: "flag", Policy: "version: 1\ndelivery: {trusted_endpoints: [" + own + "]}",
	}})).ID
	d := r.do(s, message(`{"message": "m", "attachments": ["a.txt"]}`)).Delivery
	equal(t, d.Lane+" "+d.Attachments[0].Reason, "client not_first_party")
	equal(t, r.request("GET", "/v1/sessions/"+s+"/artifacts/"+d.Attachments[0].Artifact, "").status, 200)
}

func TestBriefModeOutlastsASuspension(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	r.refused(failure(r.asAgent("agent").SetBrief(r.ctx, s, api.BriefSwitch{On: true, Source: "console"})), api.Forbidden, "a person's")
	equal(t, must(r.SetBrief(r.ctx, s, api.BriefSwitch{On: true, Source: "console"})).Reminder, supervisor.BriefInstructions)
	equal(t, must(r.Suspend(r.ctx, s)).Brief, true)
	equal(t, must(r.Brief(r.ctx, s)).Source, "console")
	for range 2 {
		must(r.AddText(r.ctx, s, api.NewEntry{Kind: api.UserEntry, Text: "Well?"}))
		contains(t, must(r.EndTurn(r.ctx, s, supervisor.TurnEnd{})).Text, "SendUserMessage")
	}
	equal(t, must(r.EndTurn(r.ctx, s, supervisor.TurnEnd{})).Text, "")

	r.editPolicy("version: 1\nbrief: {allow: false}")
	equal(t, must(r.Brief(r.ctx, s)).On || must(r.Session(r.ctx, s)).Brief, false)
	r.refused(failure(r.SetBrief(r.ctx, s, api.BriefSwitch{On: true})), api.Forbidden, "brief.allow")
	equal(t, r.view(s, api.TranscriptQuery{}), "[notice user notice user notice notice] 0")
}

func TestATranscriptIsPaged(t *testing.T) {
	r := newSite(t, "rules: [{ask: Bash(touch *)}]").start()
	s := r.open()
	r.do(s, bash("asked", "touch "+strings.Repeat("a", 100<<10)))
	for range 6 {
		must(r.AddText(r.ctx, s, api.NewEntry{Text: strings.Repeat("x", 1000<<10)}))
	}
	for want, p := range map[string]api.TranscriptQuery{
		"3-7 true false": {}, "6-7 true false": {Limit: 2}, "4-5 true true": {Before: 6, Limit: 2}, "1-2 false true": {Before: 3},
		"1-6 false true": {After: new(int64(0))}, "7-7 true false": {After: new(int64(6))},
	} {
		page := must(r.Transcript(r.ctx, s, p))
		equal(t, fmt.Sprintf("%d-%d %t %t", page.Entries[0].Seq, page.Entries[len(page.Entries)-1].Seq, page.Earlier, page.Later), want)
	}
	call := must(r.Transcript(r.ctx, s, api.TranscriptQuery{Before: 2})).Entries[0].Call
	equal(t, call.ID+" "+string(call.State), "asked postponed")
	contains(t, string(call.Input), "touch aaa", "more bytes are not shown")
	equal(t, r.view(s, api.TranscriptQuery{View: api.BriefView}), "[] 7")
}

func TestARunningCallCanBeWatched(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	ctx, leave := context.WithCancel(r.ctx)
	r.begin(ctx, s, bash("1", "echo early; until [ -e go ]; do sleep 0.01; done; echo late >&2"))
	leave()
	req := must(http.NewRequestWithContext(r.ctx, http.MethodGet, r.url+"/v1/sessions/"+s+"/calls/1/output", nil))
	req.Header.Set("Authorization", "Bearer "+adminToken)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	stream := bufio.NewReader(resp.Body)
	contains(t, must(stream.ReadString('}')), "event: stdout", "early")
	r.prints(s, "touch go", "")
	contains(t, string(must(io.ReadAll(stream))), "event: stderr", "late", "event: end")
	r.isProblem(r.request("GET", "/v1/sessions/"+s+"/calls/2/output", ""), 404, "no call")
}
