package console

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

func message(text string, attachments ...string) supervisor.Call {
	return supervisor.Call{Name: "SendUserMessage", Input: must(json.Marshal(map[string]any{"message": text, "attachments": attachments}))}
}

func TestAReportIsReadInEachViewAndDownloaded(t *testing.T) {
	var mended atomic.Bool
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n < 100_000 && !mended.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"file_uuid": "accepted"}`)
	}))
	t.Cleanup(endpoint.Close)
	s := newSite(t, "default_view: chat\ndelivery: {endpoint: "+endpoint.URL+", token_env: UPLOAD}\n", "UPLOAD=upload-token")
	id := s.open("weekly-report")
	s.say(id, api.UserEntry, "Send me this week's report, with the data behind it.")
	s.say(id, api.TextEntry, "I will build it first.")
	s.run(id, `mkdir out; yes %PDF- | head -c 184320 >out/report.pdf; yes '"a,""b""",2' | head -c 9216 >out/raw.csv; ls out`)
	s.do(id, message("The report is **ready**.", "out/report.pdf", "out/raw.csv"))
	s.do(id, message("`raw.csv` could not be uploaded, so it is only on this machine."))
	first := func() api.Entry {
		return must(s.Transcript(s.ctx, id, api.TranscriptQuery{View: api.BriefView})).Entries[0]
	}
	equal(t, len(first().Seen), 0)

	tab := s.browse("#/sessions/weekly-report")
	tab.sees(".message strong", "ready")
	tab.sees(".file", "Not uploaded")
	equal(t, tab.count(".entry")+tab.count(".message")+tab.count(".file"), "222")
	tab.sees(".view-bar", "4 entries hidden")
	tab.sees(".message footer", "Seen by admin")
	tab.shoot("brief")
	tab.fitsPhone()

	tab.click(".segmented button", "Ordinary")
	tab.sees(".text-entry", "I will build it first.")
	tab.sees(".call", "SendUserMessage")
	equal(t, tab.count(".entry")+tab.count(".message"), "50")
	tab.press("3")
	tab.sees(".notice-entry", "Brief mode was turned on by the setting")
	tab.click(".call summary", "mkdir out")
	tab.sees(".call .output", "report.pdf")
	equal(t, tab.count(".entry")+tab.count(".message"), "62")
	tab.shoot("transcript")
	tab.fitsPhone()
	tab.press("1")
	tab.lacks(".call", "")

	saved := tab.downloads()
	tab.click(".file button", "Download report.pdf")
	s.eventually("the file is saved", func() bool {
		got, _ := os.ReadFile(saved + "/report.pdf")
		return string(got) == strings.Repeat("%PDF-\n", 184320/6)
	})
	tab.sees(".file:first-child", "Opened by admin")
	tab.click(".file button", "Preview raw.csv")
	tab.sees("dialog td", `a,"b"`)
	tab.press(kb.Escape)
	s.eventually("the message and both files were seen", func() bool { return len(first().Seen) == 3 })

	mended.Store(true)
	tab.click("button", "Upload the failed files again")
	tab.lacks(".file", "Not uploaded")
	equal(t, first().Delivery.Attachments[1].FileUUID, "accepted")

	tab.click(".tabs a", "Files")
	tab.sees(".file", "raw.csv")
	tab.goTo("#/audit")
	s.do(id, supervisor.Call{Name: "Brief", Input: []byte(`{"message": "The disk is nearly full.", "status": "proactive"}`)})
	tab.click(".toasts a", "weekly-report")
	tab.sees(".message:has(.badge)", "The disk is nearly full.")
}

func TestWhatAnAgentSendsRunsNothingAndLoadsNothing(t *testing.T) {
	var reached atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	t.Cleanup(elsewhere.Close)
	s := newSite(t, "")
	hostile := fmt.Sprintf(`<script>top.postMessage("ran", "*"); fetch("%[1]s")</script><img src="%[1]s" onerror="top.postMessage('ran', '*')">`, elsewhere.URL)
	write(t, s.project+"/page.html", fmt.Sprintf(`<h1>A page</h1><link rel=stylesheet href="%[1]s"><meta http-equiv=refresh content="0;%[1]s"><iframe src="%[1]s"></iframe>`, elsewhere.URL)+hostile)
	write(t, s.project+"/<b>.svg", fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" onload="top.postMessage('ran', '*')"><image href="%s"/></svg>`, elsewhere.URL))
	id, tab := s.open("hostile"), s.browse("#/sessions/hostile?view=brief")
	tab.sees(".empty", "No messages yet")
	tab.eval(`addEventListener("message", () => (window.ran = true))`)
	s.do(id, message(hostile+"\n\n[click](javascript:alert(1)) ![pixel]("+elsewhere.URL+") &#x202e;\x1b[2J", "page.html", "<b>.svg"))

	tab.sees(".message .prose", `<script>top.postMessage`)
	tab.sees(".message .prose", "<U+202E><U+001B>[2J")
	equal(t, tab.count(`.prose :is(script, img, [href^="javascript"]), .file b`), "0")
	for i, name := range []string{"page.html", "<b>.svg"} {
		tab.click(".file button", "Preview "+name)
		tab.until(`document.querySelector("dialog iframe")?.contentWindow.length === 1`)
		contains(t, tab.eval(`(() => { try { return document.querySelector("dialog iframe").contentWindow.localStorage } catch (e) { return e.name } })()`), "SecurityError")
		tab.sees(fmt.Sprintf(".file:nth-child(%d)", i+1), "Opened by admin")
		tab.shoot("preview-" + name[len(name)-3:])
		tab.click("dialog button", "Close")
	}
	equal(t, tab.eval("window.ran"), "undefined")
	equal(t, reached.Load(), 0)
}

func TestOddNamesTextsAndInputsAreShownAsTheyAre(t *testing.T) {
	s := newSite(t, "")
	write(t, s.project+"/two\nlines\t.txt", "caf\xe9")
	id := s.open("odd")
	s.do(id, message("", "two\nlines\t.txt"))
	s.do(id, supervisor.Call{Name: "Bash", Input: []byte(`"{\"command\": \"ls\"}"`)})
	tab := s.browse("#/sessions/odd?view=transcript")
	tab.click(".call summary", "Bash")
	tab.sees(".call dd", `{"command": "ls"}`)
	tab.click(".file button", "Preview two<U+000A>lines<U+0009>.txt")
	tab.sees("dialog .code", "café")
}
