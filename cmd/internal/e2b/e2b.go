// Package e2b speaks the protocol of E2B's SDKs over a Service: the routes that
// manage sandboxes, which take a key, and those that work inside one, which take its access token.
package e2b

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"strings"

	"connectrpc.com/connect"

	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/supervisor/api"
)

// The headers that say which sandbox a request is for.
const (
	idHeader    = "E2b-Sandbox-Id"
	portHeader  = "E2b-Sandbox-Port"
	tokenHeader = "X-Access-Token"
)

// The ports at which the SDKs expect the in-sandbox routes, and the code interpreter.
const (
	envdPort   = "49983"
	kernelPort = "49999"
)

type front struct {
	svc             *service.Service
	outside, inside *http.ServeMux
	processes       registry[int, *process]
	watchers        registry[string, *watcher]
}

// Front answers the SDKs' requests, and hands next the rest.
func Front(svc *service.Service, next http.HandlerFunc) http.HandlerFunc {
	f := &front{svc: svc, outside: http.NewServeMux(), inside: http.NewServeMux()}
	f.sandboxRoutes()
	f.snapshotRoutes()
	f.processRoutes()
	f.filesystemRoutes()
	f.fileRoutes()
	return func(w http.ResponseWriter, r *http.Request) {
		switch top := topOf(r); {
		case r.Header.Get(idHeader) != "" || top == "files" || top == "process.Process" || top == "filesystem.Filesystem":
			if err := f.enter(w, r); err != nil {
				failInside(w, r, err)
			}
		case r.Header.Get("X-Api-Key") != "" && r.Header.Get("Authorization") == "" && top != "v1" && top != "mcp",
			top == "sandboxes", top == "snapshots", features["/"+top] != "":
			if err := f.manage(w, r); err != nil {
				fail(w, err)
			}
		default:
			next(w, r)
		}
	}
}

// topOf returns the first part of the path that is no generation of E2B's.
func topOf(r *http.Request) string {
	top, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if top == "v2" || top == "v3" {
		top, _, _ = strings.Cut(rest, "/")
	}
	return top
}

// dispatch refuses by name what mux has no route for.
func dispatch(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) error {
	_, pattern := mux.Handler(r)
	if escaped := r.URL.EscapedPath(); pattern == "" || path.Clean(escaped) != escaped {
		return notOffered("/"+topOf(r), "the route "+r.Method+" "+r.URL.Path)
	}
	httpapi.Note(w, pattern, service.CallerFrom(r.Context()).Name)
	mux.ServeHTTP(w, r)
	return nil
}

// manage answers a request that has a key.
func (f *front) manage(w http.ResponseWriter, r *http.Request) error {
	if httpapi.Passed(r) {
		return dispatch(f.outside, w, r)
	}
	key := r.Header.Get("X-Api-Key")
	if key == "" {
		return service.Refuse(api.Unauthorized, `the request has no key; set E2B_API_KEY to one from "cordon token new NAME --e2b"`)
	}
	ctx, done, err := f.svc.Admit(r.Context(), key)
	if err != nil {
		return err
	}
	defer done()
	return dispatch(f.outside, w, r.WithContext(ctx))
}

// A visit is a request that has been let into a sandbox.
type visit struct {
	caller service.Caller
	id     string
	asRoot bool
}

type visitKey struct{}

func visitOf(ctx context.Context) visit {
	v, _ := ctx.Value(visitKey{}).(visit)
	return v
}

// enter answers a request for the inside of a sandbox.
func (f *front) enter(w http.ResponseWriter, r *http.Request) (err error) {
	if port := cmp.Or(r.Header.Get(portHeader), envdPort); port == kernelPort {
		return notOffered("code-interpreter", "")
	} else if port != envdPort {
		return notOffered("ingress", "")
	}
	id, token := r.Header.Get(idHeader), r.Header.Get(tokenHeader)
	if r.URL.Path == filesPath && token == "" {
		if id, token, err = f.redeem(r); err != nil {
			return err
		}
	} else if id == "" {
		return service.Refuse(api.Unauthorized, "the request names no sandbox in the header %s", idHeader)
	}
	// A worker has the tokens too, and so checks again.
	ctx, done, err := f.svc.AdmitTo(r.Context(), id, token)
	if err != nil {
		return err
	}
	defer done()
	if f.svc.IsFront() {
		return f.passOn(w, r.WithContext(ctx), id, service.Opened, func(err error) { failInside(w, r, err) })
	} else if httpapi.Passed(r) {
		ctx = service.WithCaller(ctx, service.CallerFrom(r.Context())) // It has the front's limits.
	}
	v := visit{caller: service.CallerFrom(ctx), id: id}
	basic, _, _ := r.BasicAuth()
	switch name := cmp.Or(r.URL.Query().Get("username"), basic); name {
	case "", "user", "root":
		v.asRoot = name == "root"
	default:
		return service.Refuse(api.Unauthorized, "invalid username %.100q: a sandbox has user and root. A command can become another with sudo -u", name)
	}
	if err := f.wake(v); err != nil {
		return err
	}
	return dispatch(f.inside, w, r.WithContext(context.WithValue(ctx, visitKey{}, v)))
}

// errHere is for a request that is not a worker's to answer.
var errHere = errors.New("the session has no holder")

// passOn has a fleet's worker answer a request about a sandbox.
func (f *front) passOn(w http.ResponseWriter, r *http.Request, id string, need service.Need, fail func(error)) error {
	worker, err := f.svc.Route(r.Context(), service.CallerFrom(r.Context()), id, need)
	if err != nil || worker == nil {
		return cmp.Or(err, errHere)
	}
	httpapi.Relay(w, r, worker, fail)
	return nil
}

// wake refuses a sandbox that does not run, unless it is to resume by itself.
func (f *front) wake(v visit) error {
	l, err := f.svc.Lease(v.caller, v.id)
	switch {
	case err != nil:
	case l.Killed != nil:
		err = errorf(connect.CodeUnavailable, "the sandbox was killed by %s, an admin of the server", l.Killed.By)
	case l.Paused != "" && l.Wake > 0:
		_, _, err = f.svc.Resume(v.caller, v.id, min(l.Wake, v.caller.Limits.Lifetime), false)
	case l.Paused != "":
		err = errorf(connect.CodeUnavailable, "the sandbox is paused; connect to it first")
	}
	return err
}

// resolve makes a path absolute, from the user's home.
func (v visit) resolve(name string) string {
	home := images.FurnishedHome
	if v.asRoot {
		home = "/root"
	}
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = "." + name[1:]
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(home, name)
}
