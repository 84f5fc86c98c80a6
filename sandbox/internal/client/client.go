// Package client is the host's side of the guest protocol, for every back end
// with a guest agent. It trusts nothing that the guest sends.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
)

const bootTimeout = 30 * time.Second

// A Client talks to one guest agent.
type Client struct {
	stream io.Closer
	conn   *wire.Conn
	env    []string
	shell  string
	// abort ends the sandbox from outside.
	abort func()
	gone  chan struct{}
	// Both are set before gone is closed. cause is for callers, and wraps ErrGone.
	fault, cause error

	overdue atomic.Bool
	network network

	// opening keeps streams in the order of their numbers.
	opening sync.Mutex

	mu        sync.Mutex
	processes map[uint32]*process
	last      uint32 // the newest stream
	idle      uint32 // the newest stream with no process at or before it
	reported  sandbox.Breaches
	pulse     pulse
	dials     map[uint32]chan dialed
	lastDial  uint32
}

// A BootError is the guest's account of why it could not build the sandbox.
type BootError struct{ wire.Ready }

func (e *BootError) Error() string { return e.Failure }
func (e *BootError) Unwrap() error { return e.Errno }

// Boot has the agent on stream build its sandbox. Commands start from env.
// The client owns stream, and calls abort when the guest fails it.
func Boot(ctx context.Context, stream io.ReadWriteCloser, plan *wire.Boot, env []string, n Network, abort func()) (*Client, error) {
	c := &Client{
		stream: stream, conn: wire.NewConn(stream), env: env, shell: plan.Shell, abort: abort,
		gone: make(chan struct{}), processes: map[uint32]*process{}, dials: map[uint32]chan dialed{},
	}
	c.network = network{Network: n, relayed: plan.Network.Relay, relays: wire.NewRelays(c.conn)}
	err := withinBootTime(ctx, stream, func() error {
		// Sent without waiting for Hello. If it fails, Hello may well say why.
		sendErr := c.conn.Send(0, plan)
		if err := cmp.Or(expectHello(c.conn), sendErr); err != nil {
			return err
		}
		ready, err := expectReady(c.conn)
		if err == nil {
			c.network.offline = Printable(ready.Offline)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	go c.receive()
	return c, nil
}

// BootAhead sends a plan that is marked Ahead. Boot follows on the same stream.
func BootAhead(ctx context.Context, stream io.ReadWriteCloser, plan *wire.Boot) error {
	// Reading ahead would take the agent's second Hello.
	conn := wire.NewUnbufferedConn(stream)
	return withinBootTime(ctx, stream, func() error {
		sendErr := conn.Send(0, plan)
		if err := cmp.Or(expectHello(conn), sendErr); err != nil {
			return err
		}
		_, err := expectReady(conn)
		return err
	})
}

// AddEnv adds to what commands start from. None may have run yet.
func (c *Client) AddEnv(env []string) { c.env = MergeEnv(c.env, env) }

// Wake answers a machine's first process with what wake then returns. Boot can
// follow on the same stream.
func Wake(ctx context.Context, stream io.ReadWriteCloser, wake func() *wire.Wake) error {
	// Reading ahead would take the agent's Hello.
	conn := wire.NewUnbufferedConn(stream)
	return withinBootTime(ctx, stream, func() error {
		if err := expectHello(conn); err != nil {
			return err
		}
		if err := conn.Send(0, wake()); err != nil {
			return err
		}
		_, err := expectReady(conn)
		return err
	})
}

// withinBootTime closes the stream if talk fails or takes too long.
func withinBootTime(ctx context.Context, stream io.Closer, talk func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, bootTimeout, fmt.Errorf("the guest agent did not answer in %v", bootTimeout))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { stream.Close() })
	err := talk()
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		stream.Close()
	}
	return err
}

func expectHello(conn *wire.Conn) error {
	hello, err := expect[*wire.Hello](conn)
	if err == nil && hello.Version != wire.Version {
		return fmt.Errorf("cordon-guest speaks protocol %d and this program %d: install both from one build", hello.Version, wire.Version)
	}
	return err
}

