package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/cordon-run/cordon/supervisor/api"
)

func TestTheLinkSignsInOnce(t *testing.T) {
	s := newSite(t, "")
	first := s.newTab()
	first.visit(s.link)
	first.sees(".who", "Admin")
	equal(t, first.eval("location.href"), s.url+basePath+"#/")
	equal(t, strings.Contains(first.eval("JSON.stringify(localStorage)"), adminToken), false)
	key := first.eval(`localStorage.getItem("cordon.sign-in")`)

	second := s.newTab()
	second.visit(s.link)
	second.sees(".notice", "That link was used already")
	second.shoot("sign-in")

	first.click("button", "Sign out")
	first.sees("h1", "Sign in")
	equal(t, s.request("GET", "/v1/info", "", "Authorization", "Bearer "+key).status, http.StatusUnauthorized)
	_, code, _ := strings.Cut(s.link, "#code=")
	for _, secret := range []string{code, key, adminToken} {
		equal(t, strings.Contains(s.stop(), secret), false)
	}
}

func TestASignInEndsWithItsToken(t *testing.T) {
	s := newSite(t, "")
	tab := s.newTab()
	tab.visit(s.url)
	for token, says := range map[string]string{"a guess": "not one of this server's", s.token("bot", api.Agent): "an agent's token"} {
		tab.fill("#token", token)
		tab.press(kb.Enter)
		tab.sees("[role=alert]", says)
	}
	tab.fill("#token", s.token("vera", api.Viewer))
	tab.press(kb.Enter)
	tab.sees(".who", "Viewer")
	check(t, s.RemoveToken(s.ctx, "vera"))
	tab.sees(".sign-in", "has been revoked")
}

// A port that a sandbox forwards is the same site to a browser.
func TestAnotherPortCannotUseTheSignIn(t *testing.T) {
	s := newSite(t, "")
	id := s.open("kept")
	var mu sync.Mutex
	var cookies string
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		cookies += r.Header.Get("Cookie")
		w.Header().Set("Content-Type", "text/html")
	}))
	defer other.Close()
	tab := s.newTab()
	tab.visit(s.link)
	tab.sees(".who", "Admin")
	tab.act(chromedp.Navigate(other.URL))
	equal(t, tab.eval("document.cookie + localStorage.length"), "0")
	tab.eval(`fetch(` + quote(s.url+"/v1/sessions/kept/suspend") + `, {method: "POST", mode: "no-cors", credentials: "include"})`)
	equal(t, must(s.Session(s.ctx, id)).State, api.Open)
	mu.Lock()
	defer mu.Unlock()
	equal(t, cookies, "")
}

func TestAKeyHasItsRoleAndOnlyOnItsOwnPages(t *testing.T) {
	s := newSite(t, "")
	admin, viewer := "Bearer "+s.keyFor(adminToken), "Bearer "+s.keyFor(s.token("vera", api.Viewer))
	for _, c := range []struct {
		method, path string
		header       []string
		want         int
	}{
		{"GET", "/v1/tokens", []string{"Authorization", admin, "Origin", s.url, "Sec-Fetch-Site", "same-origin"}, 200},
		{"GET", "/v1/tokens", []string{"Authorization", admin, "Sec-Fetch-Site", "same-site"}, 403},
		{"POST", "/v1/sessions", []string{"Authorization", admin, "Origin", "http://127.0.0.1:1"}, 403},
		{"POST", "/v1/sessions", []string{"Authorization", admin, "Origin", "null"}, 403},
		{"POST", "/v1/sessions", []string{"Authorization", viewer}, 403},
		{"POST", "/v1/sessions", nil, 401},
		{"POST", basePath + "sign-in", []string{"Sec-Fetch-Site", "cross-site"}, 403},
		{"POST", "/sign-in-link", []string{"Authorization", admin}, 403},
		{"POST", basePath + "markdown", nil, 401},
		{"GET", basePath + "lib", nil, 404},
	} {
		if got := s.request(c.method, c.path, "{}", c.header...); got.status != c.want {
			t.Errorf("%+v gave %d: %s", c, got.status, got.body)
		}
	}
	page := s.request("GET", "/", "")
	contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
	equal(t, page.header.Get("Referrer-Policy"), "no-referrer")
}

func TestPassesEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ps := newPasses("link", "", time.Minute)
		other, oldest, next := ps.issue("other"), ps.issue("token"), ps.issue("token")
		for range maxPasses - 1 {
			ps.issue("token")
		}
		equal(t, ps.find(oldest), nil)
		equal(t, ps.find(next).token, "token")
		equal(t, ps.find(other).token, "other")
		time.Sleep(time.Minute)
		synctest.Wait()
		_, ok := ps.spend(next)
		equal(t, ok, false)
		equal(t, len(ps.byHash)+len(ps.byToken), 0)
	})
}
