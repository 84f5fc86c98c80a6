package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/cordon-run/cordon/supervisor"
)

// CallOptions adjust one call.
type CallOptions struct {
	// Wait is how long the call waits for a person's approval. Without it, the
	// result is needs_approval at once, and the same call is to be sent again.
	Wait time.Duration
}

func (o CallOptions) on(r request) request {
	if o.Wait <= 0 {
		return r
	}
	return r.where("wait_ms", strconv.FormatInt(o.Wait.Milliseconds(), 10))
}

// Do runs a call, and streams text to its Stdout and Stderr if they are set.
//
// A call with an ID runs once, however often it is sent, and goes on if ctx ends:
// Cancel stops it. One without an ID ends with ctx.
func (c *Client) Do(ctx context.Context, session string, call supervisor.Call, o CallOptions) (result supervisor.Result, err error) {
	r := o.on(at(http.MethodPost, "sessions", session, "calls").with(call))
	if call.Stdout == nil && call.Stderr == nil {
		return fetch[supervisor.Result](ctx, c, r)
	}
	writers := map[string]io.Writer{"stdout": call.Stdout, "stderr": call.Stderr}
	for event, err := range c.stream(ctx, r) {
		if err != nil {
			return result, err
		}
		if event.name == "result" {
			err = json.Unmarshal(event.data, &result)
			return result, err
		}
		if w := writers[event.name]; w != nil {
			var output Output
			if err = json.Unmarshal(event.data, &output); err == nil {
				_, err = io.WriteString(w, output.Text)
			}
			if err != nil {
				return result, err
			}
		}
	}
	return result, fmt.Errorf("the call's stream ended before its result: %w", io.ErrUnexpectedEOF)
}

// Reply runs a tool call as it came from Anthropic's or OpenAI's model, and
// returns the block that goes back to it.
func (c *Client) Reply(ctx context.Context, session string, block json.RawMessage, o CallOptions) (json.RawMessage, error) {
	return fetch[json.RawMessage](ctx, c, o.on(at(http.MethodPost, "sessions", session, "tool-calls").with(block)))
}

// Tools returns the "tools" array of a request to the model of "anthropic" or
// "openai": the provider's own tool types if native, and otherwise Cordon's tools.
func (c *Client) Tools(ctx context.Context, provider string, native bool) (json.RawMessage, error) {
	return fetch[json.RawMessage](ctx, c, at(http.MethodGet, "tools", provider).where("native", strconv.FormatBool(native)))
}

// SessionTools lists a session's tools, with those that its policy declares.
func (c *Client) SessionTools(ctx context.Context, session string) ([]supervisor.Tool, error) {
	return list[supervisor.Tool](ctx, c, at(http.MethodGet, "sessions", session, "tools"))
}

// Calls lists up to 1,000 of a session's calls that came after the Seq after.
func (c *Client) Calls(ctx context.Context, session string, after int64) ([]CallRecord, error) {
	return list[CallRecord](ctx, c, at(http.MethodGet, "sessions", session, "calls").where("after", strconv.FormatInt(after, 10)))
}

// Call returns what is recorded of a call.
func (c *Client) Call(ctx context.Context, session, id string) (CallRecord, error) {
	return fetch[CallRecord](ctx, c, at(http.MethodGet, "sessions", session, "calls", id))
}

// Cancel stops a call if it is running, and returns its record.
func (c *Client) Cancel(ctx context.Context, session, id string) (CallRecord, error) {
	return fetch[CallRecord](ctx, c, at(http.MethodPost, "sessions", session, "calls", id, "cancel"))
}

// StartJob runs a command in the background. The result's Job names it.
func (c *Client) StartJob(ctx context.Context, session string, j NewJob) (supervisor.Result, error) {
	return fetch[supervisor.Result](ctx, c, at(http.MethodPost, "sessions", session, "jobs").with(j))
}

// Jobs lists a session's background jobs.
func (c *Client) Jobs(ctx context.Context, session string) ([]supervisor.Job, error) {
	return list[supervisor.Job](ctx, c, at(http.MethodGet, "sessions", session, "jobs"))
}

// ReadJob returns a job's new output, once the job has ended or wait has passed.
func (c *Client) ReadJob(ctx context.Context, session, job string, wait time.Duration) (supervisor.Result, error) {
	return fetch[supervisor.Result](ctx, c, CallOptions{wait}.on(at(http.MethodPost, "sessions", session, "jobs", job, "read")))
}

// WriteJob writes to the input of a job that was started with Stdin.
func (c *Client) WriteJob(ctx context.Context, session, job string, in JobInput) (supervisor.Result, error) {
	return fetch[supervisor.Result](ctx, c, at(http.MethodPost, "sessions", session, "jobs", job, "write").with(in))
}

// KillJob ends a job, and returns the rest of its output.
func (c *Client) KillJob(ctx context.Context, session, job string) (supervisor.Result, error) {
	return fetch[supervisor.Result](ctx, c, at(http.MethodDelete, "sessions", session, "jobs", job))
}
