package service

import (
	"errors"
	"io"

	"github.com/google/uuid"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
)

// Receive stores a file that another server uploads.
func (s *Service) Receive(c Caller, name string, content io.Reader) (api.ReceivedFile, error) {
	if err := c.may(act); err != nil {
		return api.ReceivedFile{}, err
	}
	a, err := s.sup.StoreArtifact(name, content)
	if err == nil {
		err = s.shareArtifacts(a.ID)
	}
	if err != nil {
		return api.ReceivedFile{}, err
	}
	f := api.ReceivedFile{FileUUID: uuid.NewString(), FileName: name, Size: a.Size, MediaType: a.MediaType, From: c.Name, ReceivedAt: store.Now()}
	return f, s.store.AddReceived(store.Received{ReceivedFile: f, Artifact: a.ID})
}

// Received lists the newest such files. An agent sees only those that it sent.
func (s *Service) Received(c Caller) (files []api.ReceivedFile, err error) {
	if err := c.may(read); err != nil {
		return nil, err
	}
	list, err := s.store.ReceivedFrom(c.sight())
	for _, r := range list {
		files = append(files, r.ReceivedFile)
	}
	return files, err
}

// OpenReceived opens one, for the caller to close.
func (s *Service) OpenReceived(c Caller, id string) (f api.ReceivedFile, _ io.ReadSeekCloser, err error) {
	if err := c.may(read); err != nil {
		return f, nil, err
	}
	r, err := s.store.Received(id)
	if errors.Is(err, store.ErrMissing) || err == nil && !c.sees(r.From) {
		return f, nil, Refuse(api.NotFound, "no file %.100q was received", id)
	} else if err != nil {
		return f, nil, err
	}
	content, err := s.openArtifact(r.Artifact)
	if err != nil {
		return f, nil, Refuse(api.Gone, "the file %s is no longer in the artifact store", id)
	}
	return r.ReceivedFile, content, nil
}