func expectReady(conn *wire.Conn) (*wire.Ready, error) {
	ready, err := expect[*wire.Ready](conn)
	if err == nil && ready.Failure != "" {
		return nil, &BootError{wire.Ready{Failure: Printable(ready.Failure), Errno: ready.Errno}}
	}
	return ready, err
}

func expect[M wire.Message](conn *wire.Conn) (M, error) {
	_, message, err := conn.Receive()
	m, ok := message.(M)
	if err != nil {
		return m, fmt.Errorf("hear from the guest agent: %w", err)
	}
	if !ok {
		return m, fmt.Errorf("%w: the guest sent %T in place of %T", wire.ErrProtocol, message, m)
	}
	return m, nil
}

func (c *Client) receive() {
	var err error
	for err == nil {
		var stream uint32
		var message wire.Message
		if stream, message, err = c.conn.Receive(); err == nil {
			err = c.dispatch(stream, message)
		}
	}
	c.fault, c.cause = err, sandbox.ErrGone
	if c.overdue.Load() {
		c.fault = fmt.Errorf("the guest agent did not answer in %v", killGrace)
	}
	if !errors.Is(err, io.EOF) {
		c.cause = fmt.Errorf("%w: %w", sandbox.ErrGone, c.fault)
	}
	c.stream.Close()
	c.network.relays.Abort()
	c.abort()
	close(c.gone)
}

func (c *Client) dispatch(stream uint32, message wire.Message) error {
	if connected, ok := message.(*wire.Connected); ok {
		return c.connected(stream, connected)
	} else if stream >= wire.FirstRelay {
		return c.network.relays.Handle(stream, message)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.processes[stream]
	switch m := message.(type) {
	case *wire.Pong:
		c.hear(m)
		return nil
	case *wire.Breaches:
		c.reported = sandbox.Breaches{Memory: max(m.Memory, c.reported.Memory), Pids: max(m.Pids, c.reported.Pids)}
		return nil
	case *wire.Idle:
		c.idle = stream
		return nil
	case *wire.Ack:
		if p != nil { // Input may be consumed after Exit.
			p.stdin.Ack(m.Bytes)
		}
		return nil
	case *wire.Data:
		if p != nil && int(m.Channel) < len(p.outputs) && p.outputs[m.Channel] != nil {
			return p.outputs[m.Channel].Put(m.Bytes)
		}
	case *wire.Started:
		if p != nil && len(p.started) == 0 {
			p.started <- m.PID
			return nil
		}
	case *wire.Exit:
		if p != nil {
			delete(c.processes, stream)
			close(p.started)
			p.exited <- m
			return nil
		}
	}
	return fmt.Errorf("%w: unexpected %T on stream %d", wire.ErrProtocol, message, stream)
}

// send is for messages whose loss shows up as the end of the connection.
func (c *Client) send(stream uint32, m wire.Message) { _ = c.conn.Send(stream, m) }

// Alive reports whether the connection still stands.
func (c *Client) Alive() bool {
	select {
	case <-c.gone:
		return false
	default:
		return true
	}
}

// Fault says why the connection ended. It waits for that.
func (c *Client) Fault() error {
	<-c.gone
	return c.fault
}

// Busy reports whether any process of the workload runs.
func (c *Client) Busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.idle != c.last && c.Alive()
}

// Reported returns the breaches that the agent has told of.
func (c *Client) Reported() sandbox.Breaches {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reported
}

// SignalAll signals every process of the workload.
func (c *Client) SignalAll(sig syscall.Signal) { c.sendInTime(0, &wire.Signal{Signal: sig}) }

func (c *Client) sendInTime(stream uint32, m wire.Message) {
	defer c.deadline().Stop()
	c.send(stream, m)
}

// deadline ends the sandbox unless it is stopped in time, so that an agent that
// neither reads nor answers cannot hold the host.
func (c *Client) deadline() *time.Timer {
	return time.AfterFunc(killGrace, func() {
		c.overdue.Store(true)
		c.stream.Close()
	})
}

// Close ends the connection, and with it the sandbox.
func (c *Client) Close() {
	c.stream.Close()
	<-c.gone
}
