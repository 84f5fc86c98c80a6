package httpapi

import (
	"context"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

// These need no token.
const (
	healthPath   = "/healthz"
	documentPath = "/v1/openapi.json"
)

// maxJSON bounds a body that is not a call.
const maxJSON = 1 << 20

// A router adds routes to the API and to its document.
type router struct {
	*Server
	api huma.API
	tag string
}

var replaceErrors sync.Once

func (s *Server) newRoutes() http.Handler {
	replaceErrors.Do(func() { huma.NewError = humaProblem })
	mux := http.NewServeMux()
	described := humago.New(mux, newDocument(s.options.Version))
	for _, group := range []struct {
		tag string
		add func(router)
	}{
		{"Sessions", sessionRoutes}, {"Calls", callRoutes}, {"Jobs", jobRoutes}, {"Sockets", socketRoutes}, {"Files", fileRoutes},
		{"Workspace", workspaceRoutes}, {"Messages", transcriptRoutes}, {"Approvals", approvalRoutes},
		{"Published artifacts", publishedRoutes}, {"Policy", policyRoutes}, {"Audit", auditRoutes}, {"Server", serverRoutes},
	} {
		group.add(router{s, described, group.tag})
	}
	mux.HandleFunc("GET "+documentPath, serveDocument(described.OpenAPI()))
	mux.HandleFunc("GET "+healthPath, s.health)
	mux.HandleFunc("GET /metrics", s.metrics)
	mux.HandleFunc(receiveRoute, s.receive)
	if s.svc.IsWorker() {
		mux.HandleFunc("POST "+service.WakePath+"{id}", s.wake)
	} else if s.svc.IsFront() {
		mux.HandleFunc("POST "+service.AuditPath, s.auditFolder)
	}
	for pattern, handler := range s.options.Mounts {
		mux.Handle(pattern, handler)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { dispatch(mux, w, r) })
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) { s.routes().ServeHTTP(w, r) }

// dispatch answers with a Problem where mux would with text or a redirect.
func dispatch(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) {
	_, pattern := mux.Handler(r)
	if escaped := r.URL.EscapedPath(); pattern != "" && path.Clean(escaped) == escaped {
		Note(w, pattern, service.CallerFrom(r.Context()).Name)
		mux.ServeHTTP(w, r)
		return
	}
	methods := slices.DeleteFunc([]string{"GET", "POST", "PUT", "PATCH", "DELETE"}, func(method string) bool {
		_, other := mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host})
		return other == ""
	})
	if pattern != "" || len(methods) == 0 {
		Fail(w, service.Refuse(api.NotFound, "there is no route %.200q; %s lists them", r.URL.Path, documentPath))
		return
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	Fail(w, withStatus(http.StatusMethodNotAllowed, service.Refuse(api.Invalid, "this route takes %s, not %.20s", strings.Join(methods, " or "), r.Method)))
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	if err := s.svc.Health(); err != nil {
		Fail(w, err)
	} else {
		writeJSON(w, http.StatusOK, jsonType, map[string]string{"status": "ok"})
	}
}

