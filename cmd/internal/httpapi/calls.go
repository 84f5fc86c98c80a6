package httpapi

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// maxCall bounds a call's body. Larger files are for the route that streams them.
const maxCall = 16 << 20

type newCall struct {
	InSession
	WaitMS int64 `query:"wait_ms" minimum:"0" maximum:"86400000" doc:"How long to wait for a person's approval. Without it, the status is needs_approval at once."`
}

type inCall struct {
	InSession
	Call string `path:"call" doc:"A call's id."`
}

const idempotency = "A call with an id runs once: sent again, it returns the recorded result, or waits for it. " +
	"It goes on if the client disconnects. A call without an id is cancelled then."

func callRoutes(r router) {
	svc := r.svc
	object := &huma.Schema{Type: huma.TypeObject}
	call := &huma.Schema{
		Type: huma.TypeObject, Description: "A call, or a tool call as it came from Anthropic's or OpenAI's model.",
		Properties: map[string]*huma.Schema{
			"id": {Type: huma.TypeString}, "name": {Type: huma.TypeString}, "input": object,
			"changes": {Type: huma.TypeBoolean}, "dry_run": {Type: huma.TypeBoolean}, "tier": {Type: huma.TypeString},
		},
		Examples: []any{json.RawMessage(`{"id": "1", "name": "Bash", "input": {"command": "ls"}}`)},
	}
	const streamed = `The result. With "Accept: text/event-stream", the events stdout and stderr, each {"text": "…"}, and last result or problem.`
	writes(r, op("runCall", "POST /sessions/{session}/calls", "Run a call").at(byService).about(idempotency).takes(jsonType, call).
		gives(http.StatusOK, streamed, jsonType, schemaOf[supervisor.Result](r)).givesRaw("", eventsType),
		func(w http.ResponseWriter, req *http.Request, c service.Caller, in *newCall) error {
			return runCall(svc, w, req, c, in, func(_ supervisor.Call, result supervisor.Result) (supervisor.Result, error) { return result, nil })
		})
	writes(r, op("answerToolCall", "POST /sessions/{session}/tool-calls", "Run a model's tool call, and answer in the model's shape").at(byService).
		about(idempotency).takes(jsonType, call).
		gives(http.StatusOK, "The block that goes back to the model. It streams as a call's result does.", jsonType, object).givesRaw("", eventsType),
		func(w http.ResponseWriter, req *http.Request, c service.Caller, in *newCall) error {
			return runCall(svc, w, req, c, in, svc.Reply)
		})
	type page struct {
		InSession
		After int64 `query:"after" minimum:"0" doc:"The seq of the last call of the page before. A page has up to 1,000."`
	}
	lists(r, op("listCalls", "GET /sessions/{session}/calls", "List calls, oldest first").at(anywhere),
		func(_ context.Context, c service.Caller, in *page) ([]api.CallRecord, error) {
			return svc.Calls(c, in.Session, in.After)
		})
	returns(r, op("getCall", "GET /sessions/{session}/calls/{call}", "Get a call's state and result").at(anywhere),
		func(_ context.Context, c service.Caller, in *inCall) (api.CallRecord, error) {
			return svc.Call(c, in.Session, in.Call)
		})
	returns(r, op("cancelCall", "POST /sessions/{session}/calls/{call}/cancel", "Stop a call if it is running").at(ifHeld),
		func(_ context.Context, c service.Caller, in *inCall) (api.CallRecord, error) {
			return svc.Cancel(c, in.Session, in.Call)
		})
	toolRoutes(r)
}

func toolRoutes(r router) {
	type provider struct {
		Provider string `path:"provider" enum:"anthropic,openai"`
		Native   bool   `query:"native" doc:"Gives the provider's own shell and editor tools in place of Cordon's."`
	}
	returns(r, op("getToolDefinitions", "GET /tools/{provider}", "Get the tools array of a request to a model"),
		func(_ context.Context, _ service.Caller, in *provider) (json.RawMessage, error) {
			return supervisor.Definitions(in.Provider, in.Native)
		})
	lists(r, op("listTools", "GET /sessions/{session}/tools", "List a session's tools, with those that its policy declares"),
		func(ctx context.Context, c service.Caller, in *InSession) ([]supervisor.Tool, error) {
			return r.svc.Tools(ctx, c, in.Session)
		})
}

// runCall answers with what shape makes of the result.
func runCall[T any](svc *service.Service, w http.ResponseWriter, r *http.Request, c service.Caller, in *newCall, shape func(supervisor.Call, supervisor.Result) (T, error)) error {
	if err := c.MayAct(); err != nil {
		return err
	}
	data, err := readBody(r, maxCall)
	if err != nil {
		return err
	}
	call, err := supervisor.ParseCall(data)
	if err != nil {
		return malformed("%v", err)
	}
	do := func() (answer T, err error) {
		result, err := svc.Do(r.Context(), c, in.Session, call, time.Duration(in.WaitMS)*time.Millisecond)
		if err != nil {
			return answer, err
		}
		return shape(call, result)
	}
	if !strings.Contains(r.Header.Get("Accept"), eventsType) {
		answer, err := do()
		if err == nil {
			writeJSON(w, http.StatusOK, jsonType, answer)
		}
		return err
	}

	events := newEventStream(w)
	stdout, stderr := events.text("stdout"), events.text("stderr")
	call.Stdout, call.Stderr = stdout, stderr
	answer, err := do()
	stdout.finish()
	stderr.finish()
	if err == nil {
		_ = send(events, "result", 0, answer) // A client that has gone cannot be told.
	}
	return events.end(err)
}
