package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/api"
)

type inPort struct {
	InSession
	Port int `path:"port" minimum:"1" maximum:"65535"`
}

func socketRoutes(r router) {
	const upgraded = "A WebSocket."
	writes(r, op("exec", "GET /sessions/{session}/exec", "Run a command or a terminal over a WebSocket").
		about(`The client sends {"exec": {"args" or "script", "stdin", "terminal": {"rows", "cols"}, "wait_ms", "output": "merged" or "bounded", "changes"}}, and after the server's {"started": true}, `+
			`input as binary messages, {"resize": {"rows", "cols"}} and {"eof": true}. The server sends output as binary messages whose first byte is `+
			`1 for stdout or 2 for stderr, {"approval": ID} when it begins to wait for one, and last {"result": …} or {"problem": …}. The command ends with the connection.`).
		gives(http.StatusSwitchingProtocols, upgraded, "", nil), r.exec)
	writes(r, op("tunnel", "GET /sessions/{session}/ports/{port}", "Connect to a port in the sandbox over a WebSocket").
		about(`Binary messages carry the bytes, and {"eof": true} ends those of its sender.`).
		gives(http.StatusSwitchingProtocols, upgraded, "", nil), r.tunnel)
}

func checkUpgrade(w http.ResponseWriter, r *http.Request) error {
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return nil
	}
	w.Header().Set("Upgrade", "websocket")
	return withStatus(http.StatusUpgradeRequired, service.Refuse(api.Invalid, "this route is a WebSocket"))
}

// A socket is a WebSocket whose context ends when the client has gone.
type socket struct {
	conn *websocket.Conn
	ctx  context.Context
	hang context.CancelCauseFunc
}

// accept returns nil if it has refused the request. Otherwise close must follow.
func accept(w http.ResponseWriter, r *http.Request) *socket {
	// The gatekeeper has checked the origin.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil
	}
	conn.SetReadLimit(maxJSON)
	s := &socket{conn: conn}
	s.ctx, s.hang = context.WithCancelCause(r.Context())
	// While input is not being taken, only a write can find that the client has gone.
	go func() {
		for s.ctx.Err() == nil {
			select {
			case <-s.ctx.Done():
			case <-time.After(time.Second):
				s.tell(context.WithoutCancel(s.ctx), api.SocketControl{})
			}
		}
	}()
	return s
}

func (s *socket) tell(ctx context.Context, c api.SocketControl) {
	if err := wsjson.Write(ctx, s.conn, c); err != nil {
		s.hang(nil)
	}
}

// close sends a last message, unless that is zero.
func (s *socket) close(last api.SocketControl) {
	if last != (api.SocketControl{}) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), writePatience)
		defer cancel()
		s.tell(ctx, last)
	}
	s.hang(nil)
	_ = s.conn.Close(websocket.StatusNormalClosure, "") // It is closed either way.
}

// next returns a binary message's data, or a text message's SocketControl.
func (s *socket) next(ctx context.Context) (data []byte, control api.SocketControl, err error) {
	kind, data, err := s.conn.Read(ctx)
	if err != nil || kind == websocket.MessageBinary {
		return data, control, err
	}
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&control); err != nil {
		return nil, control, malformed("a text message is not one of this route's: %v", err)
	}
	return nil, control, nil
}

// listen passes the client's bytes on until it has gone. What cannot be passed on is dropped.
func (s *socket) listen(input io.Writer, heed func(api.SocketControl)) {
	for {
		// A context that ended would close the connection before the last message.
		data, control, err := s.next(context.WithoutCancel(s.ctx))
		if p, ok := errors.AsType[*api.Problem](err); ok {
			s.hang(p)
			return
		} else if err != nil {
			s.hang(nil)
			return
		}
		if heed(control); len(data) > 0 {
			_, _ = input.Write(data)
		}
	}
}

// A socketWriter sends each write as a binary message, after its mark if it has one.
type socketWriter struct {
	ctx  context.Context
	to   *socket
	mark []byte
}

// writer gives a write that blocks a moment to finish after ctx ends, since giving up closes the connection.
func (s *socket) writer(ctx context.Context, mark ...byte) socketWriter {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })
	return socketWriter{later, s, mark}
}

func (w socketWriter) Write(p []byte) (int, error) {
	if err := w.to.conn.Write(w.ctx, websocket.MessageBinary, append(w.mark[:len(w.mark):len(w.mark)], p...)); err != nil {
		w.to.hang(nil)
		return 0, err
	}
	return len(p), nil
}

func (s *Server) tunnel(w http.ResponseWriter, r *http.Request, c service.Caller, in *inPort) error {
	if err := checkUpgrade(w, r); err != nil {
		return err
	}
	return s.svc.Tunnel(r.Context(), c, in.Session, in.Port, func(ctx context.Context, inside sandbox.Conn) {
		ws := accept(w, r.WithContext(ctx))
		if ws == nil {
			return
		}
		defer context.AfterFunc(ws.ctx, func() { inside.Close() })()
		sent, finish := context.WithCancel(ws.ctx)
		defer finish()
		go ws.listen(inside, func(control api.SocketControl) {
			if control.EOF {
				_ = inside.CloseWrite() // If it has gone, the other direction finds out.
				finish()
			}
		})
		out := ws.writer(ws.ctx)
		_, err := io.Copy(out, inside)
		if err == nil {
			ws.tell(out.ctx, api.SocketControl{EOF: true})
			<-sent.Done()
		}
		if err != nil || ws.ctx.Err() != nil {
			ws.hang(nil)
			_ = ws.conn.CloseNow() // A connection that broke must not pass for one that ended.
			return
		}
		ws.close(api.SocketControl{})
	})
}
