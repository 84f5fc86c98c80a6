package httpapi

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// raw sends text as it is, and leaves the connection open.
func (r *running) raw(text string) response {
	r.Helper()
	conn := must(net.Dial("tcp", strings.TrimPrefix(r.url, "http://")))
	defer conn.Close()
	check(r.T, conn.SetDeadline(time.Now().Add(patience)))
	go io.WriteString(conn, text) //nolint:errcheck // The server may answer before it has read all.
	return readResponse(r.T, conn)
}

func readResponse(t *testing.T, conn net.Conn) response {
	t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer resp.Body.Close()
	return response{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func head(route string) string {
	return route + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + adminToken + "\r\n"
}

func TestBadRequestsAreToldWhy(t *testing.T) {
	r := newSite(t, "").start()
	at := "/v1/sessions/" + r.open()
	for _, c := range []struct {
		method, path, body string
		status             int
		says               string
	}{
		{"POST", "/v1/sessions", `{"workspace": `, 400, "unexpected end"},
		{"POST", "/v1/sessions", `{"worksapce": "/x"}`, 422, "worksapce"},
		{"POST", "/v1/sessions", `{"limits": {"pids": "many"}}`, 422, "limits.pids"},
		{"POST", "/v1/sessions", `{"workspace": "/no/such/folder"}`, 422, "/no/such/folder"},
		{"POST", "/v1/sessions", `{"name": "a b"}`, 422, "name"},
		{"POST", at + "/calls", `{"name": "Bash", "input": {"command": "x"`, 400, "JSON"},
		{"POST", at + "/calls", "", 400, ""},
		{"POST", at + "/calls", `{"id": "` + strings.Repeat("x", 300) + `", "name": "Bash", "input": {"command": "true"}}`, 422, "id"},
		{"POST", at + "/calls?wait=5", `{}`, 422, "wait"},
		{"GET", at + "/files", "", 422, "path"},
		{"GET", at + "/exec", "", 426, "WebSocket"},
		{"GET", "/v1/session", "", 404, "no route"},
		{"GET", "/v1//sessions", "", 404, "no route"},
		{"PUT", "/v1/sessions", "", 405, "GET or POST"},
	} {
		r.isProblem(r.request(c.method, c.path, c.body), c.status, c.says)
	}
	contains(t, r.request("POST", at+"/calls", `{"name": "Bash", "input": {"comand": "x"}}`).body, `"status":"error"`, "comand")
	equal(t, r.request("POST", "/v1/sessions", "\uFEFF"+`{"name": "curl"}`, "Content-Type", "application/x-www-form-urlencoded").status, http.StatusCreated)

	chunk := "100000\r\n" + strings.Repeat(" ", 1<<20) + "\r\n"
	for _, route := range []string{"POST /v1/sessions", "POST " + at + "/calls"} {
		r.isProblem(r.raw(head(route)+"Content-Length: 999999999\r\n\r\n"), 413, "MiB")
		r.isProblem(r.raw(head(route)+"Transfer-Encoding: chunked\r\n\r\n"+strings.Repeat(chunk, 17)), 413, "MiB")
		r.isProblem(r.raw(head(route)+"Transfer-Encoding: chunked\r\n\r\nzz\r\n"), 400, "broken")
	}
	equal(t, r.raw(head("GET /v1/info")+"Filler: "+strings.Repeat("x", 100<<10)+"\r\n\r\n").status, http.StatusRequestHeaderFieldsTooLarge)
}

// Many clients read nothing until they have sent all, and give up if they cannot.
func TestARefusalReachesAClientThatIsStillSending(t *testing.T) {
	r := newSite(t, "rules: [{deny: Edit(locked)}]").start()
	at := "/v1/sessions/" + r.open()
	for _, c := range []struct {
		head   string
		status int
		says   string
	}{
		{head("PUT " + at + "/files?path=locked"), 403, "locked"},
		{head("PUT /v1/sessions/none/files?path=a"), 404, "no session"},
		{head("POST /v1/sessions"), 413, "MiB"},
		{"POST /v1/sessions HTTP/1.1\r\nHost: localhost\r\n", 401, "token"},
	} {
		const size = 32 << 20
		conn := must(net.Dial("tcp", strings.TrimPrefix(r.url, "http://")))
		defer conn.Close()
		check(t, conn.SetDeadline(time.Now().Add(patience)))
		must(fmt.Fprintf(conn, "%sContent-Length: %d\r\n\r\n", c.head, size))
		must(conn.Write(make([]byte, size)))
		r.isProblem(readResponse(t, conn), c.status, c.says)
	}
}

func TestSlowRequestsGet408(t *testing.T) {
	site := newSite(t, "").alone("no flag shortens the wait")
	site.options.Patience = time.Second
	r := site.start()
	at := "/v1/sessions/" + r.open()
	for name, text := range map[string]string{
		"headers": head("GET /v1/info"),
		"session": head("POST /v1/sessions") + "Content-Length: 100\r\n\r\n{",
		"call":    head("POST "+at+"/calls") + "Content-Length: 100\r\n\r\n{",
		"upload":  head("PUT "+at+"/files?path=a.txt") + "Content-Length: 100\r\n\r\nhalf",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own := *r
			own.site = new(*site)
			own.T = t
			own.isProblem(own.raw(text), http.StatusRequestTimeout, "too slowly")
			own.prints(strings.TrimPrefix(at, "/v1/sessions/"), "cat a.txt", "one\n")
		})
	}
}

func TestOtherPagesAreKeptOut(t *testing.T) {
	site := newSite(t, "")
	site.options.Hosts, site.options.Origins = []string{"cordon.test"}, []string{"https://app.test"}
	r := site.start()
	for _, path := range []string{"/v1/info", healthPath} {
		for _, host := range []string{"localhost:1", "[::1]:1", "Cordon.Test"} {
			equal(t, r.request("GET", path, "", "Host", host).status, http.StatusOK)
		}
		for _, host := range []string{"rebound.test", "localhost.rebound.test:80", "127.0.0.1.rebound.test"} {
			r.isProblem(r.request("GET", path, "", "Host", host), http.StatusForbidden, "--host")
		}
		for _, origin := range []string{"https://other.test", "null", "http://127.0.0.1:1", "http://app.test", ""} {
			r.isProblem(r.request("GET", path, "", "Origin", origin), http.StatusForbidden, "--origin")
		}
		equal(t, r.request("GET", path, "", "Origin", r.url).status, http.StatusOK)
		equal(t, r.request("GET", path, "", "Origin", "https://app.test").header.Get("Access-Control-Allow-Origin"), "https://app.test")
	}
	preflight := r.request("OPTIONS", "/v1/sessions", "", "Authorization", "", "Origin", "https://app.test", "Access-Control-Request-Method", "POST")
	equal(t, preflight.status, http.StatusNoContent)
}
