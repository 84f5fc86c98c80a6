// Package console serves the web console: its files, its sign-ins, and Markdown.
// Its pages get all else from the public API.
//
// It sets no cookie. Browsers send those to every port of a host, and so to
// whatever a sandbox serves on a forwarded one. A sign-in is a key in the origin's
// storage, which the page sends as a bearer token. So no request that another
// page can cause has any authority.
package console

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

// basePath is where the console is served.
const basePath = "/console/"

// A Console is safe for concurrent use.
type Console struct {
	svc            *service.Service
	links, signIns *passes
}

// New returns a Console that no one has signed in to.
func New(svc *service.Service) *Console {
	return &Console{svc: svc, links: newPasses("link", svc.Tag(), LinkLifetime), signIns: newPasses("console", svc.Tag(), signInLifetime)}
}

// Front answers the console's own requests, and hands api the rest. Those with a
// sign-in's key then carry the token that it stands for.
func (c *Console) Front(api http.HandlerFunc) http.HandlerFunc {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+basePath, serveFile)
	mux.HandleFunc("POST "+basePath+"sign-in", answer(c.signIn))
	mux.HandleFunc("POST "+basePath+"sign-out", c.signOut)
	mux.HandleFunc("POST "+basePath+"markdown", c.redeem(answer(c.markdown)))
	api = c.redeem(api)
	return func(w http.ResponseWriter, r *http.Request) {
		if front := c.svc.Tagged(passOf(r)); front != nil {
			httpapi.Relay(w, r, front, func(err error) { httpapi.Fail(w, err) })
			return
		}
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, basePath):
			mux.ServeHTTP(w, r)
		case r.Method == http.MethodGet && (path == "/" || path+"/" == basePath):
			http.Redirect(w, r, basePath, http.StatusFound)
		default:
			api(w, r)
		}
	}
}

const maxBody = 1 << 20

// answer makes a route that takes and gives JSON.
func answer[In, Out any](handle func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&in)
		if _, long := errors.AsType[*http.MaxBytesError](err); long {
			err = service.Refuse(api.TooLarge, "the body has over %d bytes", maxBody)
		} else if err != nil {
			err = service.Refuse(api.Invalid, "the body is not the JSON that this route takes")
		} else if err = checkSite(r); err == nil {
			out, err = handle(r, in)
		}
		if err != nil {
			httpapi.Fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(out) // A client that has gone cannot be told.
	}
}

// checkSite refuses all other pages, even those that --origin lets use the API with a token of their own.
func checkSite(r *http.Request) error {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" {
		return service.Refuse(api.Forbidden, "only the console's own pages may use its sign-in")
	}
	return nil
}
