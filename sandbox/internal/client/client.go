// Package client is the host's side of the guest protocol, for every back end
// with a guest agent. It trusts nothing that the guest sends.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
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
	// abort ends the sandbox from outside.
	abort func()
	gone  chan struct{}
	cause error // set before gone is closed

	// opening keeps streams in the order of their numbers.
	opening sync.Mutex

	mu        sync.Mutex
	processes map[uint32]*process
	last      uint32 // the newest stream
	idle      uint32 // the newest stream with no process at or before it
}

// A BootError is the guest's account of why it could not build the sandbox.
type BootError struct{ wire.Ready }

func (e *BootError) Error() string { return e.Failure }
func (e *BootError) Unwrap() error { return e.Errno }

// Boot has the agent on stream build its sandbox. Commands start from env.
// The client owns stream, and calls abort when the guest fails it.
func Boot(ctx context.Context, stream io.ReadWriteCloser, plan *wire.Boot, env []string, abort func()) (*Client, error) {
	c := &Client{
		stream: stream, conn: wire.NewConn(stream), env: env, abort: abort,
		gone: make(chan struct{}), processes: map[uint32]*process{},
	}
	ctx, cancel := context.WithTimeoutCause(ctx, bootTimeout, fmt.Errorf("the guest agent did not answer in %v", bootTimeout))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { stream.Close() })
	err := c.handshake(plan)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		stream.Close()
		return nil, err
	}
	go c.receive()
	return c, nil
}

func (c *Client) handshake(plan *wire.Boot) error {
	// Sent without waiting for Hello. If it fails, Hello may well say why.
	sendErr := c.conn.Send(0, plan)
	hello, err := expect[*wire.Hello](c.conn)
	switch {
	case err != nil:
		return err
	case hello.Version != wire.Version:
		return fmt.Errorf("cordon-guest speaks protocol %d and this program %d: install both from one build", hello.Version, wire.Version)
	case sendErr != nil:
		return sendErr
	}
	ready, err := expect[*wire.Ready](c.conn)
	if err == nil && ready.Failure != "" {
		return &BootError{*ready}
	}
	return err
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
	c.cause = sandbox.ErrGone
	if !errors.Is(err, io.EOF) {
		c.cause = fmt.Errorf("%w: %w", sandbox.ErrGone, err)
	}
	c.stream.Close()
	c.abort()
	close(c.gone)
}

func (c *Client) dispatch(stream uint32, message wire.Message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.processes[stream]
	switch m := message.(type) {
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
	case *wire.Exit:
		if p != nil {
			delete(c.processes, stream)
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

// Busy reports whether any process of the workload runs.
func (c *Client) Busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.idle != c.last && c.Alive()
}

// SignalAll signals every process of the workload.
func (c *Client) SignalAll(sig syscall.Signal) {
	defer c.deadline().Stop()
	c.send(0, &wire.Signal{Signal: sig})
}

// deadline ends the sandbox unless it is stopped in time, so that an agent that
// neither reads nor answers cannot hold the host.
func (c *Client) deadline() *time.Timer {
	return time.AfterFunc(killGrace, func() { c.stream.Close() })
}

// Close ends the connection, and with it the sandbox.
func (c *Client) Close() {
	c.stream.Close()
	<-c.gone
}
