package service

import (
	"cmp"
	"errors"

	"github.com/cordon-run/cordon/cmd/internal/discuss"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

// An agent's token may own this many artifacts, and have written versions of this many bytes.
const (
	maxOwnArtifacts = 1000
	maxOwnBytes     = 2 << 30
)

func noArtifact(id string) error {
	return discuss.Refuse(published.Missing, "there is no published artifact %.100q", id)
}

// artifact returns one that c may use so. An agent has its own, and any admin's whose id it was given.
func (s *Service) artifact(c Caller, id string, r right) (published.Artifact, error) {
	if err := c.may(r); err != nil {
		return published.Artifact{}, err
	}
	a, err := s.store.Published(id)
	if errors.Is(err, store.ErrMissing) || err == nil && a.Owner != "" && !c.sees(a.Owner) {
		return published.Artifact{}, noArtifact(id)
	}
	return a, err
}

// Published describes one.
func (s *Service) Published(c Caller, id string) (published.Artifact, error) {
	return s.artifact(c, id, browse)
}

// AllPublished lists them, the last changed first. An agent gets its own.
func (s *Service) AllPublished(c Caller) ([]published.Artifact, error) {
	if err := c.may(browse); err != nil {
		return nil, err
	}
	return s.store.AllPublished(c.sight())
}

// Publish adds a person's version or, with no id, a new artifact.
func (s *Service) Publish(c Caller, id string, d published.Draft) (published.Artifact, error) {
	if err := cmp.Or(c.may(converse), c.may(govern)); err != nil {
		return published.Artifact{}, err
	}
	return s.publish(c, published.Author{Name: c.Name}, id, d, published.Answer{})
}

func (s *Service) publish(c Caller, by published.Author, id string, d published.Draft, answer published.Answer) (published.Artifact, error) {
	if err := s.checkUse(c, id == "", len(d.Content)); err != nil {
		return published.Artifact{}, err
	}
	add := func(e *store.Edit) error {
		// First, so that a second watcher hears that it is second, and does not try again.
		if answer.HandOver != "" {
			if _, err := move(e, by, discuss.ThreadOf(answer.HandOver), func(m discuss.Move) error { m.Version++; return m.Publish(answer) }); err != nil {
				return err
			}
		}
		v, err := discuss.NextVersion(e.Artifact, d, by, store.Now())
		if v.Answers = answer.HandOver; err != nil {
			return err
		}
		return e.AddVersion(v, d.Content)
	}
	if id != "" {
		return s.edit(c, id, browse, "published.version", add)
	}
	if err := discuss.CheckName(d.Name); err != nil {
		return published.Artifact{}, err
	}
	return s.store.AddPublished(published.Artifact{ID: NewID(), Name: d.Name, Owner: c.sight(), Editable: !d.ReadOnly, CreatedAt: store.Now()}, add)
}

func (s *Service) checkUse(c Caller, isNew bool, size int) error {
	if c.Role != api.Agent {
		return nil
	}
	use, err := s.store.UseOf(c.Name)
	if err == nil && (isNew && use.Artifacts >= maxOwnArtifacts || use.Bytes+int64(size) > maxOwnBytes) {
		return discuss.Refuse(published.Full, "an agent's token may publish %d artifacts and 2 GiB in all, and %s has %d and %d bytes; an admin can remove some",
			maxOwnArtifacts, c.Name, use.Artifacts, use.Bytes)
	}
	return err
}

func (s *Service) edit(c Caller, id string, r right, event string, work func(*store.Edit) error) (published.Artifact, error) {
	a, err := s.artifact(c, id, r)
	if err == nil {
		a, err = s.store.EditPublished(id, event, work)
	}
	if errors.Is(err, store.ErrMissing) {
		err = noArtifact(id)
	}
	return a, err
}

// ChangePublished sets what the Change names.
func (s *Service) ChangePublished(c Caller, id string, to published.Change) (published.Artifact, error) {
	return s.edit(c, id, govern, "published.changed", func(e *store.Edit) error {
		e.Artifact.Editable = *cmp.Or(to.Editable, &e.Artifact.Editable)
		return nil
	})
}

// RemovePublished removes one, with its versions and its threads.
func (s *Service) RemovePublished(c Caller, id string) error {
	if err := c.may(govern); err != nil {
		return err
	}
	if err := s.store.RemovePublished(id); errors.Is(err, store.ErrMissing) {
		return noArtifact(id)
	} else if err != nil {
		return err
	}
	s.log.Info("artifact removed", "artifact", id, "by", c.Name)
	return nil
}

// Versions lists an artifact's, oldest first.
func (s *Service) Versions(c Caller, id string) ([]published.Version, error) {
	if _, err := s.artifact(c, id, browse); err != nil {
		return nil, err
	}
	return s.store.Versions(id)
}

// Content returns a version or, given zero, the newest.
func (s *Service) Content(c Caller, id string, version int) (a published.Artifact, content store.Content, err error) {
	if a, err = s.artifact(c, id, browse); err == nil {
		content, err = s.store.Content(id, cmp.Or(version, a.Newest.Number))
	}
	if errors.Is(err, store.ErrMissing) {
		err = discuss.Refuse(published.Missing, "the artifact has no version %d; its newest is %d", version, a.Newest.Number)
	}
	return a, content, err
}

// PublishedDiff compares two versions. A to of zero is the newest, and a from of zero the one before to.
func (s *Service) PublishedDiff(c Caller, id string, from, to int) (string, error) {
	a, after, err := s.Content(c, id, to)
	var before store.Content
	if from = cmp.Or(from, after.Number-1); err == nil && from > 0 {
		_, before, err = s.Content(c, id, from)
	}
	if err != nil {
		return "", err
	}
	return discuss.Diff(a.Name, before.Bytes, after.Bytes)
}
