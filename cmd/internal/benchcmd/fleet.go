package benchcmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// fleet compares a server with a front, its embedded NATS server and a worker, all on this machine.
func (b *bench) fleet() (err error) {
	t, err := b.namespace()
	if err != nil {
		return err
	}
	at, err := freePort()
	if err != nil {
		return err
	}
	var f field
	defer f.stopInto(&err)
	for _, flags := range [][]string{nil, {"--nats", "embedded", "--nats-listen", at.String()}} {
		s, err := b.serve(t, nil, flags...)
		if err != nil {
			return err
		}
		f.servers = append(f.servers, s)
	}
	alone, front := f.servers[0], f.servers[1]
	stop, err := b.startWorker("--nats", "nats://"+at.String(), "--nats-creds", front.home+"/server/nats.nk")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()

	for _, s := range f.servers {
		if _, err := f.enterLive(s); err != nil {
			return err
		}
		f.starts = append(f.starts, runner{cordon: true, run: func() (sample, error) {
			start, err := s.fresh(s.client, false)
			time.Sleep(20 * time.Millisecond) // A worker's pool refills out of the front's sight.
			return start, cmp.Or(err, alone.settle())
		}})
	}
	for _, runners := range [][]runner{f.live, f.starts} {
		runners[0].id, runners[0].name = "alone", "cordon serve"
		runners[1].id, runners[1].name = "fleet", "a front, NATS and a worker"
	}
	live, err := b.timeTable("fleet-live", "A fleet: a call in an open session", b.rounds, f.live, "alone")
	if err != nil {
		return err
	}
	b.judge("A call through a fleet / a local one", live, "fleet", "alone", 3)
	_, err = b.timeTable("fleet-start", "A fleet: a new session on a folder, and its first result", b.rounds, f.starts, "alone")
	return err
}

// startWorker returns once it has joined its fleet.
func (b *bench) startWorker(flags ...string) (stop func() error, err error) {
	worker, err := b.startChild(b.command([]string{"CORDON_HOME=" + b.dir + "/" + b.unique()}, slices.Concat([]string{b.cordon, "worker"}, flags)...))
	if err != nil {
		return nil, err
	}
	stop = func() error { return errors.Join(worker.cmd.Process.Signal(syscall.SIGTERM), worker.end()) }
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		said, _ := os.ReadFile(worker.log) // It has then said nothing.
		if strings.Contains(string(said), "msg=working") {
			return stop, nil
		} else if strings.Contains(string(said), "cordon: ") || time.Now().After(deadline) || b.ctx.Err() != nil {
			return nil, errors.Join(fmt.Errorf("cordon worker: %.600s", said), stop())
		}
	}
}
