// Package mcpserver serves a Service's sessions by the Model Context Protocol,
// over stdio and streamable HTTP.
//
// "Old" stands for the revisions that begin with initialize, and "new" for
// 2026-07-28 and later, in which each request stands alone.
package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

// Revisions are dates, and so compare as text.
const (
	firstWithLinks = "2025-06-18"
	lastOld        = "2025-11-25"
	firstNew       = "2026-07-28"
)

// Options set up a Server.
type Options struct {
	Version string
	// Log is by default silent.
	Log *slog.Logger
}

// A Server answers any number of clients.
type Server struct {
	svc *service.Service
	log *slog.Logger
	sdk *mcp.Server
	// key signs tickets.
	key []byte
	// heartbeat is the longest that a call stays silent, and reissueGrace how long
	// one with an id runs on after its connection broke.
	heartbeat, reissueGrace time.Duration
	// resourcePage is the most in one list.
	resourcePage int
	waiters      waiters
	memo         memo
	// news holds, by a session's id, a note for its next result.
	news sync.Map
}

// New returns a Server that has no clients yet.
func New(svc *service.Service, o Options) *Server {
	s := &Server{
		svc: svc, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), key: svc.SigningKey(),
		heartbeat: 10 * time.Second, reissueGrace: 30 * time.Second, resourcePage: 500,
	}
	s.sdk = mcp.NewServer(&mcp.Implementation{Name: "cordon", Title: "Cordon", Version: o.Version}, &mcp.ServerOptions{
		// There are no prompts, but the SDK answers prompts/list, and what answers must say so.
		Capabilities:      &mcp.ServerCapabilities{Tools: new(mcp.ToolCapabilities), Resources: new(mcp.ResourceCapabilities), Prompts: new(mcp.PromptCapabilities)},
		SetCacheable:      func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { *c = private },
		CompletionHandler: s.complete,
		GetSessionID:      func() string { return rand.Text() + svc.Tag() },
	})
	s.sdk.AddTool(&mcp.Tool{Name: anyTool, InputSchema: map[string]string{"type": "object"}}, s.callTool)
	s.sdk.AddResourceTemplate(&artifactTemplate, s.readResource)
	s.sdk.AddReceivingMiddleware(s.dispatch)
	return s
}

// private is for every answer, since each depends on the caller and may change at any time.
var private = mcp.Cacheable{CacheScope: "private"}

// A Place finds the session that a client works in.
type Place interface {
	// Peek returns it as it is. If there is none yet, the error is api.NotFound, and Mode is still set.
	Peek() (api.Session, error)
	// Enter returns it ready for calls. news is what the model should know of that.
	Enter(ctx context.Context) (session api.Session, news string, err error)
}

// A client is the other side of one request.
type client struct {
	caller service.Caller
	place  Place
	// former returns the id of the session that one has replaced, if any.
	former func(api.Session) string
	// connection ends when the answer can no longer be delivered.
	connection context.Context
	// keepAlive shows that the connection lives, without a message.
	keepAlive func()
	// onPending is told of an approval that the client has left open.
	onPending func(id string)
}

type clientKey struct{}

func withClient(ctx context.Context, c *client) context.Context {
	return context.WithValue(ctx, clientKey{}, c)
}

func clientFrom(ctx context.Context) *client {
	c, _ := ctx.Value(clientKey{}).(*client)
	return c
}

// errBroken ends a request whose client may come back for the result.
var errBroken = errors.New("the client's connection broke")

// dispatch stands in for the SDK's own tables of tools and resources, as ours depend on the session.
func (s *Server) dispatch(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
		defer func() { // The SDK runs this on a goroutine of its own.
			if cause := recover(); cause != nil {
				s.log.Error("an MCP handler panicked", "method", method, "cause", cause, "stack", string(debug.Stack()))
				result, err = nil, rpcError(fmt.Errorf("the server failed: %v", cause))
			}
		}()
		c := clientFrom(ctx)
		if c == nil {
			return next(ctx, method, req)
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(c.connection, func() {
			if cause := context.Cause(c.connection); !errors.Is(cause, context.Canceled) {
				cancel(cause)
			}
			cancel(errBroken)
		})()

		switch req := req.(type) {
		case *mcp.ServerRequest[*mcp.InitializeParams]:
			// The SDK would answer with an old revision, and then treat the client as a new one.
			if req.Params != nil && req.Params.ProtocolVersion >= firstNew {
				req.Params.ProtocolVersion = lastOld
			}
		case *mcp.ListToolsRequest:
			return s.listTools(ctx, c, req.Params)
		case *mcp.ReadResourceRequest:
			result, err := next(ctx, method, req)
			return result, mendNotFound(req, err)
		case *mcp.ListResourcesRequest:
			return s.listResources(c, req.Params)
		case *mcp.CallToolRequest:
			ctx, req.Params.Name = context.WithValue(ctx, toolKey{}, req.Params.Name), anyTool
		}
		result, err = next(ctx, method, req)
		switch result := result.(type) {
		case *mcp.InitializeResult:
			if err == nil {
				result.Instructions = instructions(c.place)
			}
		case *mcp.DiscoverResult:
			if err == nil {
				result.Instructions = instructions(c.place)
			}
		}
		return result, err
	}
}

// enter returns the client's session, and keeps any news of it for the next result.
func (s *Server) enter(ctx context.Context, c *client) (api.Session, error) {
	session, news, err := c.place.Enter(ctx)
	if news != "" && err == nil {
		s.news.Store(session.ID, news)
	}
	return session, err
}

func invalid(format string, args ...any) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf(format, args...)}
}

func badCursor(cursor string) error {
	return invalid("the cursor %.100q is not one that this server gave", cursor)
}

func rpcError(err error) *jsonrpc.Error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
}

func instructions(place Place) string {
	changes := "Your changes stay in the sandbox until the user has reviewed and applied them, so tools that work on the user's machine do not see them: " +
		"do all reading, editing and running of the project with these tools. Changes and Diff show what you have changed. " +
		"Checkpoint and Rollback undo anything in the workspace, also what a command did."
	session, _ := place.Peek() // Any error comes again with the first call.
	if session.Mode == spec.WriteThrough {
		changes = "Your changes there reach the user's folder at once."
	}
	if session.Brief {
		changes += "\n\n" + supervisor.BriefInstructions
	}
	return "These tools run in a Linux sandbox, not on the user's machine. The project is at /workspace, and the user's other files and credentials are out of reach. " +
		changes + "\n\n" +
		"The network reaches only the hosts that the user's policy allows. The policy may also deny a call, or have a person approve it first. " +
		"A result that was refused says why and what would allow it: tell the user, and do not look for a way round.\n\n" +
		"Run servers and long work with Bash's run_in_background, and follow them with JobOutput. " +
		"Files that you write for the user to fetch, by default those under out/, come back as links to resources."
}
