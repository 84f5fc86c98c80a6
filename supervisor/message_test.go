package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const uploadToken = "the-upload-token"

// Set here, since the tests run in parallel.
var _ = os.Setenv("CORDON_TEST_UPLOAD", uploadToken)

// uploadServer accepts every file whose name does not begin with "bad".
func uploadServer(t *testing.T, arrive func()) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, part, err := r.FormFile("file")
		if arrive(); err != nil || strings.HasPrefix(part.Filename, "bad") {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"file_uuid": "uuid-%s"}`, part.Filename)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func deliverTo(url, more string) string {
	return "delivery: {endpoint: " + url + ", token_env: CORDON_TEST_UPLOAD" + more + "}\n"
}

func send(t *testing.T, s *Session, attachments string) Result {
	return do(t, s, "SendUserMessage", `{"message": "Done.", "status": "normal", "attachments": [`+attachments+`]}`)
}

// outcomes checks each attachment's reason, or else its id at the endpoint.
func outcomes(t *testing.T, r Result, want string) {
	t.Helper()
	if r.Delivery == nil || r.Delivery.Message != "Done." || r.Delivery.SentAt.IsZero() {
		t.Fatalf("the message was lost: %+v", r)
	}
	var got []string
	for _, a := range r.Delivery.Attachments {
		got = append(got, a.Reason+a.FileUUID)
	}
	if strings.Join(got, " ") != want {
		t.Errorf("the attachments have %q, want %q: %s", got, want, r.Content)
	}
}

func TestAMessageKeepsItsFilesAsTheyWere(t *testing.T) {
	s := open(t, SessionOptions{})
	expect(t, sh(t, s, `mkdir d; cd d; printf '\x89PNG\r\n\x1a\n' >pic.txt; echo one >/tmp/n.csv`), OK, "")
	r := do(t, s, "Brief", `{"message": "Done.", "status": "proactive", "attachments": ["pic.txt", "/tmp/n.csv",
		{"file_uuid": "u", "file_name": "/etc/passwd", "size": 3, "is_image": false}]}`)
	expect(t, r, OK, "Message delivered, with 3 attachments.")
	expect(t, sh(t, s, "echo two >/tmp/n.csv"), OK, "")
	d := r.Delivery
	for i, want := range []Attachment{
		{Path: "d/pic.txt", Size: 8, IsImage: true, MediaType: "image/png", PathValidated: true, Artifact: d.Attachments[0].Artifact},
		{Path: "/tmp/n.csv", Size: 4, MediaType: "text/csv", PathValidated: true, Artifact: d.Attachments[1].Artifact},
		{Path: "/etc/passwd", Size: 3, FileUUID: "u"},
	} {
		if d.Attachments[i] != want {
			t.Errorf("got %+v, want %+v", d.Attachments[i], want)
		}
	}
	f, err := s.sup.OpenArtifact(d.Attachments[1].Artifact)
	must(t, err)
	defer f.Close()
	if kept, _ := io.ReadAll(f); string(kept) != "one\n" || d.Lane != "none" || d.Status != "proactive" || !d.RenderedLocally {
		t.Errorf("kept %q of %+v", kept, d)
	}
}

func TestPathsAreCheckedBeforeAnythingIsSent(t *testing.T) {
	url := uploadServer(t, func() { t.Error("a file was uploaded") })
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/.env", []byte("KEY=1"), 0o644))
	s := open(t, SessionOptions{
		Workspace: dir, PolicyFile: save(t, "", deliverTo(url, "")+"rules: [{deny: Read(.env)}, {ask: Read(out/asked)}]"),
		Show: func(string, Delivery) error { return errors.New("the store is full") },
	})
	expect(t, sh(t, s, "mkdir out; cd out; touch good asked; mkfifo pipe; ln -s ../.env link"), OK, "")
	for attachment, c := range map[string]struct {
		status Status
		says   string
	}{
		`"https://files.test/a"`: {Error, "item 2 is a URL"},
		`"file:///etc/passwd"`:   {Error, "is a URL"},
		`"\\\\host\\share\\a"`:   {Error, "is a network path"},
		`"//host/share"`:         {Error, "is a network path"},
		`"/tmp/../net/host/a"`:   {Error, "is a network path"},
		`{"file_uuid": "u"}`:     {Error, "item 2 is not valid: file_name is required"},
		`7`:                      {Error, "a string"},
		`"../.env"`:              {Denied, "Read(.env)"},
		`"asked"`:                {NeedsApproval, "Read(out/asked)"},
		`"link"`:                 {Failed, "Nothing was sent"},
		`"."`:                    {Failed, "it is a directory"},
		`"pipe"`:                 {Failed, "it is a FIFO"},
		`"out/good"`:             {Failed, "The current folder is /workspace/out. Did you mean good?"},
		`"good"`:                 {Error, "not sent, as it could not be stored: the store is full"},
	} {
		r := send(t, s, `"good", `+attachment)
		if expect(t, r, c.status, c.says); r.Delivery != nil {
			t.Errorf("%s was delivered", attachment)
		}
	}
	expect(t, do(t, s, "SendUserMessage", `{"message": " "}`), Error, "is empty")
	expect(t, do(t, s, "SendUserMessage", `{"message": "a", "status": "urgent"}`), Error, "normal, proactive")
}

func TestUploadsRunTogetherAndFailAlone(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	url := uploadServer(t, func() { both.Done(); both.Wait() })
	s := open(t, SessionOptions{PolicyFile: save(t, "", deliverTo(url, ""))})
	expect(t, sh(t, s, "echo 1 >good; echo 2 >bad; truncate -s 31457281 large; truncate -s 300M huge; (head -c 32760 /dev/zero; echo "+uploadToken+") >leak"), OK, "")
	r := send(t, s, `"good", "bad", "large"`)
	expect(t, r, OK, "visible only on this machine")
	outcomes(t, r, "uuid-good http_5xx too_large")

	lost := send(t, s, `"huge", "leak", "/proc/self/mem"`)
	expect(t, lost, Failed, "do not resend the text")
	outcomes(t, lost, "too_large contains_secret read_failed")
	for _, a := range lost.Delivery.Attachments {
		if a.Artifact != "" {
			t.Errorf("%s was stored", a.Path)
		}
	}

	both.Add(1)
	r.Delivery.Attachments[1].Path = "mended"
	outcomes(t, s.Resend(t.Context(), "again", *r.Delivery), "uuid-good uuid-mended too_large")
	uploads := 0
	for _, entry := range records(t, s, audit.Filter{Kind: audit.KindResult}) {
		if entry.Result.Tool == "SendFile" && entry.Result.Status == "ok" {
			uploads++
		}
	}
	if uploads != 2 {
		t.Errorf("the log has %d uploads", uploads)
	}
}

func TestAMessageOutlivesAStoreThatFails(t *testing.T) {
	s := open(t, SessionOptions{})
	expect(t, sh(t, s, "touch a"), OK, "")
	expect(t, send(t, s, `"a"`), OK, "with 1 attachment.")
	scratch := filepath.Join(s.sup.home.Artifacts(), "tmp")
	must(t, errors.Join(os.RemoveAll(scratch), os.WriteFile(scratch, nil, 0o600)))
	r := send(t, s, `"a"`)
	expect(t, r, Failed, "do not resend the text")
	outcomes(t, r, "not_stored")
	must(t, os.Remove(scratch))
}

func TestThePolicyDecidesOnUploads(t *testing.T) {
	url, other := uploadServer(t, func() {}), uploadServer(t, func() {})
	answers := func(o Outcome) SessionOptions {
		return SessionOptions{Approve: func(context.Context, ApprovalRequest) (Approval, error) { return Approval{Outcome: o}, nil }}
	}
	const asks, denies = "rules: [{ask: SendFile}]", "rules: [{deny: SendFile(*.csv)}]"
	for name, c := range map[string]struct {
		policy     string
		o          SessionOptions
		lane, want string
	}{
		"not listed":     {deliverTo(url, ", essential_traffic_only: true"), SessionOptions{UploadEndpoint: other, UploadSource: "flag"}, "flag", "not_first_party"},
		"no settings":    {"", SessionOptions{UploadEndpoint: other}, "client", "not_first_party"},
		"listed":         {deliverTo(url, ", trusted_endpoints: ["+other+"/]"), SessionOptions{UploadEndpoint: other}, "client", "uuid-a.csv"},
		"by a scope":     {deliverTo(url, ""), SessionOptions{UploadEndpoint: other, Narrow: []policy.Policy{{Delivery: policy.Delivery{Trusted: []string{other}}}}}, "client", "not_first_party"},
		"turned off":     {deliverTo(url, ""), SessionOptions{UploadEndpoint: "disabled"}, "disabled", ""},
		"private":        {deliverTo(url, ", essential_traffic_only: true") + denies, SessionOptions{}, "setting", "essential_traffic"},
		"denied":         {deliverTo(url, "") + denies, SessionOptions{}, "setting", "policy_denied"},
		"by default":     {deliverTo(url, "") + "default: deny\nrules: [{allow: Bash}, {allow: Read}, {allow: SendUserMessage}]", SessionOptions{}, "setting", "policy_denied"},
		"no one to ask":  {deliverTo(url, "") + asks, SessionOptions{}, "setting", "policy_cache_miss"},
		"no answer":      {deliverTo(url, "") + asks, answers(Expired), "setting", "policy_cache_miss"},
		"refused":        {deliverTo(url, "") + asks, answers(Refused), "setting", "policy_denied"},
		"granted":        {deliverTo(url, "") + asks, answers(Granted), "setting", "uuid-a.csv"},
		"no variable":    {"delivery: {endpoint: " + url + "}", SessionOptions{}, "setting", "no_token"},
		"an empty value": {"delivery: {endpoint: " + url + ", token_env: CORDON_TEST_UNSET}", SessionOptions{}, "setting", "no_token"},
	} {
		t.Run(name, func(t *testing.T) {
			c.o.PolicyFile = save(t, "", c.policy)
			s := open(t, c.o)
			expect(t, sh(t, s, "echo 1 >a.csv"), OK, "")
			r := send(t, s, `"a.csv"`)
			expect(t, r, OK, "Message delivered")
			if outcomes(t, r, c.want); r.Delivery.Lane != c.lane {
				t.Errorf("the lane is %s", r.Delivery.Lane)
			}
		})
	}
}

func TestWithoutLocalFallbackAFailedUploadIsAnError(t *testing.T) {
	s := open(t, SessionOptions{PolicyFile: save(t, "", deliverTo(uploadServer(t, func() {}), ", local_fallback: false"))})
	expect(t, sh(t, s, "touch good bad"), OK, "")
	expect(t, send(t, s, `"good"`), OK, "with 1 attachment.")
	r := send(t, s, `"good", "bad"`)
	expect(t, r, Failed, "Message delivered.\nAttachments not delivered, 1 of 2:\n- \"bad\"")
	if outcomes(t, r, "uuid-good http_5xx"); r.Delivery.RenderedLocally {
		t.Error("it was rendered locally")
	}
}

func TestAMessageOutlivesTheCancellingOfItsUploads(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	defer close(ended)
	s := open(t, SessionOptions{PolicyFile: save(t, "", deliverTo(uploadServer(t, func() { cancel(); <-ended }), ""))})
	expect(t, sh(t, s, "touch a"), OK, "")
	outcomes(t, s.Do(ctx, Call{Name: "SendUserMessage", Input: []byte(`{"message": "Done.", "attachments": ["a"]}`)}), "aborted")
}
