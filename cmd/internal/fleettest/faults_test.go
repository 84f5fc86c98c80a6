package fleettest

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// A loader sends one session calls, each of which visits the witness and leaves an artifact.
type loader struct {
	session string
	results []supervisor.Result
	done    atomic.Int64
}

func (l *loader) work(s *site, over *atomic.Bool) {
	for n := 0; !over.Load(); n++ {
		id := fmt.Sprint(l.session, "-", n)
		result, err := s.send(l.session, bash(id, s.visit(id)+" && mkdir -p out && echo "+id+" | tee out/last"))
		if err != nil {
			s.Errorf("%s: %v", id, err)
			return
		}
		l.results = append(l.results, result)
		l.done.Add(1)
		time.Sleep(20 * time.Millisecond)
	}
}

func (l *loader) verify(s *site) (lost int) {
	for _, was := range l.results {
		now := must(s.Call(s.ctx, l.session, was.ID))
		if now.Result == nil || now.Result.Status != was.Status || now.Result.Content != was.Content {
			s.Errorf("%s gave %+v, and is now %+v", was.ID, was, now)
		}
		if was.Status != supervisor.OK {
			s.contains(string(was.Status)+": "+was.Content, "error: ", "was not run again")
			equal(s, s.visited(was.ID) <= 1, true)
			lost++
			continue
		}
		equal(s, s.visited(was.ID), 1)
		var artifact strings.Builder
		check(s.T, s.Artifact(s.ctx, l.session, was.Artifacts[0].ID, &artifact))
		equal(s, artifact.String(), was.ID+"\n")
	}
	audited := 0
	for q := (api.AuditQuery{Session: l.session, Kind: "call", Status: "ok", Limit: 100}); ; {
		page := must(s.Audit(s.ctx, q))
		if audited, q.Before = audited+len(page.Items), page.Before; q.Before == 0 {
			break
		}
	}
	if audited < len(l.results)-lost {
		s.Errorf("the audit log has %d of the %d results of %s", audited, len(l.results)-lost, l.session)
	}
	return lost
}

func TestKillsUnderLoad(t *testing.T) {
	s := newSite(t, true, "")
	s.hire(3)
	held := s.open()
	s.prints(held, "echo kept >a.txt", "")
	must(s.Checkpoint(s.ctx, held, ""))
	s.prints(held, "echo lost >a.txt", "")
	inFlight := s.begin(held, bash("in-flight", s.visit("wait")))

	var over atomic.Bool
	var working sync.WaitGroup
	defer working.Wait()
	defer over.Store(true)
	var loaders []*loader
	for range 6 {
		l := &loader{session: s.open()}
		loaders = append(loaders, l)
		working.Go(func() { l.work(s, &over) })
	}
	allGoOn := func() {
		for _, l := range loaders {
			goal := l.done.Load() + 10
			s.eventually("a session goes on", func() bool { return l.done.Load() >= goal || t.Failed() })
		}
	}

	allGoOn()
	s.holder(held).Kill()
	allGoOn()
	s.fronts[0].Kill()
	allGoOn()
	// Each time it is the ledger's leader, which all writes go through.
	_, ledger := s.stream("ledger")
	leader := s.cluster.Servers[ledger.CachedInfo().Cluster.Leader[1]-'0']
	leader.Kill()
	allGoOn()
	check(t, leader.Start())
	allGoOn()
	over.Store(true)
	working.Wait()

	result := <-inFlight
	s.contains(string(result.Status)+": "+result.Content, "error: ", "worker stopped", "was not run again")
	equal(s, must(s.send(held, bash("in-flight", s.visit("wait")))).Content, result.Content)
	equal(s, s.visited("wait"), 1)
	s.contains(s.prints(held, "cat a.txt", "kept\n").Content, "goes on from its last checkpoint")
	for _, l := range loaders {
		t.Logf("%s: %d results, of which %d were cut short", l.session, len(l.results), l.verify(s))
	}
}

// A worker that is cut off ends its sandboxes. One that is frozen cannot, and finds what it has lost when it thaws.
func TestAWorkerThatReturnsCannotAct(t *testing.T) {
	t.Parallel()
	for _, frozen := range []bool{false, true} {
		t.Run(fmt.Sprint("frozen=", frozen), func(t *testing.T) {
			s := newSite(t, false, "")
			link := NewLink(t, s.cluster.Addresses...)
			old := s.hire(1, "--nats", "tls://"+link.Address)[0]
			part := link.Cut
			if frozen {
				part = func(on bool) { old.Signal(map[bool]syscall.Signal{true: syscall.SIGSTOP, false: syscall.SIGCONT}[on]) }
			}
			session := s.open()
			inFlight := s.begin(session, bash("1", "echo old >a.txt; "+s.visit("wait")+"; "+s.visit("later")))
			s.hire(1)

			part(true)
			defer part(false)
			equal(s, (<-inFlight).Status, supervisor.Error)
			s.contains(s.prints(session, "cat a.txt; echo new >a.txt", "one\n").Content, "last checkpoint")
			if !frozen {
				close(s.gate)
			}
			part(false)
			must(old.Await("(?s)cut off.*msg=working"))

			equal(s, s.visited("later"), 0)
			equal(s, must(s.Call(s.ctx, session, "1")).Result.Status, supervisor.Error)
			s.prints(session, "cat a.txt", "new\n")
			// Nor does its copy count when the session comes back to it.
			check(t, s.workers[1].Stop())
			s.prints(session, "cat a.txt", "new\n")
		})
	}
}

func TestWithoutAQuorumNothingRunsAndNothingIsLost(t *testing.T) {
	s := newSite(t, true, "")
	s.hire(3)
	var sessions []string
	for range 6 {
		sessions = append(sessions, s.open())
		s.prints(sessions[len(sessions)-1], "echo two >a.txt", "")
	}
	for _, server := range s.cluster.Servers[1:] {
		server.Kill()
	}
	for _, worker := range s.workers {
		must(worker.Await("cut off"))
	}
	// This takes the outage past the time after which a silent worker is dead.
	got := s.request(s.fronts[0], "POST", "/v1/sessions/"+sessions[0]+"/calls", adminToken, `{"name": "Bash", "input": {"command": "`+s.visit("meanwhile")+`"}}`)
	s.contains(got, "503 ", "cannot be reached")

	// The first worker to come back must not be given the others' sessions.
	late := s.workers[0]
	late.Signal(syscall.SIGSTOP)
	defer late.Signal(syscall.SIGCONT)
	for _, server := range s.cluster.Servers[1:] {
		check(t, server.Start())
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	for _, session := range sessions {
		asking.Go(func() { s.contains(must(s.send(session, bash("after", "cat a.txt"))).Content, "two\n") })
	}
	must(s.workers[1].Await("(?s)cut off.*msg=working"))
	time.Sleep(2 * time.Second)
	late.Signal(syscall.SIGCONT)
	asking.Wait()
	equal(s, s.visited("meanwhile"), 0)
}

func TestAWorkerThatRestartsKeepsItsFiles(t *testing.T) {
	s := newSite(t, false, "")
	s.hire(2)
	session := s.open()
	worker := s.holder(session)
	s.prints(session, "echo two >a.txt", "")
	worker.Kill()
	check(t, worker.Start())
	s.contains(must(s.send(session, bash("1", "cat a.txt"))).Content, "two\n")
}
