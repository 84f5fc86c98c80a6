package fleettest

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// request returns the status and the body.
func (s *site) request(front *Member, method, path, token, body string) string {
	r := must(http.NewRequestWithContext(s.ctx, method, "http://"+front.Address+path, strings.NewReader(body)))
	r.Close, r.Header = true, http.Header{"Authorization": {"Bearer " + token}, "Origin": {"http://" + front.Address}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(r)
	check(s.T, err)
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
}

func TestAWorkspaceIsUploadedOnce(t *testing.T) {
	s := newSite(t, false, "")
	s.hire(2, "--max-sessions", "1")
	const size = 4 << 20
	noise := make([]byte, size)
	must(rand.Read(noise))
	s.write("project/big", string(noise))
	s.write("project/copy", string(noise))
	for range 2 {
		session := s.open()
		s.prints(session, "cmp big copy && cp big third && wc -c <third", fmt.Sprintln(size))
		must(s.Checkpoint(s.ctx, session, ""))
	}
	// The sequence counts what was replaced too.
	_, contents := s.stream("contents")
	if state := contents.CachedInfo().State; state.Bytes < size || state.Bytes > size*5/4 || state.LastSeq != state.Msgs {
		t.Errorf("the fleet has %+v", state)
	}
}

func TestAFleetWhoseStorageIsFullGoesOn(t *testing.T) {
	s := newSite(t, false, "")
	s.Fronts(1, "--nats-storage", "4MiB", "--share-writable", s.project)
	s.hire(1)
	greedy, other := s.open(), s.open()
	s.prints(greedy, "head -c 6M /dev/urandom >big", "")
	_, err := s.Checkpoint(s.ctx, greedy, "")
	s.contains(fmt.Sprint(err), "storage for files is full", "--nats-storage")
	s.prints(other, "cat a.txt", "one\n")
	check(t, s.RemoveSession(s.ctx, other))

	s.Fronts(1, "--nats-storage", "64MiB", "--share-writable", s.project)
	must(s.Checkpoint(s.ctx, greedy, ""))
}

func TestFrontsTakeNewFlagsOneAtATime(t *testing.T) {
	s := newSite(t, false, "")
	s.hire(1)
	session := s.open()
	running := s.begin(session, bash("1", s.visit("wait")))
	s.Client = s.client("http://" + s.Fronts(1, "--share-writable", s.project, "--env", "NEW=yes")[0].Address)
	s.prints(session, "echo $NEW", "\n")
	close(s.gate)
	equal(s, (<-running).Status, supervisor.OK)
	for _, old := range s.fronts {
		check(t, old.Stop())
	}
	s.eventually("the flag holds", func() bool { return strings.Contains(must(s.send(session, bash("", "echo $NEW"))).Content, "yes") })
}

func TestAStalledReaderHoldsUpOnlyItsOwnCommand(t *testing.T) {
	s := newSite(t, false, "")
	s.hire(1)
	session := s.open()
	from, into := io.Pipe()
	const size = 200 << 20
	go func() {
		_, err := s.Exec(s.ctx, session, api.Exec{Script: fmt.Sprint("head -c ", size, " /dev/zero; touch /tmp/done")}, api.Streams{Stdout: into})
		into.CloseWithError(err)
	}()
	must(from.Read(make([]byte, 1)))
	s.prints(session, "sleep 2; test ! -e /tmp/done", "")
	equal(s, must(io.Copy(io.Discard, from)), size-1)
	s.prints(session, "test -e /tmp/done", "")
}

func TestASignInHoldsAtEveryFront(t *testing.T) {
	s := newSite(t, false, "")
	code := regexp.MustCompile(`#code=(\w+)`).FindStringSubmatch(must(s.cli(s.fronts[0].Home, "console")))[1]
	signIn := func() string { return s.request(s.fronts[1], "POST", "/console/sign-in", "", `{"code": "`+code+`"}`) }
	key := regexp.MustCompile(`cordon_console_\w+`).FindString(signIn())
	s.contains(signIn(), "401 ")
	for _, front := range s.fronts {
		s.contains(s.request(front, "GET", "/v1/info", key, ""), "200 ", `"admin"`)
		s.contains(s.request(front, "GET", "/v1/info", strings.Replace(key, "console_", "console_x", 1), ""), "401 ")
	}
}

func TestAnEmbeddedServerKeepsTheFleet(t *testing.T) {
	s := newSite(t, false, "")
	address := strings.Replace(s.cluster.Addresses[0], fmt.Sprint(clientPort), "14223", 1)
	front := s.Fronts(1, "--nats", "embedded", "--nats-creds", "", "--nats-ca", "", "--nats-listen", address, "--nats-cert", s.cluster.Cert, "--nats-key", s.cluster.Key, "--share", s.project)[0]
	worker := s.hire(1, "--nats", "tls://"+address, "--nats-creds", front.Home+"/server/nats.nk")[0]
	token := strings.TrimSpace(must(s.cli(front.Home, "token", "new", "agent")))
	must(s.cli(front.Home, "session", "new", "--name", "s", "--workspace", s.project))
	said := must(s.cli(front.Home, "session", "exec", "s", "-c", "echo two >a.txt; mkdir out; echo report >out/r"))
	equal(s, must(s.cli(front.Home, "artifact", "cat", regexp.MustCompile(`artifact cat (\w+)`).FindStringSubmatch(said)[1])), "report\n")

	check(t, front.Stop())
	check(t, front.Start())
	front.Address = must(front.Await(`msg=listening url=http://(\S+)`))
	s.contains(s.request(front, "GET", "/v1/info", token, ""), "200 ", `"agent"`)
	s.eventually("the session answers", func() bool {
		out, _ := s.cli(front.Home, "session", "exec", "s", "cat", "a.txt")
		return strings.Contains(out, "two\n")
	})
	check(t, worker.Stop())
}
