package watch

import (
	"context"
	"fmt"
	"slices"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/published"
)

const acknowledgment = "On it. I am making the change, and will reply here."

// inThread is a call for the task's hand-over. No model chooses any of its fields.
func (t *turn) inThread(action string) artifactCall {
	return artifactCall{Action: action, ID: t.Artifact, Thread: t.thread.ID, Answer: published.Answer{HandOver: t.ID, Key: t.state.Key}}
}

// say posts a comment, and returns its id.
func (t *turn) say(ctx context.Context, stage, text string) (string, error) {
	call := t.inThread("reply")
	call.Text, call.Acknowledgment = text, stage == "acknowledgment"
	result, err := t.do(ctx, t.session, toolCall("Artifact", call))
	switch why := refusedFor(result); {
	case err != nil:
		return "", err
	case refusedByPolicy(result):
		return "", t.refused(stage, result)
	case overtaken(why) != nil:
		return "", t.conflict(ctx, why)
	case why != "":
		return "", &halt{stage: stage, outcome: "refused", reason: "The reply could not be posted.", detail: result.Content}
	case result.Status != supervisor.OK || result.Published == nil || result.Published.Comment == nil:
		return "", fmt.Errorf("post the %s: %s", stage, result.Content)
	}
	t.own(result.Published.Comment.ID)
	return result.Published.Comment.ID, nil
}

func (t *turn) own(comment string) {
	if comment != "" && !slices.Contains(t.known.Own, comment) {
		t.known.Own = append(t.known.Own, comment)
	}
}

// acknowledge also claims the hand-over, so that another watch stands down before it composes.
func (t *turn) acknowledge(ctx context.Context) error {
	if t.own(t.now.Acknowledgment); t.NoAcknowledgment || t.now.Acknowledgment != "" {
		return nil
	}
	id, err := t.say(ctx, "acknowledgment", acknowledgment)
	if err != nil {
		return err
	}
	t.step("acknowledgment", "posted", "It is the comment "+id+".", "")
	return t.check(ctx)
}

func (t *turn) post(ctx context.Context) (err error) {
	if err = t.check(ctx); err == nil {
		t.now.Reply, err = t.say(ctx, "reply", t.Reply.Text)
	}
	return err
}

// finish follows a reply that is posted.
func (t *turn) finish(ctx context.Context) error {
	what := "Replied"
	if t.Reply != nil && t.Reply.Resolve && t.thread.Resolved == nil {
		result, err := t.do(ctx, t.session, toolCall("Artifact", t.inThread("resolve")))
		if err != nil {
			return err
		}
		if result.Status == supervisor.OK {
			what = "Replied and resolved the thread"
		} else {
			t.step("resolve", "refused", "The thread stays open.", result.Content)
		}
	}
	t.own(t.now.Reply)
	now := t.Clock.Now()
	t.known.Replies.Add(now)
	t.known.Looping = t.known.Replies.Wait(now, loopSpan, loopReplies) > 0
	for _, other := range t.state.Threads {
		other.Denials.Count(false)
	}
	t.step("reply", "posted", what+", with the comment "+t.now.Reply+".", "")
	t.tell(what+".", fmt.Sprintf("%d tokens in, %d out", t.total.in, t.total.out))
	return nil
}
