package service

import (
	"context"
	"errors"
	"io"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// Upload writes a file in the sandbox.
func (s *Service) Upload(ctx context.Context, c Caller, ref, path string, content io.Reader, executable bool) (supervisor.Result, error) {
	return s.perform(ctx, c, ref, order{name: "Write", input: inputOf("file_path", path), do: func(ctx context.Context, session *supervisor.Session, id string) supervisor.Result {
		return session.Upload(ctx, id, path, content, executable)
	}})
}

// Download reads a file in the sandbox.
func (s *Service) Download(ctx context.Context, c Caller, ref, path string, w io.Writer) (supervisor.Result, error) {
	var output gate
	defer output.shut()
	return s.perform(ctx, c, ref, order{name: "Read", input: inputOf("file_path", path), do: func(ctx context.Context, session *supervisor.Session, id string) supervisor.Result {
		return session.Download(ctx, id, path, output.guard(w))
	}})
}

// Artifacts lists the files that a session's calls have produced.
func (s *Service) Artifacts(c Caller, ref string) ([]supervisor.Artifact, error) {
	record, err := s.find(c, ref, read)
	if err != nil {
		return nil, err
	}
	return s.store.Artifacts(record.ID)
}

// OpenArtifact opens one that a result of the session names, for the caller to close.
func (s *Service) OpenArtifact(c Caller, ref, id string) (a supervisor.Artifact, _ io.ReadSeekCloser, err error) {
	record, err := s.find(c, ref, read)
	if err != nil {
		return a, nil, err
	}
	if a, err = s.store.Artifact(record.ID, id); errors.Is(err, store.ErrMissing) {
		return a, nil, Refuse(api.NotFound, "the session has no artifact %.100q", id)
	} else if err != nil {
		return a, nil, err
	}
	content, err := s.openArtifact(id)
	if err != nil {
		return a, nil, classify(api.Gone, err)
	}
	return a, content, nil
}

// Tunnel gives carry a connection to a port in the sandbox, and closes it afterwards.
func (s *Service) Tunnel(ctx context.Context, c Caller, ref string, port int, carry func(context.Context, sandbox.Conn)) error {
	record, err := s.find(c, ref, act)
	if err != nil {
		return err
	}
	h, err := s.employ(record)
	if err != nil {
		return err
	}
	defer s.rest(h)
	ctx, cancel := h.within(ctx)
	defer cancel(nil)
	conn, err := h.session.Dial(ctx, port)
	if err != nil {
		return Refuse(api.Conflict, "connect to the sandbox's port %d: %v", port, err)
	}
	defer conn.Close()
	carry(ctx, conn)
	return nil
}
