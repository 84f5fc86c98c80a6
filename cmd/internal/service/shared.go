package service

import (
	"errors"
	"fmt"
	"io"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// artifactsOf lists the ids that a result lets its reader fetch.
func artifactsOf(r supervisor.Result) (ids []string) {
	for _, a := range r.Artifacts {
		ids = append(ids, a.ID)
	}
	for _, a := range r.Images {
		ids = append(ids, a.ID)
	}
	for _, stream := range []*supervisor.Stream{r.Stdout, r.Stderr} {
		if stream != nil {
			ids = append(ids, stream.Artifact)
		}
	}
	return ids
}

// shareArtifacts lets a fleet's other members have them. Ids may be empty.
func (s *Service) shareArtifacts(ids ...string) error {
	for _, id := range ids {
		if s.fleet == nil || id == "" {
			continue
		}
		content, err := s.sup.OpenArtifact(id)
		if err == nil {
			err = errors.Join(s.fleet.ShareArtifact(s.fleet.Life(), id, content), content.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// openArtifact fetches one that another member has made.
func (s *Service) openArtifact(id string) (io.ReadSeekCloser, error) {
	content, err := s.sup.OpenArtifact(id)
	if err == nil || s.fleet == nil {
		return content, err
	}
	from, into := io.Pipe()
	defer from.CloseWithError(nil)
	go func() { into.CloseWithError(s.fleet.FetchArtifact(s.fleet.Life(), id, into)) }()
	if a, err := s.sup.StoreArtifact("", from); err != nil {
		return nil, err
	} else if a.ID != id {
		return nil, fmt.Errorf("the fleet's copy of the artifact %s is damaged", id)
	}
	return s.sup.OpenArtifact(id)
}

// endCall stores a result. In a fleet its artifacts and its audit records are then shared too.
func (s *Service) endCall(h *held, state api.CallState, result *supervisor.Result) error {
	if s.fleet == nil {
		return s.store.EndCall(h.id, state, *result, h.session.Tier())
	}
	audited := make(chan error, 1)
	go func() { audited <- s.fleet.ShareAudit(s.fleet.Life()) }()
	if err := s.shareArtifacts(artifactsOf(*result)...); err != nil {
		addNotes(result, "Its artifacts could not be shared with the fleet: "+err.Error()+".")
	}
	err := s.store.EndCall(h.id, state, *result, h.session.Tier())
	return errors.Join(err, <-audited)
}
