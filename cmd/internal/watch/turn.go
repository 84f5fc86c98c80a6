package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cordon-run/cordon/supervisor/published"
)

// maxFailures keeps one task from using up the hour's turns.
const maxFailures = 3

// A turn is one attempt at a task.
type turn struct {
	*Watch
	*task
	known *threadState
	// outer is the watch's context, and armed the arming under which the scan began.
	outer, armed context.Context
	// thread, and the hand-over that is now in it, are as the last check found them.
	thread published.Thread
	now    published.HandOver
	// artifact is read when the models' work begins.
	artifact published.Artifact
	// used counts the tokens since the last step, and total those of the turn.
	used, total tokens
}

type tokens struct{ in, out int64 }

// A halt ends a turn before its reply.
type halt struct {
	stage, outcome, reason string
	// detail is not for commenters.
	detail string
	// wait is when to try again. With none, the task is over.
	wait time.Duration
	// quiet keeps it from the user, who has been told.
	quiet bool
}

func (h *halt) Error() string { return h.reason }

// takeTurn returns when to try again, or zero if the task is over. After an error it is not.
func (w *Watch) takeTurn(ctx, armed context.Context, thread string) (time.Duration, error) {
	known := w.state.Threads[thread]
	t := &turn{Watch: w, task: known.Task, known: known, outer: ctx, armed: armed, thread: published.Thread{ID: thread}}
	t.Confirmed = true
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(armed, cancel)()

	err := t.run(ctx)
	if err != nil && armed.Err() != nil {
		err = t.disarmed()
	}
	h, halted := errors.AsType[*halt](err)
	if t.outer.Err() != nil || err != nil && !halted {
		return 0, err
	}
	if halted {
		t.explain(h)
	}
	if halted && h.wait > 0 {
		return h.wait, nil
	}
	known.Task = nil
	return 0, nil
}

// explain tells of a halt, unless it is the one that has held the task before.
func (t *turn) explain(h *halt) {
	if held := h.stage + " " + h.outcome; t.Held != held {
		t.Held = held
		if t.step(h.stage, h.outcome, h.reason, h.detail); !h.quiet {
			t.tell(h.reason, h.detail)
		}
	}
}

func (t *turn) tell(reason, detail string) {
	if detail != "" {
		reason += " (" + detail + ")"
	}
	t.notify("%s: %s", t.thread.ID, reason)
}

// step adds to the comment's trace. One that fails to be stored holds nothing up.
func (t *turn) step(stage, outcome, reason, detail string) {
	s := published.Step{Stage: stage, Outcome: outcome, Reason: reason, Detail: fmt.Sprintf("%.2000s", detail), HandOver: t.ID}
	if t.used != (tokens{}) {
		s.Model, s.InputTokens, s.OutputTokens, t.used = fmt.Sprintf("%.256s", t.Model.Endpoint.Name), t.used.in, t.used.out, tokens{}
	}
	ctx, cancel := context.WithTimeout(t.outer, tidyTime)
	defer cancel()
	// A watch that only notifies may have a token that only reads.
	if err := t.Client.AddStep(ctx, t.Artifact, t.Comment, s); err != nil && !t.NotifyOnly {
		t.complain(t.outer, "A comment's trace could not be written", err)
	}
}

func (t *turn) run(ctx context.Context) error {
	if err := t.check(ctx); err != nil {
		return err
	}
	if t.now.State != published.Answered { // Otherwise a kill came just after the reply.
		if err := t.passGates(ctx); err != nil {
			return err
		}
		if err := t.prepare(ctx); err != nil {
			return err
		}
		if err := t.post(ctx); err != nil {
			return err
		}
	}
	return t.finish(ctx)
}

// prepare sees to it that there is a Reply, and that it is stored.
func (t *turn) prepare(ctx context.Context) (err error) {
	if t.Reply != nil {
		return nil
	}
	var r reply
	if t.now.Version != 0 {
		r = t.afterPublishing(t.now.Version)
	} else if t.Failures >= maxFailures {
		r.Text = couldNot
		t.failed("turn", "given up", "Errors kept breaking the work off, so a fixed reply says so.", fmt.Errorf("it was tried %d times", t.Failures))
	} else if r, err = t.work(ctx); err != nil {
		if _, halted := errors.AsType[*halt](err); !halted && ctx.Err() == nil {
			t.Failures++
		}
		return err
	}
	t.Reply = &r
	return t.state.save()
}

// work is the stages that need a model. Whatever goes wrong in one leads only to a plain reply.
func (t *turn) work(ctx context.Context) (r reply, err error) {
	if t.artifact, err = t.Client.Published(ctx, t.Artifact); err != nil {
		return r, err
	}
	acts := t.triage(ctx)
	var brief string
	if err = t.check(ctx); err == nil && acts {
		if brief, err = t.analyse(ctx); err == nil {
			err = t.check(ctx)
		}
	}
	switch {
	case err != nil:
		return r, err
	case !acts:
		return t.composePlain(ctx, "", "")
	case !t.artifact.Editable || !t.artifact.Newest.Text:
		return t.composePlain(ctx, brief, "This artifact is not one that I can edit.")
	case brief == "":
		return t.composePlain(ctx, "", "I could not work out the change, and have changed nothing.")
	}
	if err := t.acknowledge(ctx); err != nil {
		return r, err
	}
	return t.edit(ctx, brief)
}
