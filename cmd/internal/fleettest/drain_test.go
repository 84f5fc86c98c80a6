package fleettest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/vfs"
)

// drain returns once a worker has begun to. The channel yields the command's failure, with what it printed.
func (s *site) drain(worker *Member) <-chan error {
	drained := make(chan error, 1)
	go func() {
		out, err := s.cli(s.dir+"/operator", append([]string{"worker", "drain", worker.Name}, s.Flags()...)...)
		if err != nil {
			err = fmt.Errorf("%w: %s", err, out)
		}
		drained <- err
	}()
	must(worker.Await("msg=draining"))
	return drained
}

func (s *site) listWorkers() string {
	return must(s.cli(s.dir+"/operator", append([]string{"worker", "ls"}, s.Flags()...)...))
}

func (s *site) awaitDraining() {
	s.eventually("the fleet knows of the drain", func() bool { return strings.Contains(s.listWorkers(), "draining") })
}

func TestADrainedWorkerHandsAllOver(t *testing.T) {
	s := newSite(t, false, "{deny: Read(secret)}, {deny: Read(way/*)}")
	for _, name := range []string{"secret", "real/hidden", "gone", "dir/x"} {
		s.write("project/"+name, name)
	}
	check(t, os.Link(s.project+"/secret", s.project+"/alias"))
	check(t, os.Symlink("real", s.project+"/way"))
	first := s.hire(1)[0]
	session := s.open()
	// From here on it is as if the workers were on other machines.
	check(t, os.Rename(s.project, s.project+"-away"))
	check(t, os.Mkdir(s.project+"-here", 0o755))
	s.project += "-here"

	s.prints(session, "rm -r gone dir; mkdir dir; echo 'echo ran' >tool; chmod 755 tool; ln -s a.txt link; truncate -s 50M sparse; mkdir sub; cd sub", "")
	must(s.Checkpoint(s.ctx, session, "early"))
	running := s.begin(session, bash("1", s.visit("wait")+"; echo two >../a.txt"))
	s.hire(1)
	drained := s.drain(first)
	s.awaitDraining()
	s.eventually("the other is ready", func() bool { return strings.Contains(s.listWorkers(), "ready") })
	close(s.gate)
	equal(s, (<-running).Status, supervisor.OK)
	check(t, <-drained)
	check(t, first.Wait())

	moved := s.prints(session, "pwd; cd ..; ./tool; cat link; ls dir; test ! -e gone; du -k sparse | cut -f1; cat secret alias real/hidden 2>/dev/null; true", "/workspace/sub\nran\ntwo\n0\n")
	equal(s, strings.Contains(moved.Content, "last checkpoint"), false)
	fork := must(s.Fork(s.ctx, session, api.Fork{})).ID
	check(t, s.Rollback(s.ctx, session, "early"))
	s.prints(session, "cat /workspace/a.txt", "one\n")
	s.prints(fork, "cd /workspace; cat a.txt; cat alias 2>/dev/null; true", "two\n")

	check(t, os.Rename(s.dir+"/project-away", s.dir+"/project"))
	must(s.Apply(s.ctx, fork, api.ApplyRequest{}))
	equal(s, string(must(os.ReadFile(s.dir+"/project/link"))), "two\n")
	equal(s, len(must(s.Changes(s.ctx, fork))), 0)
}

func TestADrainThatFailsLosesNothing(t *testing.T) {
	s := newSite(t, false, "")
	s.Fronts(1, "--nats-storage", "4MiB", "--share-writable", s.project)
	first := s.hire(1)[0]
	idle, busy := s.open(), s.open()
	s.prints(idle, "head -c 6M /dev/urandom >big", "")
	running := s.begin(busy, bash("1", s.visit("wait")))
	s.hire(1)
	drained := s.drain(first)
	must(first.Await("storage for files is full"))
	// The other worker could take it now, but only from the older copy.
	waiting := make(chan string)
	go func() {
		result, err := s.send(idle, bash("2", "wc -c <big"))
		waiting <- fmt.Sprint(result.Content, err)
	}()
	s.awaitDraining()
	close(s.gate)
	equal(s, (<-running).Status, supervisor.OK)
	s.contains(fmt.Sprint(<-drained), idle, "storage for files is full")
	s.contains(<-waiting, "6291456\n")
	s.contains(fmt.Sprint(first.Stop()), "exit status", "the session "+idle)

	s.Fronts(1, "--nats-storage", "64MiB", "--share-writable", s.project)
	check(t, first.Start())
	must(first.Await("msg=working"))
	check(t, <-s.drain(first))
	s.prints(idle, "wc -c <big", "6291456\n")
}

func TestADrainIsNotDoneByAWorkersDeath(t *testing.T) {
	s := newSite(t, false, "")
	first := s.hire(1)[0]
	running := s.begin(s.open(), bash("1", s.visit("wait")))
	drained := s.drain(first)
	s.awaitDraining()
	first.Kill()
	check(t, first.Start()) // It declares its earlier life ended.
	s.contains(fmt.Sprint(<-drained), "before it had handed its sessions back")
	equal(s, (<-running).Status, supervisor.Error)
}

func TestADrainCopiesWhatAnEarlierLifeLeft(t *testing.T) {
	s := newSite(t, false, "")
	first := s.hire(1)[0]
	session, gone := s.open(), s.open()
	s.prints(session, "echo two >a.txt", "")
	s.prints(gone, "true", "")
	first.Kill()
	check(t, vfs.RemoveAll(first.Home+"/kept/"+gone))
	check(t, first.Start())
	must(first.Await("msg=working"))
	check(t, first.Stop())
	s.hire(1)
	s.prints(session, "cat a.txt", "two\n")
}
