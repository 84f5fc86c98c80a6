package ocitest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// A Registry serves images on loopback until the test ends.
type Registry struct {
	// Host is "127.0.0.1:PORT".
	Host string

	hook atomic.Pointer[Hook]
}

// A Hook answers a request, or leaves that to the registry.
type Hook func(w http.ResponseWriter, r *http.Request, registry http.Handler)

// NewRegistry starts an empty registry.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{}
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if hook := r.hook.Load(); hook != nil && *hook != nil {
			(*hook)(w, req, handler)
			return
		}
		handler.ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	r.Host = server.Listener.Addr().String()
	return r
}

// Intercept gives every later request to hook, or with nil, to the registry again.
func (r *Registry) Intercept(hook Hook) { r.hook.Store(&hook) }

// Push adds an image, such as Image.Build's, or an index, as "REPOSITORY:TAG". It returns the whole reference.
func (r *Registry) Push(t testing.TB, tag string, image remote.Taggable) string {
	t.Helper()
	ref, err := name.NewTag(r.Host + "/" + tag)
	check(t, err)
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	check(t, remote.Push(ref, image, remote.WithContext(t.Context()), remote.WithTransport(transport)))
	return ref.String()
}
