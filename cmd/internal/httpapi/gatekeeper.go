package httpapi

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

// A gatekeeper keeps web pages out: those of other origins, and those that have
// pointed a name of their own at this server.
type gatekeeper struct {
	hosts, origins []string
	// anyHost is for a Unix socket, which no page can reach.
	anyHost bool
	tls     *tls.Config
}

func (g *gatekeeper) guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !g.knowsHost(r.Host) {
			Fail(w, service.Refuse(api.Forbidden, "this server does not answer to the name %.200q; its operator can add one with --host", r.Host))
			return
		}
		switch origin := r.Header.Get("Origin"); {
		case len(r.Header["Origin"]) == 0 || g.isOwn(origin, r):
		case !slices.Contains(g.origins, strings.ToLower(origin)):
			Fail(w, service.Refuse(api.Forbidden, "pages from %.200q may not use this server; its operator can allow an origin with --origin", origin))
			return
		case allowOrigin(w, r):
			return
		}
		next(w, r)
	}
}

func (g *gatekeeper) knowsHost(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
	if _, err := netip.ParseAddr(host); err == nil || g.anyHost || host == "localhost" || slices.Contains(g.hosts, host) {
		return true
	}
	if g.tls == nil {
		return false
	}
	certificate, err := g.tls.GetCertificate(nil)
	return err == nil && certificate.Leaf.VerifyHostname(host) == nil
}

// isOwn takes https on a plain connection too, as behind a proxy that ends TLS.
func (g *gatekeeper) isOwn(origin string, r *http.Request) bool {
	return strings.EqualFold(origin, "https://"+r.Host) || g.tls == nil && strings.EqualFold(origin, "http://"+r.Host)
}

// allowOrigin reports whether it has answered the request, which was a preflight.
func allowOrigin(w http.ResponseWriter, r *http.Request) bool {
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	h.Set("Access-Control-Expose-Headers", "ETag, Retry-After, Content-Disposition, Mcp-Session-Id, X-Next-Token")
	h.Add("Vary", "Origin")
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return false
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.WriteHeader(http.StatusNoContent)
	return true
}

// authenticate lets a request through if its token holds, or if it needs none.
func (s *Server) authenticate(w http.ResponseWriter, r *http.Request) {
	if Passed(r) || r.URL.Path == healthPath || r.URL.Path == documentPath {
		s.route(w, r)
		return
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		secret = ""
	}
	ctx, done, err := s.svc.Admit(r.Context(), strings.TrimSpace(secret))
	if err != nil {
		Fail(w, err)
		return
	}
	defer done()
	s.route(w, r.WithContext(ctx))
}
