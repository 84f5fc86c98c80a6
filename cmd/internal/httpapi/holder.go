package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strconv"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

// trust serves the private socket, which only the user's own processes can open.
func (s *Server) trust(w http.ResponseWriter, r *http.Request) {
	caller := service.User
	if text := r.Header.Get(service.CallerHeader); text != "" {
		caller = service.Caller{}
		if err := json.Unmarshal([]byte(text), &caller); err != nil {
			Fail(w, malformed("the header %s: %v", service.CallerHeader, err))
			return
		}
	}
	s.route(w, r.WithContext(service.WithCaller(r.Context(), caller)))
}

// fromMember serves a fleet's tunnels. A request that names no caller is as a client sent it, and is for public.
func (s *Server) fromMember(public http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		seen, _ := strconv.ParseInt(r.Header.Get(service.SeenHeader), 10, 64) // Nothing is then waited for.
		var caller service.Caller
		if err := s.svc.Await(r.Context(), seen); err != nil {
			Fail(w, err)
		} else if json.Unmarshal([]byte(r.Header.Get(service.CallerHeader)), &caller) != nil {
			public(w, r)
		} else {
			public(w, r.WithContext(context.WithValue(service.WithCaller(r.Context(), caller), passedKey{}, true)))
		}
	}
}

type passedKey struct{}

// Passed reports a request that another member of a fleet has let in. Its context has its Caller.
func Passed(r *http.Request) bool { return r.Context().Value(passedKey{}) != nil }

func (s *Server) wake(w http.ResponseWriter, r *http.Request) {
	if d, err := s.svc.Wake(r.Context(), service.CallerFrom(r.Context()), r.PathValue("id")); err != nil {
		Fail(w, err)
	} else {
		writeJSON(w, http.StatusOK, jsonType, d)
	}
}

func (s *Server) auditFolder(w http.ResponseWriter, r *http.Request) {
	if dir, err := s.svc.AuditFolder(r.Context(), service.CallerFrom(r.Context())); err != nil {
		Fail(w, err)
	} else {
		_, _ = io.WriteString(w, dir) // Its reader notices.
	}
}

// passOn answers a request that is another process's to answer, and reports whether it was.
func (s *Server) passOn(w http.ResponseWriter, r *http.Request, o operation) bool {
	var peer *service.Peer
	var err error
	switch caller := service.CallerFrom(r.Context()); {
	case Passed(r):
	case o.where == atLead:
		peer = s.svc.Lead(caller)
	case o.where == anywhere || r.PathValue("session") == "" || o.where == byService && s.svc.IsFront():
	default:
		peer, err = s.svc.Route(r.Context(), caller, r.PathValue("session"), o.where != ifHeld)
	}
	switch {
	case service.Is(err, api.NotFound):
		return false // The route says so, after the checks that it makes first.
	case err != nil:
		Fail(w, err)
	case peer != nil:
		Relay(w, r, peer, func(err error) { Fail(w, err) })
	}
	return err != nil || peer != nil
}

// Relay has a peer answer a request. fail writes the answer if that does not.
func Relay(w http.ResponseWriter, r *http.Request, peer *service.Peer, fail func(error)) {
	StreamBody(w)
	var reached bool
	proxy := httputil.ReverseProxy{
		Rewrite:       func(*httputil.ProxyRequest) {},
		Transport:     peer,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // The request's own line is logged.
		ModifyResponse: func(answer *http.Response) error {
			for name := range answer.Header {
				w.Header().Del(name) // It would be there twice.
			}
			reached = true
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if !reached {
				fail(cmp.Or(BodyFailure(w), context.Cause(r.Context()), peer.Explain(err)))
			}
		},
	}
	proxy.ServeHTTP(w, r)
}
