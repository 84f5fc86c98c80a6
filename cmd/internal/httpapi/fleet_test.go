package httpapi

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/fleettest"
	"github.com/cordon-run/cordon/supervisor/policy"
)

var suite *fleettest.Suite

func inFleet() bool { return suite.Cluster != nil }

// alone is for a test of what only one machine has.
func (s *site) alone(why string) *site {
	if inFleet() {
		s.Skip(why)
	}
	return s
}

// startFronts is start for a fleet. The site's workers outlast its fronts.
func (s *site) startFronts() (url string, stop func()) {
	first := s.fleet == nil
	if first {
		s.fleet = suite.Cluster.NewFleet(s.T)
		s.fleet.Env = []string{"CORDON_TOKEN=" + adminToken, "CORDON_TEST_FAR=" + os.Getenv("CORDON_TEST_FAR")}
	}
	fronts := s.fleet.Fronts(2, s.frontFlags()...)
	if first {
		s.workers = s.fleet.Workers(3, "--pool-memory", "0", "--shutdown-grace", "0")
	}
	return s.fleet.Balance(fronts), func() {
		for _, front := range fronts {
			check(s.T, front.Stop())
			s.fleet.FrontHomes = append(s.fleet.FrontHomes, front.Home)
		}
	}
}

func (s *site) frontFlags() []string {
	flags := []string{"--policy", s.policyFile, "--shutdown-grace", "0"}
	for _, share := range s.serving.Shares {
		flags = append(flags, map[bool]string{false: "--share", true: "--share-writable"}[share.Writable], share.Path)
	}
	for name, values := range map[string][]string{"allow": s.serving.Base.Allow, "host": s.options.Hosts, "origin": s.options.Origins} {
		for _, value := range values {
			flags = append(flags, "--"+name, value)
		}
	}
	for name, d := range map[string]time.Duration{"approval-timeout": s.limits.ApprovalTimeout, "keep-expired": s.limits.KeepExpired, "lifetime": s.limits.Lifetime} {
		if d > 0 {
			flags = append(flags, fmt.Sprintf("--%s=%s", name, d))
		}
	}
	return flags
}

// policyText is what governs. On one machine that is the file's.
func (r *running) policyText() string {
	if inFleet() {
		return r.request("GET", "/v1/policy", "").body
	}
	return read(r.policyFile)
}

// editPolicy saves the file by hand. A fleet takes a moment to notice.
func (r *running) editPolicy(text string) {
	must(policy.SaveFile(r.policyFile, []byte(text), true))
	r.eventually("the edit governs", func() bool { return strings.Contains(r.policyText(), text) })
}

// inHomes lists the files that a pattern matches wherever sessions run.
func (s *site) inHomes(pattern string) []string {
	found := must(filepath.Glob(s.home + "/" + pattern))
	for _, worker := range s.workers {
		found = append(found, must(filepath.Glob(worker.Home+"/"+pattern))...)
	}
	return found
}

// keeps waits for a number of sessions' folders. A worker drops them in its own time.
func (s *site) keeps(n int) {
	if inFleet() {
		s.eventually("the folders are gone", func() bool { return len(s.inHomes("kept/*")) == n })
	}
	equal(s.T, len(s.inHomes("kept/*")), n)
}

// metrics has the workers' too.
func (r *running) metrics() string {
	all := r.request("GET", "/metrics", "").body
	for _, worker := range r.workers {
		all += r.request("GET", "/metrics?worker="+worker.Name, "").body
	}
	return all
}
