package fleettest

import (
	"strings"
	"testing"

	"github.com/nats-io/nkeys"
)

func TestAWrongWayInIsNamed(t *testing.T) {
	s := newSite(t, false, "")
	s.write("stranger.nk", string(must(must(nkeys.CreateUser()).Seed())))
	closed := strings.Replace(s.cluster.Addresses[0], ":14222", ":1", 1)
	for says, flags := range map[string][]string{
		"check the address":             {"--nats", "tls://user:hunter2@" + closed},
		"that is no URL":                {"--nats", "tls://user:hunter2@a b"},
		"which needs TLS":               {"--nats", "nats://nats.invalid:4222", "--nats-ca", ""},
		"check --nats-creds":            {"--nats-creds", s.dir + "/stranger.nk"},
		"no such file":                  {"--nats-creds", s.dir + "/none"},
		"is neither a credentials file": {"--nats-creds", s.project + "/a.txt"},
		"with --nats-ca":                {"--nats-ca", ""},
		"cannot name a fleet":           {"--fleet", "a.b"},
	} {
		for _, command := range [][]string{{"worker"}, {"serve", "--listen", "127.0.0.1:0"}} {
			m := s.Launch(command[0], append(command[1:], flags...)...)
			equal(s, m.Wait() != nil, true)
			s.contains(m.Log(), says)
			equal(s, strings.Contains(m.Log(), "hunter2"), false)
		}
	}
}

func TestAnotherFormatIsRefused(t *testing.T) {
	s := newSite(t, false, "")
	js, roll := s.stream("roll")
	config := roll.CachedInfo().Config
	config.Metadata["cordon.format"] = "2"
	must(js.UpdateStream(s.ctx, config))
	m := s.Launch("worker")
	equal(s, m.Wait() != nil, true)
	s.contains(m.Log(), `has the format "2"`, "same version")
}

func TestWhatNoWorkerOffersIsRefused(t *testing.T) {
	s := newSite(t, false, "")
	s.contains(s.request(s.fronts[0], "POST", "/v1/sessions", adminToken, "{}"), "429 ", "the fleet has no worker")
	worker := s.hire(1)[0]
	s.contains(s.request(s.fronts[0], "POST", "/v1/sessions", adminToken, `{"tier": "microvm"}`), "409 ", "--tier microvm")
	equal(s, len(must(s.Sessions(s.ctx))), 0)
	said, _ := s.cli(worker.Home, append([]string{"worker"}, s.Flags()...)...)
	s.contains(said, "give each its own CORDON_HOME")
}

func TestStorageThatNATSLacksIsRefused(t *testing.T) {
	s := newSite(t, false, "")
	m := s.Launch("serve", "--listen", "127.0.0.1:0", "--fleet", s.Name+"-2", "--nats-storage", "2000000GiB")
	equal(s, m.Wait() != nil, true)
	s.contains(m.Log(), "lower --nats-storage")
}
