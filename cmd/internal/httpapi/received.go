package httpapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	// receiveRoute is where a server that uploads attachments expects to post them.
	receiveRoute = "POST /api/oauth/file_upload"
	maxReceived  = 30 << 20
	// maxEnvelope is room for what a form has beside its file.
	maxEnvelope = 64 << 10
	maxFileName = 1024
)

func receivedRoutes(r router) {
	lists(r, op("listReceived", "GET /uploads", "List the newest 1,000 files that other servers have uploaded to this one"),
		func(_ context.Context, c service.Caller, _ *struct{}) ([]api.ReceivedFile, error) {
			return r.svc.Received(c)
		})
	type inFile struct {
		UUID string `path:"file_uuid"`
	}
	writes(r, op("getReceived", "GET /uploads/{file_uuid}", "Get such a file").givesRaw("Its bytes. A Range header gets a part.", "*/*"),
		func(w http.ResponseWriter, req *http.Request, c service.Caller, in *inFile) error {
			f, content, err := r.svc.OpenReceived(c, in.UUID)
			if err == nil {
				markAttachment(w, f.FileName)
				serveUntrusted(w, req, f.MediaType, content)
			}
			return err
		})
}

func (s *Server) receive(w http.ResponseWriter, r *http.Request) {
	f, err := s.receiveFile(w, r, service.CallerFrom(r.Context()))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		err = service.Refuse(api.TooLarge, "an upload may have %d bytes", maxReceived)
	}
	if err = cmp.Or(BodyFailure(w), err); err != nil {
		Fail(w, err)
		return
	}
	writeJSON(w, http.StatusCreated, jsonType, f)
}

func (s *Server) receiveFile(w http.ResponseWriter, r *http.Request, c service.Caller) (f api.ReceivedFile, err error) {
	if err := c.MayAct(); err != nil {
		return f, err
	}
	if r.ContentLength > maxReceived+maxEnvelope {
		return f, new(http.MaxBytesError)
	}
	StreamBody(w)
	r.Body = http.MaxBytesReader(nil, r.Body, maxReceived+maxEnvelope)
	form, err := r.MultipartReader()
	if err != nil {
		return f, malformed("the body is not multipart/form-data: %v", err)
	}
	part, err := form.NextRawPart()
	for err == nil && part.FormName() != "file" {
		part, err = form.NextRawPart()
	}
	if err != nil {
		return f, malformed(`the form has no part named "file": %v`, err)
	}
	name := strings.ToValidUTF8(part.FileName(), "\uFFFD")
	if name == "" || len(name) > maxFileName {
		return f, malformed("the file needs a name of up to %d bytes", maxFileName)
	}
	f, err = s.svc.Receive(c, name, http.MaxBytesReader(nil, part, maxReceived))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = malformed("the form ends within its file")
	}
	return f, err
}
