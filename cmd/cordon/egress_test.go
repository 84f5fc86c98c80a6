package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/audit"
)

const hello = "hello from outside"

// blocks checks the hosts that a result names as blocked.
func (u *user) blocks(r supervisor.Result, want ...string) {
	u.Helper()
	var got []string
	for _, b := range r.Blocked {
		if got = append(got, b.Host); b.Port == 0 || !strings.Contains(r.Content, b.Reason) || !strings.Contains(b.Reason, b.Host) {
			u.Errorf("%+v is not told in %q", b, r.Content)
		}
	}
	if !slices.Equal(got, want) {
		u.Errorf("blocked %q, want %q; the content is %q", got, want, r.Content)
	}
}

func TestTheAllowlist(t *testing.T) {
	inEachLinuxTier(t, func(u *user, tier string) {
		n := newInternet(u)
		n.Handle("/package", http.RedirectHandler(n.fill("http://cdn.test:HTTP/hello"), http.StatusFound))
		n.HandleFunc("/forbidden", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
		n.policy(`  allow: ["api.test:HTTP", "reg.test:HTTP", "*.a.test:HTTP"]
  ask: ["ask.test:HTTP"]`)
		r := u.calls(tier,
			n.bash(`! env | grep -i _proxy && getent hosts api.test && curl -sS --noproxy '*' http://api.test:HTTP/hello`),
			n.bash(`node -e 'fetch("http://api.test:HTTP/hello").then(r => r.text()).then(console.log)'`),
			n.bash(`for h in a x.a x.y.a xa; do curl -s http://$h.test:HTTP/hello >/dev/null && echo yes || echo no; done; curl -s telnet://x.a.test:22; true`),
			n.bash(`curl -sSL http://reg.test:HTTP/package`),
			n.bash(`curl -s http://no.test/; true`),
			n.bash(`curl -s -w '%{http_code}' http://api.test:HTTP/forbidden`),
			n.bash(`curl -s http://ask.test:HTTP/hello`),
			n.bash(`curl -sf -H 'Host: no.test' http://api.test:HTTP/hello`))
		u.expect(r[0], supervisor.OK, hello)
		u.expect(r[1], supervisor.OK, hello)
		u.expect(r[2], supervisor.OK, "no\nyes\nyes\nno\n", n.fill(`add "a.test:HTTP"`), "not that name itself", `add "x.a.test:22"`)
		u.blocks(r[2], "a.test", "xa.test", "x.a.test")
		u.expect(r[3], supervisor.Failed)
		u.blocks(r[3], "cdn.test")
		u.expect(r[4], supervisor.OK, `add "no.test"`, "ask the user")
		u.blocks(r[4], "no.test")
		u.expect(r[5], supervisor.OK, "403")
		u.blocks(r[5])
		u.expect(r[6], supervisor.Failed, "approval")
		u.blocks(r[6], "ask.test")
		u.expect(r[7], supervisor.Failed, "no.test")

		for _, host := range []string{"a.test", "xa.test", "cdn.test", "no.test", "ask.test"} {
			if n.requests(host) > 0 || len(u.connections(host)) == 0 {
				u.Errorf("%s was reached, or is not in the audit log", host)
			}
		}
		if !slices.ContainsFunc(u.connections("api.test"), func(r audit.Record) bool { return r.Ref != "" && r.Connection.Received > 0 }) {
			u.Error("the audit log has no call's bytes from api.test")
		}
	}, "curl", "node")
}

func TestAGrantIsForItsCallAlone(t *testing.T) {
	inEachLinuxTier(t, func(u *user, tier string) {
		n := newInternet(u)
		n.policy(`rules: [{allow: "Bash(./fetch.sh)", egress: ["granted.test:HTTP"]}]`)
		// The job tries while the script runs, and the script's child holds a connection past its end.
		u.write(map[string]string{"fetch.sh": n.fill(`#!/bin/bash
touch /tmp/running
until [ -e /tmp/tried ]; do sleep 0.05; done
curl -sS http://granted.test:HTTP/hello
exec 3<>/dev/tcp/granted.test/$(cut -d: -f2 <<<:HTTP)
printf 'GET /hello HTTP/1.1\r\nHost: granted.test\r\n\r\n' >&3
read -r <&3
(cat <&3; touch /tmp/closed) >/dev/null 2>&1 &
`)})
		job := n.fill(`until [ -e /tmp/running ]; do sleep 0.05; done; curl -s http://granted.test:HTTP/job; touch /tmp/tried`)
		r := u.calls(tier,
			`{"name":"Bash","input":{"run_in_background":true,"command":"`+job+`"}}`,
			bash("./fetch.sh"),
			`{"name":"JobOutput","input":{"job":"job-1","wait":60000}}`,
			bash("until [ -e /tmp/closed ]; do sleep 0.05; done"),
			n.bash("curl -s http://granted.test:HTTP/plain"))
		u.expect(r[1], supervisor.OK, hello)
		u.blocks(r[1])
		u.blocks(r[2], "granted.test")
		u.expect(r[3], supervisor.OK)
		u.expect(r[4], supervisor.Failed)
		u.blocks(r[4], "granted.test")
		if n.requests("granted.test") != 2 || n.requests("granted.test /hello") != 2 {
			u.Errorf("the server saw %q", n.seen)
		}
		if calls := u.ok("cordon audit ls --kind call --json"); !strings.Contains(calls, n.fill(`"grants":["granted.test:HTTP"]`)) {
			u.Errorf("the grant is not in %s", calls)
		}
	}, "curl")
}

const goClient = `package main

import ("io"; "log"; "net/http"; "os")

func main() {
	r, _ := http.NewRequest("GET", os.Args[1], nil)
	r.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
	response, err := http.DefaultClient.Do(r)
	if err != nil { log.Fatal(err) }
	io.Copy(os.Stdout, response.Body)
}`

func TestSecretsReachOnlyTheirHosts(t *testing.T) {
	inEachLinuxTier(t, func(u *user, tier string) {
		const secret = "DUMMY-4f9a1c77e2"
		n := newInternet(u)
		n.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintln(w, "you sent", r.Header.Get("Authorization"))
		})
		n.serveRepository()
		n.policy(`  allow: ["git.test:HTTPS", "git.test:HTTP", "plain.test:HTTPS"]
  http: [{host: git.test, deny: ["DELETE /**"]}]
secrets: {TOKEN: {from_file: ` + u.project + `/token, hosts: ["git.test:HTTPS"]}}`)
		u.write(map[string]string{"token": secret + "\r\n", "client.go": goClient})
		u.ok("CGO_ENABLED=0 GOCACHE=" + goCache(u) + " go build -o client client.go")
		const bearer = `-H "Authorization: Bearer $TOKEN"`
		r := u.calls(tier,
			n.bash(`curl -sS `+bearer+` https://git.test:HTTPS/echo`),
			n.bash(`/usr/bin/python3 -c 'import os, urllib.request as u
print(u.urlopen(u.Request("https://git.test:HTTPS/echo", headers={"Authorization": "Bearer " + os.environ["TOKEN"]})).read())'`),
			n.bash(`node -e 'fetch("https://git.test:HTTPS/echo", {headers: {Authorization: "Bearer " + process.env.TOKEN}}).then(r => r.text()).then(console.log)'`),
			n.bash(`./client https://git.test:HTTPS/echo`),
			n.bash(`git -c http.extraHeader="Authorization: Bearer $TOKEN" clone -q https://git.test:HTTPS/git/repo /tmp/clone && cat /tmp/clone/f`),
			n.bash(`curl -sS --cacert upstream.pem `+bearer+` https://plain.test:HTTPS/echo && curl -sS `+bearer+` http://git.test:HTTP/plain`),
			n.bash(`curl -sS -X DELETE https://git.test:HTTPS/deleted`),
			bash(`env; cat token /.cordon/ca*; test -n "$TOKEN"`))
		for _, result := range r[:4] {
			u.expect(result, supervisor.OK, "you sent Bearer ")
		}
		u.expect(r[4], supervisor.OK, "committed")
		u.expect(r[5], supervisor.OK, "you sent Bearer ")
		u.blocks(r[6], "git.test")
		u.expect(r[7], supervisor.OK, "CERTIFICATE")
		if all := fmt.Sprint(r) + u.ok("cordon audit export"); strings.Contains(all, secret) || strings.Contains(all, "PRIVATE KEY") {
			u.Errorf("a secret is in %s", all)
		}
		if n.requests("git.test /echo Bearer "+secret) != 4 || n.requests("git.test /git/repo/info/refs Bearer "+secret) != 1 ||
			n.requests("plain.test /echo Bearer "+secret)+n.requests("git.test /plain Bearer "+secret)+n.requests("git.test /deleted") > 0 {
			u.Errorf("the server saw %q", n.seen)
		}
	}, "curl", "node", "go", "git")
}

