// Package agent serves the host's requests: it starts processes, carries their
// input and output, and reaps them.
package agent

import (
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/cordon-run/cordon/guest/internal/assist"
	"github.com/cordon-run/cordon/guest/internal/capture"
	"github.com/cordon-run/cordon/guest/internal/machine"
	"github.com/cordon-run/cordon/guest/internal/spawn"
	"github.com/cordon-run/cordon/guest/wire"
)

// FileWorker is the argument that makes the agent's binary serve a file request.
const FileWorker = "files"

type agent struct {
	pause   pause
	conn    *wire.Conn
	spawner *spawn.Spawner
	table   *table
	network *network
	rights  int
	// breaches is nil unless the host asked for them.
	breaches *reporter
	// Only Serve's goroutine uses these: the newest stream, and the call that may be the next.
	last     uint32
	expected *call

	mu    sync.Mutex
	calls map[uint32]*call
}

// Serve handles requests until the connection ends.
// The rights socket brings the descriptors that they attach. captured may be nil.
func Serve(conn *wire.Conn, rights int, spawner *spawn.Spawner, captured *capture.Capture, plan *wire.Boot) (err error) {
	a := &agent{conn: conn, rights: rights, spawner: spawner, calls: map[uint32]*call{}}
	a.network = newNetwork(conn, rights, captured, plan.Network.Relay)
	if plan.Workload.Report {
		if a.breaches, err = newReporter(conn, spawner.Cgroup()); err != nil {
			return err
		}
	}
	// A failed send means that the host has gone, which Receive reports.
	a.table = newTable(func(last uint32) { _ = conn.Send(last, &wire.Idle{}) })
	var tidier tidier
	for {
		stream, message, err := conn.Receive()
		if err != nil {
			return err
		}
		if err := a.handle(stream, message); err != nil {
			return err
		}
		tidier.heard()
	}
}

func (a *agent) handle(stream uint32, message wire.Message) error {
	if stream >= wire.FirstRelay {
		return a.network.relays.Handle(stream, message)
	}
	switch message.(type) {
	case *wire.Kill, *wire.Signal:
		a.dismiss()
	}
	switch m := message.(type) {
	case *wire.Expect:
		a.expect()
		return nil
	case *wire.Dial:
		go a.network.dial(m)
		return nil
	case *wire.Exec:
		if a.last = stream; m.Census {
			a.dismiss()
			a.table.skip(stream)
			a.network.end(stream, false) // The connections made so far come before the answer.
			pids := living(func(uint32) bool { return true })
			census := &wire.Exit{Left: len(pids), Names: describe(pids)}
			if m.Measure {
				census.CPU, census.PeakMemory = measure()
			}
			return a.conn.Send(stream, census)
		}
		a.start(stream, m)
		return nil
	case *wire.Ping:
		return a.conn.Send(0, &wire.Pong{Time: time.Now().UnixNano()})
	case *wire.StepClock:
		return machine.StepClock(a.rights, m.By)
	case *wire.Kill:
		// Both are done before any later call starts.
		a.table.kill(stream)
		assist.Wait()
		return nil
	case *wire.Signal:
		if stream == 0 {
			a.pause.signalAll(m.Signal)
		} else {
			a.table.signal(stream, m.Signal)
		}
		return nil
	}
	a.mu.Lock()
	c := a.calls[stream]
	a.mu.Unlock()
	if c == nil {
		return nil // The message crossed the stream's Exit.
	}
	switch m := message.(type) {
	case *wire.Data:
		return c.stdio.input.Put(m.Bytes)
	case *wire.Ack:
		c.stdio.ack(m)
	case *wire.Close:
		c.stdio.closeChannel(m.Channel)
	case *wire.Resize:
		c.stdio.resize(m)
	default:
		return fmt.Errorf("%w: the host sent %T", wire.ErrProtocol, m)
	}
	return nil
}

// start returns once the process exists, so that whatever the host sends next
// finds it.
func (a *agent) start(stream uint32, request *wire.Exec) {
	defer a.keepInTouch()()
	if !request.Files {
		a.network.begin(stream, request.Owner, a.expected != nil || a.table.empty())
	}
	c := a.fulfil(stream, request)
	if c == nil {
		c = a.newCall(stream)
		c.request = request
		a.add(c)
		go a.serve(c)
	}
	<-c.forked
}

// keepInTouch is for while slow files may hold up the answers to pings.
func (a *agent) keepInTouch() (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(time.Second, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			_ = a.conn.Send(0, &wire.Pong{}) // As in Serve.
			a.spawner.Nudge()
			timer.Reset(time.Second)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}

func (a *agent) newCall(stream uint32) *call {
	return &call{agent: a, stream: stream, stdio: newStdio(a.conn, stream), forked: make(chan struct{})}
}

func (a *agent) add(c *call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls[c.stream] = c
}

func (a *agent) remove(c *call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.calls, c.stream)
}

// serve takes a call from fork to Exit.
func (a *agent) serve(c *call) {
	// Never unlocked: the thread has a current folder of its own, and ends here.
	runtime.LockOSThread()
	child, err := c.fork()
	if c.hold != nil && !c.hold.Close() {
		c.stdio.abandon()
		close(c.forked)
		return
	}
	close(c.forked)
	exit := c.run(child, err)
	a.network.end(c.stream, exit.Left > 0)
	a.remove(c)
	a.breaches.report()
	_ = a.conn.Send(c.stream, &exit) // As in Serve.
}
