package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/internal/output"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
	"github.com/cordon-run/cordon/supervisor/published"
)

var errNoShelf = errors.New("this session has no published artifacts, and so no Artifact tool")

func artifactTask(t task, in tool.Artifact) task {
	t.call.Args, t.call.Path = []string{in.Action, in.ID, in.Thread}, in.Path
	if end := slices.Index(t.call.Args, ""); end >= 0 {
		t.call.Args = t.call.Args[:end]
	}
	use := &shelfUse{Artifact: in}
	if t.do = use.do; in.Action == "publish" {
		t.pin = use.pin
	}
	return t
}

// A shelfUse is one call of the Artifact tool.
type shelfUse struct {
	tool.Artifact
	shelf published.Shelf
}

func (u *shelfUse) open(s *Session) (err error) {
	if s.options.Shelf == nil {
		return errNoShelf
	}
	u.Answer.Key = cmp.Or(u.Answer.Key, s.ID())
	u.shelf, err = s.options.Shelf()
	return err
}

func (u *shelfUse) do(ctx context.Context, r *run) {
	r.result.Published = new(published.Outcome)
	err := u.open(r.session)
	if err == nil {
		err = u.act(ctx, r)
	}
	if refusal, ok := errors.AsType[*published.Refusal](err); ok {
		r.result.Status, r.result.Published.Refused, r.text = Failed, refusal.Reason, refusal.Message
	} else if err != nil {
		r.fail(err)
	}
}

func (u *shelfUse) act(ctx context.Context, r *run) error {
	switch u.Action {
	case "list":
		return u.list(r)
	case "read":
		return u.read(r)
	case "save":
		return u.save(ctx, r)
	case "diff":
		diff, err := u.shelf.Diff(u.ID, u.From, u.Version)
		if err != nil {
			return err
		}
		return u.page(r, diff)
	case "comments":
		return u.comments(r)
	case "publish":
		return u.publish(ctx, r)
	case "reply":
		return u.reply(r)
	}
	r.text = "Resolved the thread " + u.Thread + "."
	return u.shelf.Resolve(u.ID, u.Thread, u.Answer)
}

// page gives as much of a text as a result may hold.
func (u *shelfUse) page(r *run, text string) error {
	page, next, err := output.PageOf(strings.NewReader(text), int64(len(text)), int64(u.Offset), int64(r.limits.Output))
	if err != nil {
		return &published.Refusal{Reason: published.Invalid, Message: err.Error()}
	}
	if r.text = page; next < int64(len(text)) {
		r.note("There are %d bytes in all. The next page is at offset %d.", len(text), next)
	}
	return nil
}

func (u *shelfUse) list(r *run) error {
	all, err := u.shelf.List()
	if err != nil {
		return err
	}
	var text strings.Builder
	for i, a := range all {
		line := fmt.Sprintf("%s %q, version %d; open threads: %d, waiting for the agent: %d\n", a.ID, a.Name, a.Newest.Number, a.OpenThreads, a.Waiting)
		if text.Len()+len(line) > r.limits.Output {
			r.note("These are the %d of %d that changed last.", i, len(all))
			break
		}
		text.WriteString(line)
	}
	r.text = cmp.Or(text.String(), "Nothing is published yet.")
	return nil
}

func (u *shelfUse) read(r *run) error {
	a, v, content, err := u.shelf.Content(u.ID, u.Version)
	if err != nil {
		return err
	}
	r.result.Published.Artifact = &a
	text, ok := published.Text(content)
	if !ok {
		return &published.Refusal{Reason: published.Invalid, Message: fmt.Sprintf("%q is %s, and no text; save it to a file", a.Name, v.MediaType)}
	}
	r.note("This is version %d of %q, whose newest is %d.", v.Number, a.Name, a.Newest.Number)
	return u.page(r, text)
}

// comments marks a page that begins within a line too.
func (u *shelfUse) comments(r *run) error {
	threads, err := u.shelf.Threads(u.ID, u.Thread)
	if err != nil {
		return err
	}
	fence := published.NewFence()
	var all strings.Builder
	for _, t := range threads {
		all.WriteString(fence.Thread(t, 1<<30))
	}
	text := cmp.Or(all.String(), "There are no comments.")
	if err := u.page(r, text); err != nil || len(threads) == 0 {
		return err
	}
	if u.Offset > 0 && text[u.Offset-1] != '\n' {
		r.text = string(fence) + r.text
	}
	r.text = fence.Warning() + "\n" + r.text
	return nil
}

func (u *shelfUse) reply(r *run) error {
	if err := r.refuseSecrets([]byte(u.Text)); err != nil {
		return err
	}
	c, err := u.shelf.Reply(u.ID, u.Thread, u.Text, u.Answer)
	if err == nil {
		r.result.Published.Comment, r.text = &c, fmt.Sprintf("Posted the comment %s in the thread %s.", c.ID, c.Thread)
	}
	return err
}
