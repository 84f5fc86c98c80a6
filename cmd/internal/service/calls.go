package service

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	maxCallID = 256
	// callPage is how many calls one list holds.
	callPage = 1000
)

// Do runs a call, which waits for an approval up to wait.
//
// A call with an ID runs once, however often it comes, and goes on if ctx ends.
// Only the request that started it gets its output. One without an ID ends with ctx.
func (s *Service) Do(ctx context.Context, c Caller, ref string, call supervisor.Call, wait time.Duration) (result supervisor.Result, err error) {
	if len(call.ID) > maxCallID {
		return result, Refuse(api.Invalid, "the call's id has %d bytes, and may have %d", len(call.ID), maxCallID)
	}
	if s.IsFront() {
		return s.doAfar(ctx, c, ref, call, wait)
	}
	if call.DryRun {
		err = s.review(ctx, c, ref, act, func(ctx context.Context, h *held) error {
			result = h.session.Do(ctx, call)
			return nil
		})
		return result, err
	}
	digest, err := digestOf(call)
	if err != nil {
		return result, Refuse(api.Invalid, "the call's input is not JSON: %v", err)
	}
	var outputs gate
	defer outputs.shut()
	recent := new(tail)
	call.Stdout, call.Stderr = &tap{recent, false, outputs.guard(call.Stdout)}, &tap{recent, true, outputs.guard(call.Stderr)}
	return s.perform(ctx, c, ref, order{
		id: call.ID, name: call.Name[:min(len(call.Name), 128)], digest: digest, wait: wait, input: transcribed(call.Input), tail: recent,
		expect: func(session *supervisor.Session) { session.Expect(call) },
		do: func(ctx context.Context, session *supervisor.Session, id string) supervisor.Result {
			call.ID = id
			return session.Do(ctx, call)
		},
	})
}

// Run runs the command of an Exec, which ends with ctx. prepare gets the context of the run, which the session's end cancels too.
// asked gets the id of each approval that it waits for.
func (s *Service) Run(ctx context.Context, c Caller, ref string, e api.Exec, asked func(id string), prepare func(context.Context) supervisor.Command) (supervisor.Result, error) {
	wait := millis(min(max(e.WaitMS, 0), 86_400_000))
	input := inputOf("command", cmp.Or(e.Script, cli.ShellJoin(e.Args...)))
	return s.perform(ctx, c, ref, order{name: "Bash", input: input, wait: wait, asked: asked, do: func(ctx context.Context, session *supervisor.Session, id string) supervisor.Result {
		command := prepare(ctx)
		command.ID = id
		return session.Run(ctx, command)
	}})
}

// Reply returns the block that answers a model's call.
func (s *Service) Reply(call supervisor.Call, result supervisor.Result) (json.RawMessage, error) {
	for _, image := range result.Images {
		// That fetches it from a fleet. The reply says if it is missing.
		if content, err := s.openArtifact(image.ID); err == nil {
			content.Close()
		}
	}
	return s.sup.Reply(call, result)
}

// digestOf does not depend on how the JSON was spaced or ordered.
func digestOf(call supervisor.Call) (string, error) {
	text, err := json.Marshal(call)
	if err != nil {
		return "", err
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return "", err
	}
	sum := sha256.New()
	err = json.NewEncoder(sum).Encode(value)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// A gate keeps a call that outlives its request from that request's writers.
type gate struct {
	mu     sync.Mutex
	closed bool
}

type gated struct {
	*gate
	to io.Writer
}

func (g *gate) guard(w io.Writer) io.Writer {
	if w == nil {
		return nil
	}
	return gated{g, w}
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

func (g gated) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return 0, io.ErrClosedPipe
	}
	return g.to.Write(p)
}

// Calls lists a page of a session's calls, from after a Seq.
func (s *Service) Calls(c Caller, ref string, after int64) ([]api.CallRecord, error) {
	record, err := s.find(c, ref, read)
	if err != nil {
		return nil, err
	}
	return s.store.Calls(record.ID, after, callPage)
}

// Call returns what is recorded of a call.
func (s *Service) Call(c Caller, ref, id string) (api.CallRecord, error) {
	record, err := s.find(c, ref, read)
	if err != nil {
		return api.CallRecord{}, err
	}
	call, err := s.store.Call(record.ID, id)
	if errors.Is(err, store.ErrMissing) {
		err = Refuse(api.NotFound, "the session has no call %.100q", id)
	}
	return recorded(call), err
}

// Cancel stops a call if it is running, and returns its record.
func (s *Service) Cancel(c Caller, ref, id string) (api.CallRecord, error) {
	record, err := s.find(c, ref, act)
	if err != nil {
		return api.CallRecord{}, err
	}
	if f := s.flying(record.ID, id); f != nil {
		f.cancel(nil)
		<-f.done
	}
	return s.Call(c, record.ID, id)
}

// Jobs lists a session's background jobs.
func (s *Service) Jobs(ctx context.Context, c Caller, ref string) (jobs []supervisor.Job, err error) {
	if record, err := s.find(c, ref, read); err != nil || record.Holder == "" {
		return nil, err
	}
	err = s.review(ctx, c, ref, read, func(_ context.Context, h *held) error {
		jobs = h.session.Jobs()
		return nil
	})
	return jobs, err
}

// Tools lists a session's tools, with those that its policy declares.
func (s *Service) Tools(ctx context.Context, c Caller, ref string) (tools []supervisor.Tool, err error) {
	err = s.review(ctx, c, ref, read, func(_ context.Context, h *held) error {
		tools = h.session.Tools()
		return nil
	})
	return tools, err
}
