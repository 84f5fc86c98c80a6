package console

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/cordon-run/cordon/sandbox/sandboxtest"
)

var closeBrowser = func() {}

// chromium is shared by all tests, and reaches nothing but 127.0.0.1.
var chromium = sync.OnceValues(func() (context.Context, error) {
	home := must(os.MkdirTemp("", "chromium"))
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.UserDataDir(home+"/profile"), chromedp.Env("HOME="+home, "TMPDIR="+home), chromedp.StartTimeout(patience),
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, _ = chromedp.NewContext(ctx)
	closeBrowser = func() {
		_ = chromedp.Cancel(ctx) // Otherwise it is killed.
		cancel()
		_ = os.RemoveAll(home)
	}
	return ctx, chromedp.Do(ctx)
})

// A tab is a browser's window. Its methods wait for what they need. An uncaught
// exception, or anything that the page's security policy had to refuse, fails the test.
type tab struct {
	*site
	window context.Context
}

// browse opens the console at a place such as "#/approvals", signed in as the admin.
func (s *site) browse(place string) *tab { return s.browseAs(adminToken, place) }

func (s *site) browseAs(token, place string) *tab {
	s.Helper()
	t := s.newTab()
	t.visit(s.url + basePath + "logo.svg")
	t.eval(fmt.Sprintf(`localStorage.setItem("cordon.sign-in", %s)`, quote(s.keyFor(token))))
	t.visit(s.url + basePath + place)
	t.sees(".side", "Artifacts")
	return t
}

// keyFor signs in without a browser.
func (s *site) keyFor(token string) string {
	s.Helper()
	var in signedIn
	got := s.request("POST", basePath+"sign-in", `{"token": `+quote(token)+`}`)
	if json.Unmarshal([]byte(got.body), &in) != nil || in.Key == "" {
		s.Fatalf("signing in gave %+v", got)
	}
	return in.Key
}

// newTab opens a blank one, with storage of its own.
func (s *site) newTab() *tab {
	s.Helper()
	if _, err := exec.LookPath("chromium"); err != nil {
		sandboxtest.Skip(s.TB, "chromium is missing; scripts/need.sh chromium installs it")
	}
	shared, err := chromium()
	check(s, err)
	return s.openTab(shared, chromedp.WithNewBrowserContext())
}

func (s *site) openTab(parent context.Context, options ...chromedp.ContextOption) *tab {
	var mu sync.Mutex
	var faults []string
	window, cancel := chromedp.NewContext(parent, append(options, chromedp.WithNewWindow(true), chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, string(must(json.Marshal(e.ExceptionDetails))))
		case *cdplog.EventEntryAdded:
			if e.Entry.Source == "security" && e.Entry.Level == "error" && !strings.Contains(e.Entry.URL, "srcdoc") {
				faults = append(faults, e.Entry.Text)
			}
		}
	}))...)
	s.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			s.Error("the page reported:", fault)
		}
	})
	check(s, chromedp.Do(window))
	must(chromedp.Call(window, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	return &tab{s, window}
}

func (t *tab) act(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.window, patience)
	defer cancel()
	check(t, chromedp.Do(ctx, steps...))
}

// visit loads a whole address.
func (t *tab) visit(url string) { t.Helper(); t.act(chromedp.Navigate(url)) }

// goTo moves to a place in the console.
func (t *tab) goTo(place string) {
	t.Helper()
	t.eval(`new Promise((done) => { if (location.hash === ` + quote(place) + `) done(); addEventListener("hashchange", () => done()); location.hash = ` + quote(place) + ` })`)
}

func (t *tab) try(script string) (string, error) {
	ctx, cancel := context.WithTimeout(t.window, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string]("(async () => String(await ("+script+")))()", chromedp.EvalAwaitPromise))
}

// eval returns an expression's value, awaited, as a string.
func (t *tab) eval(script string) string {
	t.Helper()
	value, err := t.try(script)
	check(t, err)
	return value
}

// until waits for an expression to be true, across reloads.
func (t *tab) until(script string) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(25 * time.Millisecond) {
		value, err := t.try("!!(" + script + ")")
		if value == "true" {
			return
		}
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting for %s (%v). The page says:\n%s", script, err, t.eval("document.body.innerText"))
		}
	}
}

// finding is an expression for the first visible element that has the text in it or in its label.
func finding(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && ((e.innerText ?? e.textContent) + (e.ariaLabel ?? "")).includes(%s))`,
		quote(selector), quote(text))
}

func (t *tab) sees(selector, text string) { t.Helper(); t.until(finding(selector, text)) }

// lacks waits until there is no such element, so first wait for what shows that the page has loaded.
func (t *tab) lacks(selector, text string) { t.Helper(); t.until("!" + finding(selector, text)) }

// click waits until the element is enabled and nothing covers it.
func (t *tab) click(selector, text string) {
	t.Helper()
	t.until(`((e) => {
		if (!e || e.disabled || e.ariaBusy) return false;
		e.scrollIntoView({block: "center"});
		const box = e.getClientRects()[0];
		if (!e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return false;
		e.focus();
		e.click();
		return true;
	})(` + finding(selector, text) + `)`)
}

// fill replaces a field's text, and leaves the focus there.
func (t *tab) fill(selector, text string) {
	t.Helper()
	t.until(`((e) => e && (e.focus(), e.select(), document.activeElement === e))(` + finding(selector, "") + `)`)
	must(chromedp.Call(t.window, input.InsertText, input.InsertTextParams{Text: text}))
}

// press sends keys, such as "gs" or kb.Enter.
func (t *tab) press(keys string) { t.Helper(); t.act(chromedp.KeyEvent(keys)) }

// downloads has the browser save files, and returns their folder.
func (t *tab) downloads() string {
	dir := t.TempDir()
	must(chromedp.CallBrowser(t.window, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: "allow", DownloadPath: dir, BrowserContextID: chromedp.FromContext(t.window).BrowserContextID,
	}))
	return dir
}

// shoot saves screenshots in $CORDON_TEST_SHOTS, if that is set: light, dark, and at a phone's width.
func (t *tab) shoot(name string) {
	t.Helper()
	dir := os.Getenv("CORDON_TEST_SHOTS")
	if dir == "" {
		return
	}
	for _, look := range []struct {
		name, theme   string
		width, height int64
	}{{"phone", "light", 390, 844}, {"dark", "dark", 1280, 860}, {"light", "light", 1280, 860}} {
		t.act(chromedp.EmulateViewport(look.width, look.height))
		t.eval(`new Promise((done) => { document.documentElement.dataset.theme = "` + look.theme + `"; setTimeout(done, 300) })`)
		write(t, filepath.Join(dir, name+"-"+look.name+".png"), string(must(chromedp.Run(t.window, chromedp.CaptureScreenshot()))))
	}
}

// fitsPhone checks that nothing makes the page wider than a phone's screen.
func (t *tab) fitsPhone() {
	t.Helper()
	t.act(chromedp.EmulateViewport(360, 740))
	t.until("innerWidth === 360 && document.documentElement.scrollWidth <= document.documentElement.clientWidth")
	t.act(chromedp.EmulateViewport(1280, 860))
}

// quote writes a JavaScript string.
func quote(text string) string { return string(must(json.Marshal(text))) }
