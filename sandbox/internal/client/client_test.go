package client

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
)

// dial boots a client against a guest that answers the first Exec as it likes.
func dial(t *testing.T, version int, answer func(*wire.Conn, net.Conn)) (c *Client, aborted chan struct{}, err error) {
	host, guest := net.Pipe()
	t.Cleanup(func() { _ = guest.Close() })
	go func() {
		conn := wire.NewConn(guest)
		_, _, _ = conn.Receive()
		_ = conn.Send(0, &wire.Hello{Version: version})
		_ = conn.Send(0, &wire.Ready{})
		if _, _, err := conn.Receive(); err == nil {
			answer(conn, guest)
		}
	}()
	aborted = make(chan struct{})
	c, err = Boot(t.Context(), host, &wire.Boot{}, nil, Network{}, func() { close(aborted) })
	return c, aborted, err
}

func TestAnotherVersionIsNamed(t *testing.T) {
	if _, _, err := dial(t, 99, nil); err == nil || !strings.Contains(err.Error(), "protocol 99") {
		t.Errorf("got %v", err)
	}
}

func TestAGuestThatBreaksTheProtocolIsEnded(t *testing.T) {
	for name, answer := range map[string]func(*wire.Conn, net.Conn){
		"garbage":        func(_ *wire.Conn, raw net.Conn) { _, _ = io.WriteString(raw, "this is no frame") },
		"unknown stream": func(c *wire.Conn, _ net.Conn) { _ = c.Send(2, &wire.Exit{}) },
		"wrong channel":  func(c *wire.Conn, _ net.Conn) { _ = c.Send(1, &wire.Data{Channel: 9}) },
		"host's message": func(c *wire.Conn, _ net.Conn) { _ = c.Send(1, &wire.Exec{}) },
		"long name": func(c *wire.Conn, _ net.Conn) {
			_ = c.Send(0, &wire.Connected{Failure: "x", Host: strings.Repeat("a", maxHost+1)})
		},
		"overrun": func(c *wire.Conn, _ net.Conn) {
			_ = c.Send(1, &wire.Data{Channel: wire.Stdout, Bytes: make([]byte, 2<<20)})
		},
	} {
		c, aborted, err := dial(t, wire.Version, answer)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.Exec(t.Context(), sandbox.Command{Script: "true"}); !errors.Is(err, sandbox.ErrGone) || !errors.Is(err, wire.ErrProtocol) {
			t.Errorf("%s: %v", name, err)
		}
		<-aborted
	}
}

func TestASilentGuestHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, _ := net.Pipe()
		if _, err := Boot(t.Context(), host, &wire.Boot{}, nil, Network{}, nil); err == nil || !strings.Contains(err.Error(), "did not answer in 30s") {
			t.Errorf("with no greeting: %v", err)
		}
		c, aborted, err := dial(t, wire.Version, func(_ *wire.Conn, raw net.Conn) { _, _ = io.Copy(io.Discard, raw) })
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		exit, err := c.Exec(ctx, sandbox.Command{Script: "true"})
		if !exit.Stopped || !errors.Is(err, sandbox.ErrGone) || time.Since(start) != time.Minute+killGrace {
			t.Errorf("with no exit: %+v and %v after %v", exit, err, time.Since(start))
		}
		<-aborted
	})
}

func TestTheGuestsWordsAreTamed(t *testing.T) {
	c, _, err := dial(t, wire.Version, func(c *wire.Conn, _ net.Conn) {
		_ = c.Send(1, &wire.Exit{Status: 3, Dir: "relative", Names: append([]string{"\x1b[2J\n"}, make([]string, 99)...)})
	})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	exit, err := c.Exec(t.Context(), sandbox.Command{Script: "true"})
	if err != nil || exit.Status != 3 || exit.Dir != "" || len(exit.Names) != 5 || exit.Names[0] != "?[2J?" {
		t.Errorf("got %+v, %v", exit, err)
	}
}

func TestAGuestsClockIsKeptJustAhead(t *testing.T) {
	const ms = time.Millisecond
	sent := time.Unix(1000, 0)
	for _, c := range []struct{ guest, received, want time.Duration }{
		{-200 * ms, 10 * ms, 230 * ms},
		{5 * ms, 10 * ms, 25 * ms},
		{25 * ms, 10 * ms, 0},
		// It may have been read at the last moment.
		{150 * ms, 300 * ms, 170 * ms},
		{time.Hour, 10 * ms, 30*ms - time.Hour},
		// The host was stopped before it read the answer.
		{25 * ms, time.Hour, 0},
		{-time.Second, time.Hour, 1020 * ms},
	} {
		if got := clockStep(sent, sent.Add(c.guest), sent.Add(c.received)); got != c.want {
			t.Errorf("%+v gives %v", c, got)
		}
	}
}