func (s *Server) metrics(w http.ResponseWriter, r *http.Request) {
	if name := r.URL.Query().Get("worker"); name != "" && !Passed(r) {
		if worker, err := s.svc.Worker(service.CallerFrom(r.Context()), name); err != nil {
			Fail(w, err)
		} else {
			Relay(w, r, worker, func(err error) { Fail(w, err) })
		}
		return
	}
	all, err := s.svc.Metrics(service.CallerFrom(r.Context()))
	if err != nil {
		Fail(w, err)
		return
	}
	promhttp.HandlerFor(all, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

// A where says which process answers a route. Below a session, that is otherwise its holder, and a front has a worker open it.
type where int

const (
	// ifHeld is for where the store can answer for a session that is suspended.
	ifHeld where = iota + 1
	// byService is for where a front's Service finds the worker itself.
	byService
	// anywhere is for what the store can answer.
	anywhere
	// atLead is for what needs a fleet's audit log.
	atLead
)

// An operation describes a route.
type operation struct {
	huma.Operation
	where where
	// ownBody describes a body that the handler reads. huma would read one that it knew of.
	ownBody *huma.RequestBody
	// tooLarge answers a body past MaxBodyBytes.
	tooLarge error
}

// op takes a method and a path below /v1.
func op(id, route, summary string) operation {
	method, below, _ := strings.Cut(route, " ")
	return operation{Operation: huma.Operation{
		OperationID: id, Method: method, Path: "/v1" + below, Summary: summary,
		MaxBodyBytes: maxJSON, BodyReadTimeout: -1, RejectUnknownQueryParameters: true, Responses: map[string]*huma.Response{},
	}, tooLarge: tooLarge(maxJSON)}
}

func (o operation) at(w where) operation {
	o.where = w
	return o
}

func (o operation) upTo(bytes int64, tooLarge error) operation {
	o.MaxBodyBytes, o.tooLarge = bytes, tooLarge
	return o
}

func (o operation) creates() operation {
	o.DefaultStatus = http.StatusCreated
	return o
}

func (o operation) about(description string) operation {
	o.Description = description
	return o
}

func register[In, Out any](r router, o operation, handle func(context.Context, *In) (*Out, error)) {
	o.Tags = []string{r.tag}
	o.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		req, w := humago.Unwrap(ctx)
		if r.passOn(w, req, o) {
			return
		}
		if o.ownBody == nil {
			if req.ContentLength > o.MaxBodyBytes {
				Fail(w, o.tooLarge)
				return
			}
			// It is what curl -d says of JSON too.
			if kind, _, _ := mime.ParseMediaType(req.Header.Get("Content-Type")); kind == "application/x-www-form-urlencoded" {
				req.Header.Set("Content-Type", jsonType)
			}
		}
		next(huma.WithValue(ctx, writerKey{}, w))
	}}
	huma.Register(r.api, o.Operation, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err == nil {
			return out, nil
		}
		p := (*problem)(service.ProblemOf(err))
		if w, ok := ctx.Value(writerKey{}).(http.ResponseWriter); ok {
			noteFault(w, p)
		}
		return nil, p
	})
	if o.ownBody != nil {
		item := r.api.OpenAPI().Paths[o.Path]
		described := map[string]**huma.Operation{http.MethodPost: &item.Post, http.MethodPut: &item.Put}[o.Method]
		*described = new(**described)
		(*described).RequestBody = o.ownBody
	}
}

type writerKey struct{}

type answer[T any] struct{ Body T }

// returns adds a route that answers with JSON.
func returns[In, Out any](r router, o operation, handle func(context.Context, service.Caller, *In) (Out, error)) {
	register(r, o, func(ctx context.Context, in *In) (*answer[Out], error) {
		out, err := handle(ctx, service.CallerFrom(ctx), in)
		return &answer[Out]{out}, err
	})
}

// lists adds a route that answers with a list.
func lists[In, Item any](r router, o operation, handle func(context.Context, service.Caller, *In) ([]Item, error)) {
	returns(r, o, func(ctx context.Context, c service.Caller, in *In) (api.List[Item], error) {
		items, err := handle(ctx, c, in)
		return api.List[Item]{Items: append([]Item{}, items...)}, err
	})
}

// does adds a route that answers with nothing.
func does[In any](r router, o operation, handle func(context.Context, service.Caller, *In) error) {
	register(r, o, func(ctx context.Context, in *In) (*struct{}, error) {
		return nil, handle(ctx, service.CallerFrom(ctx), in)
	})
}

// writes adds a route whose handler writes its own answer, or returns an error before it has.
func writes[In any](r router, o operation, handle func(http.ResponseWriter, *http.Request, service.Caller, *In) error) {
	register(r, o, func(_ context.Context, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			req, w := humago.Unwrap(ctx)
			if err := handle(w, req, service.CallerFrom(req.Context()), in); err != nil {
				Fail(w, err)
			}
		}}, nil
	})
}

// orZero is for a body that may be left out.
func orZero[T any](body *T) (value T) {
	if body != nil {
		value = *body
	}
	return value
}
