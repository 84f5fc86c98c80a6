package mcpserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/trace"

	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	// requestHeader leads from a message to its request. The SDK gives a handler a
	// message's own headers, but the context of the request that began the session.
	requestHeader = "Cordon-Request"
)

// A web is the streamable HTTP transport.
type web struct {
	*Server
	mode spec.Mode
	// Only the stateful handler can ask an old client a question, and only the stateless one takes a new client.
	stateful, stateless http.Handler
	links               *links

	mu       sync.Mutex
	owns     map[service.Caller]*own
	requests map[string]*request
}

// A request is one that is being answered.
type request struct {
	client
	owner owner
}

// Mounts returns the handlers for httpapi.Options. mode is that of the server's default workspace.
func (s *Server) Mounts(mode spec.Mode) map[string]http.Handler {
	w := &web{Server: s, mode: mode, links: &links{idle: time.Hour, most: 1000}, owns: map[service.Caller]*own{}, requests: map[string]*request{}}
	handler := func(stateless bool) http.Handler {
		// httpapi checks the host, and ServeHTTP the size.
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.sdk },
			&mcp.StreamableHTTPOptions{Stateless: stateless, DisableLocalhostProtection: true, MaxRequestBodyBytes: -1})
	}
	w.stateful, w.stateless = handler(false), handler(true)
	s.sdk.AddReceivingMiddleware(w.identify)
	go func() {
		<-s.svc.Stopping()
		w.links.stop()
	}()
	// With {session}, httpapi would pass requests to a process that has not seen the client's others.
	return map[string]http.Handler{"/mcp": w, "/v1/sessions/{ref}/mcp": w}
}

func (h *web) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if front := h.svc.Tagged(r.Header.Get(sessionHeader)); front != nil {
		httpapi.Relay(w, r, front, func(err error) { httpapi.Fail(w, err) })
		return
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	out := &stream{w: w}
	defer out.end()
	req := &request{owner: owner{service.CallerFrom(ctx), r.PathValue("ref")}}
	req.client = client{caller: req.owner.caller, connection: ctx, keepAlive: out.keepAlive, onPending: func(string) {}}
	if err := h.locate(req); err != nil {
		httpapi.Fail(w, err)
		return
	}
	r = r.Clone(ctx)
	method, ok := readMessage(w, r)
	if !ok {
		return
	}

	handler := h.stateless
	switch id := r.Header.Get(sessionHeader); {
	case r.Header.Get(versionHeader) >= firstNew:
	case id != "":
		leave, found := h.links.enter(id, req.owner, r.Method, cancel)
		if !found {
			httpapi.Fail(w, service.Refuse(api.NotFound, "this token has no such MCP session here; send initialize to begin another"))
			return
		}
		defer leave()
		handler = h.stateful
	case method == "initialize":
		handler = h.stateful
	}

	key := rand.Text()
	r.Header.Set(requestHeader, key)
	h.mu.Lock()
	h.requests[key] = req
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.requests, key)
	}()
	w.Header().Set("X-Accel-Buffering", "no") // A proxy would hold back progress and questions.
	handler.ServeHTTP(out, r)
}

// locate gives a request its place, unless the caller may not be there.
func (h *web) locate(req *request) error {
	if req.owner.ref != "" {
		req.place, req.former = named{h.svc, req.caller, req.owner.ref}, noFormer
		_, err := req.place.Peek()
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	o := h.owns[req.caller]
	if o == nil {
		o = &own{svc: h.svc, caller: req.caller, mode: h.mode}
		h.owns[req.caller] = o
	}
	req.place, req.former = o, o.former
	return req.caller.MayAct()
}

// readMessage answers the request if its body is bad, and otherwise leaves that to be read again.
func readMessage(w http.ResponseWriter, r *http.Request) (method string, ok bool) {
	if r.Method != http.MethodPost {
		return "", true
	}
	var data []byte
	var err error
	if r.ContentLength <= maxMessage {
		data, err = io.ReadAll(io.LimitReader(r.Body, maxMessage+1))
	}
	if r.ContentLength > maxMessage || len(data) > maxMessage {
		err = service.Refuse(api.TooLarge, "%s", tooLong)
	}
	if err != nil {
		httpapi.Fail(w, err)
		return "", false
	}
	data = bytes.TrimPrefix(data, byteOrderMark)
	messages, _, failure := decode(data)
	if failure != nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(refusalOf(outlineOf(data).id(), failure)) // A client that has gone cannot be told.
		return "", false
	}
	r.Body = io.NopCloser(bytes.NewReader(data))
	if first, ok := messages[0].(*jsonrpc.Request); ok {
		method = first.Method
	}
	return method, true
}

// identify gives a message the client of its request.
func (h *web) identify(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, message mcp.Request) (mcp.Result, error) {
		var req *request
		if extra := message.GetExtra(); extra != nil {
			h.mu.Lock()
			req = h.requests[extra.Header.Get(requestHeader)]
			h.mu.Unlock()
		}
		if req == nil {
			// A notification's request does not wait for it, and stdio has its client already.
			if strings.HasPrefix(method, "notifications/") || clientFrom(ctx) != nil {
				return next(ctx, method, message)
			}
			return nil, rpcError(errBroken)
		}
		ctx = trace.ContextWithSpan(ctx, trace.SpanFromContext(req.connection))
		result, err := next(withClient(ctx, &req.client), method, message)
		if session, ok := message.GetSession().(*mcp.ServerSession); ok && method == "initialize" && session.ID() != "" && err == nil {
			h.links.add(session, req.owner)
		}
		return result, err
	}
}
