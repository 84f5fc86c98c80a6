package watch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

// rebases is how often a patch is applied again, to a version that came meanwhile.
const rebases = 2

// A dud is a patch that publishes nothing. Its words are for the commenter.
type dud struct{ outcome, words, detail string }

func (d *dud) Error() string { return d.detail }

// An editor makes a new version in a workspace of its own.
type editor struct {
	*turn
	workspace, path string
	// base is the version that is saved there.
	base int
}

// edit returns the reply to a comment that asks for a change, whether or not that was published.
func (t *turn) edit(ctx context.Context, brief string) (r reply, err error) {
	allowed := []string{"Artifact(save " + t.Artifact + ")", "Artifact(publish " + t.Artifact + ")", "Read(./**)", "Edit(./**)"}
	err = t.within(ctx, "patch", allowed, func(session string) (err error) {
		r, err = (&editor{turn: t, workspace: session, path: "/workspace/" + t.artifact.Name}).run(ctx, brief)
		return err
	})
	d, isDud := errors.AsType[*dud](err)
	switch {
	case err == nil || !isDud && passes(ctx, err):
		return r, err
	case !isDud:
		d = &dud{"failed", couldNot, err.Error()}
	}
	if err := t.check(ctx); err != nil { // Plan mode, say, is no reason to give up.
		return r, err
	} else if t.now.Version != 0 { // Only the answer was lost.
		return t.afterPublishing(t.now.Version), nil
	}
	t.failed("composer", d.outcome, "Nothing was published, and the reply says why.", d)
	return reply{Text: d.words}, nil
}

func (e *editor) run(ctx context.Context, brief string) (reply, error) {
	if err := e.save(ctx); err != nil {
		return reply{}, err
	}
	var content bytes.Buffer
	if err := e.Client.Download(ctx, e.workspace, e.path, &content); err != nil {
		return reply{}, err
	}
	text, _ := published.Text(content.Bytes())
	p, err := e.composePatch(ctx, brief, text)
	if err != nil {
		return reply{}, err
	} else if len(p.Edits) == 0 {
		return reply{}, &dud{"no change", strings.TrimSpace(p.Reply + "\n\nI have changed nothing."), "the model made no edits"}
	}
	e.step("composer", "patch", fmt.Sprintf("Edits in the patch: %d.", len(p.Edits)), "")
	e.IfPublished = &reply{Text: p.Reply, Resolve: p.Resolve}
	if err := e.state.save(); err != nil {
		return reply{}, err
	}
	for tries := 0; ; tries++ {
		if err := e.apply(ctx, p); err != nil {
			return reply{}, err
		}
		if version, err := e.publish(ctx); err == nil {
			return e.afterPublishing(version), nil
		} else if !errors.Is(err, errStale) || tries == rebases {
			return reply{}, err
		}
		if err := e.save(ctx); err != nil {
			return reply{}, err
		}
	}
}

var errStale = &dud{"stale", "Others kept publishing new versions while I worked, so I have changed nothing. Hand it over again for another try.", "the base was never the newest"}

// outcome turns a call in the workspace that did not succeed into a dud with these words.
func outcome(result supervisor.Result, err error, words string) error {
	switch {
	case err != nil || result.Status == supervisor.OK:
		return err
	case result.Status == supervisor.NeedsApproval:
		return &dud{"ask", "The change needs a person's approval, and did not get it, so I have changed nothing.", result.Content}
	case result.Status == supervisor.Denied:
		return &dud{"deny", "I am not allowed to make that change, so I have changed nothing.", result.Content}
	case result.Status == supervisor.Cancelled:
		return errors.New(result.Content)
	}
	return &dud{"failed", words, result.Content}
}

func (e *editor) save(ctx context.Context) error {
	result, err := e.do(ctx, e.workspace, toolCall("Artifact", artifactCall{Action: "save", ID: e.Artifact, Path: e.path}))
	if err := outcome(result, err, couldNot); err != nil {
		return err
	}
	if result.Published == nil || result.Published.Artifact == nil {
		return &dud{"failed", couldNot, "a hook made something else of saving the artifact"}
	}
	e.base = result.Published.Artifact.Newest.Number
	return nil
}

// apply takes only the two texts of each edit from the model.
func (e *editor) apply(ctx context.Context, p patch) error {
	for _, edit := range p.Edits {
		if edit.Old == *edit.New {
			continue
		}
		result, err := e.do(ctx, e.workspace, toolCall("Edit", map[string]string{"file_path": e.path, "old_string": edit.Old, "new_string": *edit.New}))
		if err := outcome(result, err, "My edit did not fit the file as it is now, so I have changed nothing. Say more exactly where the change goes, and hand it over again."); err != nil {
			return err
		}
	}
	return nil
}

// publish returns the new version's number.
func (e *editor) publish(ctx context.Context) (int, error) {
	if err := e.check(ctx); err != nil {
		return 0, err
	}
	call := toolCall("Artifact", artifactCall{
		Action: "publish", ID: e.Artifact, Path: e.path, Base: e.base, Note: "For the comment " + e.Comment, Answer: e.inThread("").Answer,
	})
	result, err := e.do(ctx, e.workspace, call)
	if a := result.Approval; err == nil && e.ApprovalWait > 0 && a != nil && a.Outcome == supervisor.Pending {
		e.step("publish", "waiting", "The new version waits for a person's approval.", a.ID)
		e.tell("A new version waits for approval.", "cordon approval allow "+a.ID)
		result, err = e.Client.Do(ctx, e.workspace, call, api.CallOptions{Wait: e.ApprovalWait})
	}
	switch why := refusedFor(result); why {
	case published.Stale:
		return 0, errStale
	case published.Unchanged:
		return 0, &dud{"no change", "My edit left the file as it was, so there is no new version.", result.Content}
	default:
		if err = cmp.Or(e.conflict(ctx, why), outcome(result, err, "The new version was refused, so I have changed nothing.")); err != nil {
			return 0, err
		}
	}
	if result.Published == nil || result.Published.Artifact == nil {
		return 0, &dud{"failed", couldNot, "a hook made something else of publishing"}
	}
	version := result.Published.Artifact.Newest.Number
	e.step("publish", "published", fmt.Sprintf("It is version %d.", version), "")
	e.tell(fmt.Sprintf("Published version %d.", version), "")
	return version, nil
}

// afterPublishing adds to the model's words what has really happened.
func (t *turn) afterPublishing(version int) reply {
	r := *cmp.Or(t.IfPublished, new(reply))
	r.Text = strings.TrimSpace(fmt.Sprintf("%s\n\nPublished as version %d.", r.Text, version))
	return r
}
