package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

// callerHeader tells a session's holder whose request another process passes on.
// Only the private socket heeds it.
const callerHeader = "Cordon-Caller"

// trust serves the private socket, which only the user's own processes can open.
func (s *Server) trust(w http.ResponseWriter, r *http.Request) {
	caller := service.User
	if text := r.Header.Get(callerHeader); text != "" {
		caller = service.Caller{}
		if err := json.Unmarshal([]byte(text), &caller); err != nil {
			Fail(w, malformed("the header %s: %v", callerHeader, err))
			return
		}
	}
	s.route(w, r.WithContext(service.WithCaller(r.Context(), caller)))
}

// passOn sends a request to the process that holds its session, and reports whether there is one.
func (s *Server) passOn(w http.ResponseWriter, r *http.Request) bool {
	caller := service.CallerFrom(r.Context())
	socket, elsewhere := s.svc.Holder(caller, r.PathValue("session"))
	if !elsewhere {
		return false
	}
	StreamBody(w)
	var reached bool
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			who, _ := json.Marshal(caller) // It has only text and a flag.
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.Host = "http", "localhost", ""
			p.Out.Header.Set(callerHeader, string(who))
			p.Out.Header.Del("Authorization")
		},
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
			if err != nil {
				return nil, service.Refuse(api.Busy, "another process of Cordon's is opening or closing the session; try again")
			}
			return conn, nil
		}},
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		ModifyResponse: func(*http.Response) error {
			reached = true
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if _, known := errors.AsType[*api.Problem](err); !known {
				err = service.Refuse(api.Conflict, "the process that held the session ended before it had answered: %v", err)
			}
			if !reached {
				Fail(w, err)
			}
		},
	}
	proxy.ServeHTTP(w, r)
	return true
}
