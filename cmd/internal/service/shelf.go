package service

import (
	"github.com/cordon-run/cordon/cmd/internal/discuss"
	"github.com/cordon-run/cordon/supervisor/published"
)

// Shelf is for the Artifact tool in a session of c's.
func (s *Service) Shelf(c Caller) published.Shelf { return shelf{s, c} }

type shelf struct {
	svc *Service
	c   Caller
}

func (s shelf) List() ([]published.Artifact, error) { return s.svc.AllPublished(s.c) }

func (s shelf) Content(id string, version int) (published.Artifact, published.Version, []byte, error) {
	a, content, err := s.svc.Content(s.c, id, version)
	return a, content.Version, content.Bytes, err
}

func (s shelf) Diff(id string, from, to int) (string, error) {
	return s.svc.PublishedDiff(s.c, id, from, to)
}

func (s shelf) Threads(id, thread string) ([]published.Thread, error) {
	if thread == "" {
		d, err := s.svc.Discussion(s.c, id)
		return d.Threads, err
	}
	t, err := s.svc.Thread(s.c, id, thread)
	return []published.Thread{t}, err
}

func (s shelf) Publish(id string, d published.Draft, a published.Answer) (published.Artifact, error) {
	return s.svc.publish(s.c, published.Author{Name: s.c.Name, Agent: true}, id, d, a)
}

func (s shelf) Reply(id, thread, text string, a published.Answer) (c published.Comment, err error) {
	_, err = s.svc.changeThread(s.c, true, id, thread, "published.comment", func(m discuss.Move) (err error) {
		c, err = m.Reply(text, a)
		return err
	})
	return c, err
}

func (s shelf) Resolve(id, thread string, a published.Answer) error {
	_, err := s.svc.changeThread(s.c, true, id, thread, "published.resolved", func(m discuss.Move) error { return m.Conclude(a) })
	return err
}
