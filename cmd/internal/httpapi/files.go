package httpapi

import (
	"cmp"
	"context"
	"mime"
	"net/http"
	"path"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// InFile is the input of a route to a file.
type InFile struct {
	InSession
	Path string `query:"path" required:"true" minLength:"1" maxLength:"4096" doc:"A path in the sandbox. A relative one starts at the session's current folder."`
}

type upload struct {
	InFile
	Executable bool `query:"executable"`
}

type inArtifact struct {
	InSession
	Artifact string `path:"artifact" doc:"An id from a result: a file's, or that of long output."`
}

func fileRoutes(r router) {
	writes(r, op("uploadFile", "PUT /sessions/{session}/files", "Write a file in the sandbox").
		about("To the policy it is a Write. If it fails, the old file stays as it was.").
		takes(bytesType, rawSchema(bytesType)).gives(http.StatusOK, "The call's result.", jsonType, schemaOf[supervisor.Result](r)), r.upload)
	writes(r, op("downloadFile", "GET /sessions/{session}/files", "Read a file in the sandbox").
		about("To the policy it is a Read.").givesRaw("The file.", bytesType), r.download)
	lists(r, op("listArtifacts", "GET /sessions/{session}/artifacts", "List the files that calls have produced").at(anywhere),
		func(_ context.Context, c service.Caller, in *InSession) ([]supervisor.Artifact, error) {
			return r.svc.Artifacts(c, in.Session)
		})
	writes(r, op("getArtifact", "GET /sessions/{session}/artifacts/{artifact}", "Get an artifact").at(anywhere).
		givesRaw("Its bytes. A Range header gets a part.", "*/*"), r.artifact)
}

func (s *Server) upload(w http.ResponseWriter, r *http.Request, c service.Caller, in *upload) error {
	StreamBody(w)
	result, err := s.svc.Upload(r.Context(), c, in.Session, in.Path, r.Body, in.Executable)
	if err = cmp.Or(BodyFailure(w), err, transferProblem(result)); err == nil {
		writeJSON(w, http.StatusOK, jsonType, result)
	}
	return err
}

func (s *Server) download(w http.ResponseWriter, r *http.Request, c service.Caller, in *InFile) error {
	out := NewAttachment(w, in.Path)
	result, err := s.svc.Download(r.Context(), c, in.Session, in.Path, out)
	return out.End(cmp.Or(err, transferProblem(result)))
}

// An Attachment is a sandbox's file as an answer. It sets its headers at the first byte, since a failure before that has others.
type Attachment struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

// NewAttachment writes nothing yet.
func NewAttachment(w http.ResponseWriter, name string) *Attachment {
	return &Attachment{w: w, name: name}
}

// End returns an error that can still be the answer. One that comes too late ends the request.
func (a *Attachment) End(err error) error {
	if err == nil {
		a.begin()
	} else if a.begun {
		// Half a file must not pass for a whole one.
		panic(http.ErrAbortHandler)
	}
	return err
}

func (a *Attachment) begin() {
	if !a.begun {
		markUntrusted(a.w, bytesType)
		markAttachment(a.w, a.name)
		a.begun = true
	}
}

func (a *Attachment) Write(p []byte) (int, error) {
	a.begin()
	return a.w.Write(p)
}

func markAttachment(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
}

// transferProblem gives a failure a status, so that a client which only copies bytes notices.
func transferProblem(result supervisor.Result) error {
	code := api.Conflict
	switch {
	case result.Status == supervisor.OK:
		return nil
	case result.Status == supervisor.Denied || result.Status == supervisor.NeedsApproval:
		code = api.Forbidden
	case result.NotFound:
		code = api.NotFound
	}
	p := service.Refuse(code, "%s", result.Content)
	p.Result = &result
	return p
}

func (s *Server) artifact(w http.ResponseWriter, r *http.Request, c service.Caller, in *inArtifact) error {
	a, content, err := s.svc.OpenArtifact(c, in.Session, in.Artifact)
	if err != nil {
		return err
	}
	markAttachment(w, cmp.Or(a.Path, a.ID))
	w.Header().Set("ETag", `"`+a.ID+`"`)
	serveUntrusted(w, r, cmp.Or(a.MediaType, bytesType), content)
	return nil
}
