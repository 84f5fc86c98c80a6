// Package fleettest starts NATS servers, fronts and workers for tests, each a process on
// loopback. Its own tests end them and cut them off.
package fleettest

import (
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/vfs"
)

// A Fleet is one test's, on a Cluster that others may share.
type Fleet struct {
	t       testing.TB
	cluster *Cluster
	Name    string
	// Env is for the members that are started from now on.
	Env []string
	// FrontHomes are for the next fronts, in place of new ones.
	FrontHomes  []string
	dir, cordon string
	members     []*Member
}

// A Member is a front or a worker, with a home of its own.
type Member struct {
	Process
	Name, Home string
	// Address is a front's.
	Address string
}

// NewFleet has no members yet. When the test ends, those that run must end well.
func (c *Cluster) NewFleet(t testing.TB) *Fleet {
	bin, err := sandboxtest.Binaries()
	f := &Fleet{t: t, cluster: c, Name: strings.ToLower(rand.Text()[:10]), cordon: bin + "/cordon"}
	f.must(err)
	// A socket's path must be short.
	f.dir, err = os.MkdirTemp("", "fleet")
	f.must(err)
	t.Cleanup(func() {
		for _, m := range f.members {
			if m.Running() {
				if err := m.Stop(); err != nil {
					t.Error(err)
				}
			}
		}
		for _, m := range f.members {
			if m.logged = 0; t.Failed() {
				said := regexp.MustCompile(`.* msg=request .*\n`).ReplaceAllString(m.Log(), "")
				t.Logf("%s said:\n%s", m.Name, said[max(len(said)-3000, 0):])
			}
		}
		f.must(vfs.RemoveAll(f.dir))
	})
	return f
}

func (f *Fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// Flags are those that reach it.
func (f *Fleet) Flags() []string {
	return []string{"--nats", f.cluster.URL, "--nats-creds", f.cluster.Credentials, "--nats-ca", f.cluster.Cert, "--fleet", f.Name}
}

// Launch starts a command with Flags, which its own can override.
func (f *Fleet) Launch(command string, flags ...string) *Member {
	m := &Member{Name: fmt.Sprint(command, len(f.members))}
	m.Home = f.dir + "/" + m.Name
	if command == "serve" && len(f.FrontHomes) > 0 {
		m.Home, f.FrontHomes = f.FrontHomes[0], f.FrontHomes[1:]
	}
	if command == "worker" {
		flags = append([]string{"--name", m.Name}, flags...)
	}
	m.args, m.log = slices.Concat([]string{f.cordon, command}, f.Flags(), flags), f.dir+"/"+m.Name+".log"
	m.env = append([]string{"HOME=" + m.Home, "CORDON_HOME=" + m.Home, "CORDON_IMAGES=" + sandboxtest.Images(), "PATH=/usr/bin:/bin:/usr/sbin"}, f.Env...)
	f.must(m.Start())
	f.members = append(f.members, m)
	return m
}

// Fronts starts some, and returns once they answer.
func (f *Fleet) Fronts(n int, flags ...string) (fronts []*Member) {
	for range n {
		fronts = append(fronts, f.Launch("serve", append([]string{"--listen", "127.0.0.1:0"}, flags...)...))
	}
	for _, m := range fronts {
		var err error
		m.Address, err = m.Await(`msg=listening url=http://(\S+)`)
		f.must(err)
	}
	return fronts
}

// Workers starts some, and returns once they are members.
func (f *Fleet) Workers(n int, flags ...string) (workers []*Member) {
	for range n {
		workers = append(workers, f.Launch("worker", flags...))
	}
	for _, m := range workers {
		if _, err := m.Await("msg=working"); err != nil && strings.Contains(m.Log(), "--tier namespace:") {
			sandboxtest.Skip(f.t, m.Log())
		} else {
			f.must(err)
		}
	}
	return workers
}

// Balance returns a URL whose connections go to the fronts in turn.
func (f *Fleet) Balance(fronts []*Member) string {
	var to []string
	for _, m := range fronts {
		to = append(to, m.Address)
	}
	return "http://" + NewLink(f.t, to...).Address
}
