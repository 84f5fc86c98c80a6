package console

import (
	"bufio"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/cordon-run/cordon/cmd/internal/model/modeltest"
	"github.com/cordon-run/cordon/supervisor/api"
)

const landingPage = `<body style="font: 18px sans-serif; padding: 40px"><h1>Field Notes</h1><p>A notebook for people who work outdoors.</p>
<button style="font: inherit; padding: 10px 24px">Get</button>
</body>
`

// watch runs cordon watch with an agent's token, and returns once that is under way.
func (s *site) watch(id string, script func(modeltest.Request) modeltest.Reply) {
	cmd := exec.Command(bin+"/cordon", "watch", id, "--unattended", "--coalesce", "1ms", "--model", "scripted", "--model-api", "anthropic", "--model-url", modeltest.Start(s, script).URL)
	cmd.Env = []string{"HOME=" + s.home, "CORDON_URL=" + s.url, "CORDON_TOKEN=" + s.token("helper", api.Agent)}
	output := bufio.NewReader(must(cmd.StdoutPipe()))
	check(s, cmd.Start())
	s.Cleanup(func() {
		check(s, cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait() // It tells of the signal.
	})
	contains(s, must(output.ReadString('\n')), "Watching")
}

func TestTheDesignersStory(t *testing.T) {
	s := newSite(t, "")
	admin := s.browse("#/artifacts")
	admin.sees(".empty", "Nothing is published yet")
	admin.eval(`((input, picked) => {
		picked.items.add(new File([` + quote(landingPage) + `], "landing.html"));
		input.files = picked.files;
		input.dispatchEvent(new Event("change"));
	})(document.querySelector("input[type=file]"), new DataTransfer())`)
	admin.sees("h1", "landing.html")
	id := must(s.AllPublished(s.ctx))[0].ID

	compose := make(chan bool)
	s.watch(id, func(r modeltest.Request) modeltest.Reply {
		switch r.Stage() {
		case "triage":
			return modeltest.Reply{Text: `{"decision": "act"}`}
		case "patch":
			select {
			case <-compose:
			case <-r.Context().Done():
			}
			return modeltest.Patch("Get", "Download", false)
		}
		return modeltest.Editor(r)
	})

	tab := s.browseAs(s.token("designer", api.Commenter), "")
	tab.click(".session-table a", "landing.html")
	tab.sees("iframe.preview-frame", "")
	tab.lacks(".side nav a", "Sessions")
	tab.lacks("button", "Remove")
	tab.fill(".composer textarea", "make the main button say Download")
	tab.click(".composer button", "hand to the agent")
	tab.sees(".comment.agent", "On it")
	tab.sees(".comment .badge", "The agent is on it")
	tab.sees("select", "Version 1 (newest)")

	// What is being typed outlasts the answer.
	const hostile = "<img src=x onerror=alert(1)> **Thanks**\u202e"
	tab.fill(".thread textarea", hostile)
	close(compose)
	tab.sees(".comment.agent", "It now says Download.")
	tab.sees("select", "Version 2 (newest)")
	tab.shoot("artifact")
	tab.fitsPhone()
	tab.click(".thread .composer button", "Reply")
	tab.sees(".comment", "<img src=x onerror=alert(1)> **Thanks**<U+202E>")
	tab.click(".comment button", "Changes in version 2")
	tab.sees(".patch ins", ">Download</button>")
	tab.click(".comment button", "Trace")
	tab.sees(".trace li", "scripted: 200 tokens in, 20 out")
	tab.sees(".trace li:last-child", "Replied")
	tab.lacks(".trace", "ANALYSIS BRIEF")
	tab.shoot("trace")
	tab.press(kb.Escape)

	tab.click(".thread button", "Resolve")
	admin.sees(".thread", "Resolved by designer")
	admin.click("button", "Agents may edit")
	tab.sees("h1", "read-only for agents")
	tab.fill(".composer textarea", strings.Repeat("é", 9000))
	tab.click(".composer button", "Comment")
	tab.sees(".toasts", "may have 16,384")
	equal(t, tab.eval(`document.querySelector("textarea").value.length`), "9000")

	viewer := s.browseAs(s.token("vic", api.Viewer), "#/artifacts/"+id)
	viewer.click(".discussion button", "All")
	viewer.sees(".thread", "On it")
	viewer.lacks(".composer", "")
	admin.click("button", "Remove")
	admin.click("dialog button", "Remove")
	viewer.sees(".empty", "There is no such artifact")
}