func TestAnUpstreamProxy(t *testing.T) {
	inEachLinuxTier(t, func(u *user, tier string) {
		n := newInternet(u)
		var tunnels atomic.Int32
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			upstream, err := net.Dial("tcp", n.fill("127.0.0.1:HTTPS"))
			if err != nil || r.Method != http.MethodConnect {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			defer upstream.Close()
			tunnels.Add(1)
			client, _, _ := http.NewResponseController(w).Hijack()
			defer client.Close()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			go io.Copy(client, upstream) //nolint:errcheck // The test looks at what arrives.
			_, _ = io.Copy(upstream, client)
		}))
		defer proxy.Close()
		n.policy(`  allow: ["api.test:HTTPS"]
secrets: {TOKEN: {from_env: REAL, hosts: ["api.test:HTTPS"]}}`)
		u.env = append(u.env, "HTTPS_PROXY="+proxy.URL, "REAL=DUMMY-7be01d")
		got := u.ok("cordon run " + tier + n.fill(`-c 'curl -sS -H "Authorization: Bearer $TOKEN" https://api.test:HTTPS/hello; env'`))
		if !strings.Contains(got, hello) || strings.Contains(got, "DUMMY-7be01d") || tunnels.Load() == 0 || n.requests("api.test /hello Bearer DUMMY-7be01d") != 1 {
			u.Errorf("%d tunnels; the server saw %q, and the sandbox %s", tunnels.Load(), n.seen, got)
		}
	}, "curl")
}

