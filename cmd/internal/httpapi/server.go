// Package httpapi serves a Service over HTTP.
package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

// Options set up a Server.
type Options struct {
	Version string
	// Hosts are the names that clients may use, beside addresses, localhost and those of the certificate.
	Hosts []string
	// Origins are those of the web pages that may use the API, beside the server's own.
	Origins []string
	// Mounts are further handlers by their pattern, behind the same checks.
	Mounts map[string]http.Handler
	// Front gets a request before its token is checked, but after its host and origin are.
	Front func(next http.HandlerFunc) http.HandlerFunc
	// Patience is how long a request may take to begin, by default 5 seconds.
	Patience time.Duration
	// Log is by default silent.
	Log *slog.Logger
}

// A Server answers on any number of listeners.
type Server struct {
	svc     *service.Service
	options Options
	log     *slog.Logger
	// routes is made at the first request, so that a process that gets none starts sooner.
	routes func() http.Handler
	// public checks tokens. All listeners share it, as front ends keep things in memory.
	public   func() http.HandlerFunc
	requests *requestMetrics
	// buffered counts the bytes of the bodies that are in memory.
	buffered atomic.Int64
	active   atomic.Int64

	mu      sync.Mutex
	servers []*http.Server
}

// New returns a Server that does not listen yet.
func New(svc *service.Service, o Options) *Server {
	o.Patience = cmp.Or(o.Patience, 5*time.Second)
	s := &Server{svc: svc, options: o, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), requests: newRequestMetrics(svc.Registry())}
	s.routes = sync.OnceValue(s.newRoutes)
	s.public = sync.OnceValue(func() http.HandlerFunc {
		if o.Front == nil {
			return s.authenticate
		}
		return o.Front(s.authenticate)
	})
	return s
}

// Serve answers the clients that have a token. With a config, it speaks TLS.
// The channel yields an error if the listener fails.
func (s *Server) Serve(l net.Listener, config *tls.Config) <-chan error {
	gate := &gatekeeper{hosts: s.options.Hosts, origins: s.options.Origins, anyHost: l.Addr().Network() == "unix"}
	l = watchedListener{l}
	if config != nil {
		// The limits on slow requests rest on a connection's having one request at a time.
		config = config.Clone()
		config.NextProtos, l = []string{"http/1.1"}, tls.NewListener(l, config)
		gate.tls = config
	}
	return s.start(l, gate.guard(s.synced(s.public())))
}

// ServeMembers answers the other members of a fleet.
func (s *Server) ServeMembers(l net.Listener) <-chan error {
	return s.start(l, s.fromMember(s.public()))
}

func (s *Server) synced(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.svc.Sync(r.Context()); err != nil {
			Fail(w, service.Refuse(api.Stopping, "%v", err))
		} else {
			next(w, r)
		}
	}
}

// ServePrivately answers the user's other processes, and returns a URL that holds in this one.
func (s *Server) ServePrivately() (url string, err error) {
	l, path, err := s.svc.ListenPrivately()
	if err != nil {
		return "", err
	}
	s.start(watchedListener{l}, s.trust)
	return "unix:" + path, nil
}

func (s *Server) start(l net.Listener, handle http.HandlerFunc) <-chan error {
	server := &http.Server{
		Handler: s.observe(handle), ReadHeaderTimeout: s.options.Patience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ConnState: answerSlowHeaders, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.servers = append(s.servers, server)
	failed := make(chan error, 1)
	go func() {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			failed <- err
		}
	}()
	return failed
}

// Active reports whether a request is being answered.
func (s *Server) Active() bool { return s.active.Load() > 0 }

// lastWords is how long the answers to interrupted calls may take to go out.
const lastWords = 3 * time.Second

// Close closes the Service too. The calls that run may finish until ctx ends,
// and meanwhile new work is answered with 503.
func (s *Server) Close(ctx context.Context) error {
	s.mu.Lock()
	servers := s.servers
	s.mu.Unlock()
	cut := func() {
		for _, server := range servers {
			_ = server.Close() // Nothing more is to be said on it.
		}
	}
	// A client that does not read must not keep a call from ending.
	stuck := time.AfterFunc(time.Duration(1<<62), cut)
	defer stuck.Stop()
	defer context.AfterFunc(ctx, func() { stuck.Reset(lastWords) })()
	err := s.svc.Stop(ctx)

	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	for _, server := range servers {
		_ = server.Shutdown(ctx) // Whoever is still there is cut off.
	}
	for s.Active() && ctx.Err() == nil { // Shutdown knows nothing of WebSockets.
		time.Sleep(time.Millisecond)
	}
	cut()
	return errors.Join(err, s.svc.Close())
}
