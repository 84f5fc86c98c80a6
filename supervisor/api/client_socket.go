package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/cordon-run/cordon/supervisor"
)

// Streams are an Exec's ends on the client's side. Any may be nil.
type Streams struct {
	// Stdin is not read until the command has been let through. A read that blocks may outlast Exec.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Resized        <-chan TerminalSize
	// Asked is given the id of each approval that the command waits for. Output waits until it returns.
	Asked func(approval string)
}

// Exec runs a command, and passes its input and output on whole, as they come.
// The command ends with ctx.
func (c *Client) Exec(ctx context.Context, session string, e Exec, s Streams) (supervisor.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := c.dial(ctx, at(http.MethodGet, "sessions", session, "exec"))
	if err != nil {
		return supervisor.Result{}, err
	}
	defer conn.CloseNow() //nolint:errcheck // All has been said.
	e.Stdin = s.Stdin != nil
	if err := wsjson.Write(ctx, conn, SocketControl{Exec: &e}); err != nil {
		return supervisor.Result{}, err
	}
	outputs := map[byte]io.Writer{StdoutMark: s.Stdout, StderrMark: s.Stderr}
	for {
		data, control, err := receive(ctx, conn)
		switch {
		case err != nil:
			return supervisor.Result{}, err
		case control.Result != nil:
			return *control.Result, nil
		case control.Approval != "" && s.Asked != nil:
			s.Asked(control.Approval)
		case control.Started:
			go sendSizes(ctx, conn, s.Resized)
			if s.Stdin != nil {
				go sendBytes(ctx, conn, s.Stdin)
			}
		case len(data) > 0:
			if _, err := cmp.Or(outputs[data[0]], io.Discard).Write(data[1:]); err != nil {
				return supervisor.Result{}, err
			}
		}
	}
}

// Tunnel joins a connection to a port in the sandbox, until both sides have
// finished. If local has a CloseWrite method, it learns of the sandbox's end that way.
func (c *Client) Tunnel(ctx context.Context, session string, port int, local io.ReadWriter) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := c.dial(ctx, at(http.MethodGet, "sessions", session, "ports", strconv.Itoa(port)))
	if err != nil {
		return err
	}
	defer conn.CloseNow() //nolint:errcheck // All has been said.
	go sendBytes(ctx, conn, local)
	for {
		data, control, err := receive(ctx, conn)
		if websocket.CloseStatus(err) == websocket.StatusNormalClosure {
			return nil
		}
		if half, ok := local.(interface{ CloseWrite() error }); control.EOF && !ok {
			return nil
		} else if control.EOF {
			err = half.CloseWrite()
		} else if len(data) > 0 {
			_, err = local.Write(data)
		}
		if err != nil {
			return err
		}
	}
}

func (c *Client) dial(ctx context.Context, r request) (*websocket.Conn, error) {
	target, err := c.url(r)
	if err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		conn, resp, err := websocket.Dial(ctx, target, &websocket.DialOptions{HTTPClient: c.http, HTTPHeader: c.header(nil)})
		if err == nil {
			conn.SetReadLimit(-1)
			return conn, nil
		}
		if resp == nil || resp.Body == nil {
			return nil, fmt.Errorf("reach Cordon's server: %w", err)
		}
		if problem := readProblem(resp); !waitToRetry(ctx, try, problem, resp) {
			return nil, problem
		}
	}
}

// receive returns a binary message's data, or a text message's SocketControl.
func receive(ctx context.Context, conn *websocket.Conn) (data []byte, control SocketControl, err error) {
	kind, data, err := conn.Read(ctx)
	if err != nil {
		return nil, control, fmt.Errorf("the connection to Cordon's server ended: %w", err)
	}
	if kind == websocket.MessageBinary {
		return data, control, nil
	}
	if err = json.Unmarshal(data, &control); control.Problem != nil {
		err = control.Problem
	}
	return nil, control, err
}

// sendBytes leaves it to the reader of conn to find that it has failed.
func sendBytes(ctx context.Context, conn *websocket.Conn, from io.Reader) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if n > 0 && conn.Write(ctx, websocket.MessageBinary, buffer[:n]) != nil {
			return
		}
		if err != nil {
			_ = wsjson.Write(ctx, conn, SocketControl{EOF: true})
			return
		}
	}
}

func sendSizes(ctx context.Context, conn *websocket.Conn, sizes <-chan TerminalSize) {
	for {
		select {
		case size, open := <-sizes:
			if !open || wsjson.Write(ctx, conn, SocketControl{Resize: &size}) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