func TestAServerInsideAndItsForward(t *testing.T) {
	inEachLinuxTier(t, func(u *user, tier string) {
		u.write(map[string]string{"page": "served inside"})
		cmd := u.command("cordon call " + tier + "--forward 0:8000 2>&1")
		in, err := cmd.StdinPipe()
		u.must(err)
		pipe, err := cmd.StdoutPipe()
		u.must(err)
		u.must(cmd.Start())
		fmt.Fprintln(in, `{"name":"Bash","input":{"run_in_background":true,"command":"/usr/bin/python3 -m http.server -b 127.0.0.1 8000"}}`)
		fmt.Fprintln(in, bash("until curl -sf localhost:8000/page; do sleep 0.1; done"))
		var said string
		for out := bufio.NewScanner(pipe); !strings.Contains(said, "served inside") && out.Scan(); {
			said += out.Text()
		}
		address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(said)
		if address == "" {
			u.Fatal(said)
		}
		u.prints("curl -sS "+address+"/page", "served inside")
		u.fails("cordon run --forward "+strings.TrimPrefix(address, "127.0.0.1:")+" -- true", 125, "already in use")
		in.Close()
		u.must(cmd.Wait())
		u.fails("curl -sS "+address+"/page", 7, "")
	}, "curl")
}

func TestTheAllowFlag(t *testing.T) {
	u := newUser(t, "curl")
	u.fails("cordon run -- curl -s http://no.test/ http://no.test:81/ || exit 1", 1, "--allow no.test,no.test:81")
	n := newInternet(u)
	n.policy(`  deny: [no.test]`)
	for _, entry := range []string{"api.test:HTTP", "' API.Test.:HTTP '", "http://api.test:HTTP/", "reg.test,api.test:HTTP"} {
		u.prints(n.fill("cordon run --allow "+entry+" -- curl -s http://api.test:HTTP/hello"), hello+"\n")
	}
	u.fails(n.fill("cordon run --allow no.test:HTTP -- curl -s http://no.test:HTTP/hello || exit 1"), 1, "is denied")
	u.fails("cordon run --allow preset:node -- true", 125, "preset:npm")
	u.fails("cordon run --allow '*' -- true", 125, "--allow")
	u.fails("cordon run --forward 0.0.0.0:80 -- true", 125, "127.0.0.1")

	n.policy(`  mode: report`)
	r, _ := u.result(n.fill("-- curl -s http://api.test:HTTP/hello"))
	u.expect(r, supervisor.OK, hello, n.fill("report mode: api.test:HTTP"))
	u.blocks(r)
}

