package httpapi

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/discuss"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/published"
)

// InPublished is the input of a route below a published artifact.
type InPublished struct {
	Artifact string `path:"published" doc:"A published artifact's id."`
}

type publishedWith[T any] struct {
	InPublished
	Body T
}

type inVersion struct {
	InPublished
	Version int `query:"version" minimum:"0" maximum:"1000000" doc:"By default the newest."`
}

type betweenVersions struct {
	InPublished
	From int `query:"from" minimum:"0" maximum:"1000000" doc:"By default the version before to."`
	To   int `query:"to" minimum:"0" maximum:"1000000" doc:"By default the newest."`
}

const forPublishers = "For admins. Agents use the Artifact tool."

// takesContent makes room for the largest version, in base64.
func (o operation) takesContent() operation {
	return o.about(forPublishers).creates().upTo(published.MaxContent/3*4+maxJSON, discuss.CheckSize(published.MaxContent+1))
}

func publishedRoutes(r router) {
	svc := r.svc
	returns(r, op("publish", "POST /published", "Publish a file as a new artifact").takesContent(),
		func(_ context.Context, c service.Caller, in *struct{ Body published.Draft }) (published.Artifact, error) {
			return svc.Publish(c, "", in.Body)
		})
	lists(r, op("listPublished", "GET /published", "List published artifacts, the last changed first"),
		func(_ context.Context, c service.Caller, _ *struct{}) ([]published.Artifact, error) {
			return svc.AllPublished(c)
		})
	returns(r, op("getPublished", "GET /published/{published}", "Describe one"),
		func(_ context.Context, c service.Caller, in *InPublished) (published.Artifact, error) {
			return svc.Published(c, in.Artifact)
		})
	returns(r, op("changePublished", "PATCH /published/{published}", "Say whether agents may edit it").about(forAdmins),
		func(_ context.Context, c service.Caller, in *publishedWith[published.Change]) (published.Artifact, error) {
			return svc.ChangePublished(c, in.Artifact, in.Body)
		})
	does(r, op("removePublished", "DELETE /published/{published}", "Remove it, with its versions and comments").about(forAdmins),
		func(_ context.Context, c service.Caller, in *InPublished) error {
			return svc.RemovePublished(c, in.Artifact)
		})
	returns(r, op("publishVersion", "POST /published/{published}/versions", "Publish a further version, if its base is still the newest").takesContent(),
		func(_ context.Context, c service.Caller, in *publishedWith[published.Draft]) (published.Artifact, error) {
			return svc.Publish(c, in.Artifact, in.Body)
		})
	lists(r, op("listVersions", "GET /published/{published}/versions", "List its versions, oldest first"),
		func(_ context.Context, c service.Caller, in *InPublished) ([]published.Version, error) {
			return svc.Versions(c, in.Artifact)
		})
	writes(r, op("getPublishedContent", "GET /published/{published}/content", "Get a version").givesRaw("Its bytes. A Range header gets a part.", "*/*"), r.content)
	writes(r, op("diffVersions", "GET /published/{published}/diff", "Compare two versions").givesRaw("A unified diff.", "text/x-diff"), r.compare)
	writes(r, op("followPublished", "GET /published/{published}/events", "Follow what happens to it, from now").
		givesRaw("Events as at /events. The first is published.following.", eventsType), r.followPublished)
	threadRoutes(r)
}

func (s *Server) content(w http.ResponseWriter, r *http.Request, c service.Caller, in *inVersion) error {
	a, content, err := s.svc.Content(c, in.Artifact, in.Version)
	if err == nil {
		markAttachment(w, a.Name)
		markUntrusted(w, content.MediaType)
		w.Header().Set("ETag", `"`+content.SHA256+`"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content.Bytes))
	}
	return err
}

func (s *Server) compare(w http.ResponseWriter, _ *http.Request, c service.Caller, in *betweenVersions) error {
	diff, err := s.svc.PublishedDiff(c, in.Artifact, in.From, in.To)
	if err == nil {
		markUntrusted(w, "text/x-diff; charset=utf-8")
		_, _ = io.WriteString(w, diff) // A client that has gone cannot be told.
	}
	return err
}
