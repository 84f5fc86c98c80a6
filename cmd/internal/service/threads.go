package service

import (
	"errors"

	"github.com/cordon-run/cordon/cmd/internal/discuss"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

// All of an artifact's threads are read at once, so these bound its comments and their bytes.
const (
	maxComments = 50_000
	maxSaid     = 32 << 20
)

func noThread(id string, err error) error {
	if errors.Is(err, store.ErrMissing) {
		return discuss.Refuse(published.Missing, "the artifact has no thread %.100q", id)
	}
	return err
}

// move changes a thread or, with no id, a new one.
func move(e *store.Edit, by published.Author, thread string, change func(discuss.Move) error) (published.Thread, error) {
	t, err := e.ChangeThread(thread, func(t *published.Thread) error {
		had, waited := len(t.Comments), t.Waiting() != nil
		err := change(discuss.Move{Thread: t, By: by, Now: store.Now(), Version: e.Artifact.Newest.Number})
		// What waits still gets its answer.
		if asks := len(t.Comments) > had || !waited && t.Waiting() != nil; err != nil || !asks || by.Agent && waited {
			return err
		}
		said, err := e.Said()
		if err == nil && (e.Artifact.Comments >= maxComments || said >= maxSaid) {
			return discuss.Refuse(published.Full, "an artifact takes %d comments and 32 MiB of them, and this one is full; publish it anew", maxComments)
		}
		return err
	})
	return t, noThread(thread, err)
}

func (s *Service) changeThread(c Caller, agent bool, id, thread, event string, change func(discuss.Move) error) (t published.Thread, err error) {
	r := converse
	if agent {
		r = act
	}
	_, err = s.edit(c, id, r, event, func(e *store.Edit) (err error) {
		t, err = move(e, published.Author{Name: c.Name, Agent: agent}, thread, change)
		return err
	})
	return t, err
}

// Discussion returns an artifact with all of its threads.
func (s *Service) Discussion(c Caller, id string) (d published.Discussion, err error) {
	if _, err = s.artifact(c, id, browse); err == nil {
		d, err = s.store.Discussion(id)
	}
	if errors.Is(err, store.ErrMissing) {
		err = noArtifact(id)
	}
	return d, err
}

// Thread returns one.
func (s *Service) Thread(c Caller, id, thread string) (t published.Thread, err error) {
	if _, err = s.artifact(c, id, browse); err == nil {
		t, err = s.store.Thread(id, thread)
	}
	return t, noThread(thread, err)
}

// Comment starts a thread for a person, or adds to one.
func (s *Service) Comment(c Caller, id string, n published.NewComment) (comment published.Comment, err error) {
	_, err = s.changeThread(c, false, id, n.Thread, "published.comment", func(m discuss.Move) (err error) {
		comment, err = m.Comment(n)
		return err
	})
	return comment, err
}

// onComment is changeThread for a person, in the thread of a comment.
func (s *Service) onComment(c Caller, id, comment, event string, change func(discuss.Move, string) error) (published.Thread, error) {
	return s.changeThread(c, false, id, discuss.ThreadOf(comment), event, func(m discuss.Move) error { return change(m, comment) })
}

// HandOver hands a person's comment to the agent, for the first time or again.
func (s *Service) HandOver(c Caller, id, comment string) (published.Thread, error) {
	return s.onComment(c, id, comment, "published.handed_over", discuss.Move.HandOver)
}

// Withdraw takes back a comment's hand-over that has no answer yet.
func (s *Service) Withdraw(c Caller, id, comment string) (published.Thread, error) {
	return s.onComment(c, id, comment, "published.withdrawn", discuss.Move.Withdraw)
}

// Resolve closes a thread for a person.
func (s *Service) Resolve(c Caller, id, thread string) (published.Thread, error) {
	return s.changeThread(c, false, id, thread, "published.resolved", func(m discuss.Move) error { m.Resolve(); return nil })
}

// Reopen undoes Resolve.
func (s *Service) Reopen(c Caller, id, thread string) (published.Thread, error) {
	return s.changeThread(c, false, id, thread, "published.reopened", func(m discuss.Move) error { m.Resolved = nil; return nil })
}

func (s *Service) findComment(c Caller, id, comment string) error {
	t, err := s.Thread(c, id, discuss.ThreadOf(comment))
	if err == nil {
		_, err = discuss.Find(&t, comment)
	}
	return err
}

// Trace lists what watches decided about a comment, oldest first.
func (s *Service) Trace(c Caller, id, comment string) ([]published.Step, error) {
	if err := s.findComment(c, id, comment); err != nil {
		return nil, err
	}
	steps, err := s.store.Trace(id, comment)
	for i := range steps {
		if c.Role == api.Commenter {
			steps[i].Detail = ""
		}
	}
	return steps, err
}

// AddStep adds to a comment's trace.
func (s *Service) AddStep(c Caller, id, comment string, step published.Step) error {
	if err := c.may(act); err != nil {
		return err
	}
	if err := s.findComment(c, id, comment); err != nil {
		return err
	}
	step.By, step.At = c.Name, store.Now()
	return noThread(comment, s.store.AddStep(id, discuss.ThreadOf(comment), comment, step))
}