func TestASavedPolicyHoldsInTheMiddleOfACall(t *testing.T) {
	u := newUser(t, "curl")
	n := newInternet(u)
	n.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	n.policy(`  allow: ["api.test:HTTP"]`)
	cmd := u.command(n.fill(`cordon run -c 'curl -s http://api.test:HTTP/stream; until curl -s http://cdn.test:HTTP/hello; do sleep 0.05; done'`))
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	u.must(cmd.Start())
	u.eventually("the stream is open", func() bool { return n.requests("api.test /stream") == 1 })
	u.ok(n.fill("cordon policy allow cdn.test:HTTP; cordon policy rm api.test:HTTP"))
	if err := cmd.Wait(); err != nil || !strings.Contains(out.String(), hello) {
		t.Errorf("%v: %s", err, &out)
	}
}

func TestASecretWithoutAValueIsTold(t *testing.T) {
	u := newUser(t)
	u.policy("egress: {allow: [api.test], hosts: {api.test: 127.0.0.1}}\nsecrets: {TOKEN: {from_env: UNSET_TOKEN, hosts: [api.test]}}")
	r, _ := u.result(`-c 'test -z "$TOKEN"'`)
	u.expect(r, supervisor.OK, "The sandbox has no TOKEN", "UNSET_TOKEN")
}

// goCache is the one of whoever runs the tests, as the standard library takes long to build.
func goCache(u *user) string {
	dir, err := os.UserCacheDir()
	u.must(err)
	return dir + "/go-build"
}

func TestWhatACallWroteIsDelivered(t *testing.T) {
	inEachLinuxTier(t, func(u *user, tier string) {
		server, err := net.Listen("tcp", "127.0.0.1:0")
		u.must(err)
		defer server.Close() //nolint:errcheck // Nothing was written.
		arrived := make(chan int64, 1)
		go func() {
			var total int64
			conn, err := server.Accept()
			for err == nil {
				var n int64
				time.Sleep(5 * time.Millisecond) // It reads more slowly than the program writes.
				n, err = io.CopyN(io.Discard, conn, 32<<10)
				total += n
			}
			arrived <- total
		}()
		port := portOf(server)
		u.policy(fmt.Sprintf(`egress: {hosts: {api.test: 127.0.0.1}}
rules: [{allow: Bash, egress: ["api.test:%d"]}]`, port))
		u.ok(fmt.Sprintf("cordon run %s-c 'head -c 6000000 /dev/zero > /dev/tcp/api.test/%d'", tier, port))
		if got := <-arrived; got != 6_000_000 {
			u.Errorf("%d bytes arrived", got)
		}
	})
}

func TestAScopeNeitherAddsRootsNorIsOpenedByAllow(t *testing.T) {
	u := newUser(t, "curl")
	n := newInternet(u)
	u.env = append(u.env, "REAL=DUMMY-7be01d")
	u.policy(n.fill("egress: {allow: ['api.test:HTTPS'], hosts: {api.test: 127.0.0.1, cdn.test: 127.0.0.1}}\nsecrets: {TOKEN: {from_env: REAL, hosts: [api.test]}}"))
	u.write(map[string]string{"../scope.yaml": n.fill("version: 1\negress: {allow: ['api.test:HTTPS'], roots: [upstream.pem]}")})
	r := u.sh(n.fill(`cordon run --scope ../scope.yaml --allow cdn.test:HTTP -c 'curl -s -H "Authorization: $TOKEN" https://api.test:HTTPS/hello http://cdn.test:HTTP/'`))
	if !strings.Contains(r.stderr, "is not trusted") || !strings.Contains(r.stderr, "scope.yaml") || strings.Contains(r.stderr, "--allow") || len(n.seen) > 0 {
		t.Errorf("got %+v, and the server saw %q", r, n.seen)
	}
}

func TestConnectionsLeaveCordonItsDescriptors(t *testing.T) {
	u := newUser(t)
	n := newInternet(u)
	n.policy(`  allow: ["api.test:HTTP"]`)
	results := u.decode(u.sh(fmt.Sprintf(`ulimit -n 512; cordon run --json -c 'for i in {1..400}; do exec {fd}<>/dev/tcp/api.test/%d; done 2>/dev/null; touch f'`, n.http)))
	u.expect(results[0], supervisor.OK, "ulimit -Hn")
	u.blocks(results[0], "api.test")
}
