package fleettest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/supervisor"
)

func TestSessionsAreSpreadAndAllFollowThePolicy(t *testing.T) {
	s := newSite(t, false, "")
	s.hire(3, "--max-sessions", "1")
	holders := map[*Member]string{}
	for range 3 {
		session := s.open()
		holders[s.holder(session)] = session
	}
	equal(s, len(holders), 3)
	s.contains(s.request(s.fronts[0], "POST", "/v1/sessions", adminToken, "{}"), "429 ", "--max-sessions")
	equal(s, len(must(s.Sessions(s.ctx))), 3)

	for round := range 5 {
		check(t, s.SetPolicy(s.ctx, fmt.Appendf(nil, "%srules: [{deny: Bash(seq %d)}]\n", s.policy, round), "*"))
		for _, session := range holders {
			equal(s, must(s.send(session, bash("", fmt.Sprint("seq ", round)))).Status, supervisor.Denied)
		}
	}
	// An edit of a front's file starts from the newest, and so undoes nothing.
	s.eventually("the file follows", func() bool { return strings.Contains(string(must(os.ReadFile(s.dir+"/policy.yaml"))), "seq 4") })
	must(s.cli(s.fronts[0].Home, "policy", "deny", "Bash(seq 9)", "--policy", s.dir+"/policy.yaml"))
	for _, session := range holders {
		s.eventually("the edit governs", func() bool { return must(s.send(session, bash("", "seq 9"))).Status == supervisor.Denied })
		equal(s, must(s.send(session, bash("", "seq 4"))).Status, supervisor.Denied)
	}
	equal(s, strings.Count(must(s.cli(s.fronts[1].Home, "audit", "ls", "--action", "deny", "-n", "0")), "seq 0"), 3)
	must(s.cli(s.fronts[1].Home, "audit", "verify"))
}

func (s *site) fleetPolicy() string {
	text, _, err := s.Policy(s.ctx)
	check(s.T, err)
	return string(text)
}

func TestASaveThatGoesBackCounts(t *testing.T) {
	s := newSite(t, false, "")
	check(t, s.fronts[1].Stop())
	for _, text := range []string{"version: 1\ndefault: deny\n", "version: 1\n", "version: 1\ndefault: deny\n"} {
		s.write("policy.yaml", text)
		s.eventually("the save governs", func() bool { return s.fleetPolicy() == text })
	}
}

func TestAnotherFrontsWriteToTheFileIsNoSave(t *testing.T) {
	s := newSite(t, false, "")
	check(t, s.fronts[1].Stop())
	const older, newer = "version: 1\n", "version: 1\ndefault: deny\n"
	folder := must(os.Open(s.dir))
	defer folder.Close()
	check(t, unix.Flock(int(folder.Fd()), unix.LOCK_EX))
	check(t, s.SetPolicy(s.ctx, []byte(older), "*"))
	s.eventually("the front waits to write its file", func() bool {
		return slices.ContainsFunc(must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.fronts[0].cmd.Process.Pid))), func(fd string) bool {
			opened, _ := os.Readlink(fd)
			return opened == s.dir
		})
	})
	s.write("policy.yaml", older)
	check(t, unix.Flock(int(folder.Fd()), unix.LOCK_UN))

	check(t, s.SetPolicy(s.ctx, []byte(newer), "*"))
	s.eventually("the two agree", func() bool { return string(must(os.ReadFile(s.dir+"/policy.yaml"))) == s.fleetPolicy() })
	equal(s, s.fleetPolicy(), newer)
}

func TestANamedPolicyGovernsOrIsRefused(t *testing.T) {
	s := newSite(t, false, "")
	first := s.fleetPolicy()
	const strict = "version: 1\ndefault: deny\n"
	s.write("strict.yaml", strict)
	s.Fronts(1, "--policy", s.dir+"/strict.yaml")
	equal(s, s.fleetPolicy(), strict)

	s.write("stale.yaml", first)
	stale := s.Launch("serve", "--listen", "127.0.0.1:0", "--policy", s.dir+"/stale.yaml")
	equal(s, stale.Wait() != nil, true)
	s.contains(stale.Log(), "stale.yaml is an earlier version")
	equal(s, string(must(os.ReadFile(s.dir+"/stale.yaml"))), first)

	s.Fronts(1)
	equal(s, s.fleetPolicy(), strict)
}
