package pull

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon-run/cordon/images/oci/ocitest"
)

func TestMissingImageAndRegistry(t *testing.T) {
	r, s := ocitest.NewRegistry(t), newStore(t)
	r.Push(t, "app:1", sample(t, "x", ""))
	for ref, want := range map[string]string{
		r.Host + "/app:2":   r.Host + " has no such image",
		r.Host + "/x":       r.Host + " has no such image",
		"127.0.0.1:1/app:1": "cannot reach 127.0.0.1:1",
	} {
		_, err := s.pull(ref, Options{})
		s.refused(err, want)
	}
}

// demandLogin lets only ann in, by her password or by a token that she gets for it.
func demandLogin(r *ocitest.Registry, scheme string) {
	r.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		user, password, _ := req.BasicAuth()
		known := user == "ann" && password == "DUMMY"
		switch {
		case req.URL.Path == "/token" && known && req.FormValue("scope") == "repository:app:pull":
			fmt.Fprint(w, `{"token": "good"}`)
		case scheme == "Basic" && known, req.Header.Get("Authorization") == "Bearer good":
			next.ServeHTTP(w, req)
		default:
			w.Header().Set("WWW-Authenticate", scheme+` realm="http://`+r.Host+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
}

func TestCredentials(t *testing.T) {
	r, dir := ocitest.NewRegistry(t), t.TempDir()
	ref := r.Push(t, "app:1", sample(t, "x", ""))
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir)
	check(t, os.WriteFile(dir+"/docker-credential-good", []byte("#!/bin/sh\necho '{\"Username\": \"ann\", \"Secret\": \"DUMMY\"}'"), 0o755))
	check(t, os.WriteFile(dir+"/docker-credential-broken", []byte("#!/bin/sh\necho locked; exit 1"), 0o755))
	auths := func(host, pair string) string {
		return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(pair)))
	}
	for config, refusal := range map[string]string{
		auths(r.Host, "ann:DUMMY"):                    "",
		`{"credsStore": "good"}`:                      "",
		`{"credHelpers": {"` + r.Host + `": "good"}}`: "",
		auths(r.Host, "ann:DUMMY2"):                   "refused access with your credentials: they are wrong or have expired",
		auths("127.0.0.1:1", "ann:DUMMY"):             `refused access without credentials: the image is private or does not exist; check its name, or run "docker login ` + r.Host,
		`{"credsStore": "broken"}`:                    "locked",
		`{"credsStore": "missing"}`:                   "docker-credential-missing",
		`{`:                                           "without credentials (read Docker's credentials",
	} {
		check(t, os.WriteFile(dir+"/config.json", []byte(config), 0o600))
		s := newStore(t)
		for _, scheme := range []string{"Basic", "Bearer"} {
			demandLogin(r, scheme)
			if _, err := s.pull(ref, Options{}); refusal != "" {
				s.refused(err, refusal)
			} else if err != nil {
				t.Errorf("%s with %s: %v", scheme, config, err)
			}
		}
		r.Intercept(nil)
		if _, err := s.pull(ref, Options{}); err != nil {
			t.Errorf("a public image with %s: %v", config, err)
		}
	}
}

func TestRedirectsGetNoCredentials(t *testing.T) {
	r, mirror, dir, image := ocitest.NewRegistry(t), ocitest.NewRegistry(t), t.TempDir(), sample(t, "x", "")
	ref := r.Push(t, "app:1", image)
	mirror.Push(t, "app:1", image)
	t.Setenv("DOCKER_CONFIG", dir)
	check(t, os.WriteFile(dir+"/config.json", []byte(`{"auths": {"`+r.Host+`": {"username": "ann", "password": "DUMMY"}}}`), 0o600))
	r.Intercept(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		if _, _, ok := req.BasicAuth(); !ok {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.Redirect(w, req, "http://"+mirror.Host+req.URL.Path, http.StatusTemporaryRedirect)
	})
	mirror.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Header.Get("Authorization") != "" {
			t.Error("the credentials followed a redirect")
		}
		next.ServeHTTP(w, req)
	})
	must(newStore(t).pull(ref, Options{}))
}

func TestRetries(t *testing.T) {
	r, s := ocitest.NewRegistry(t), newStore(t)
	ref := r.Push(t, "app:1", sample(t, "x", ""))
	var tries atomic.Int32
	r.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		tries.Add(1)
		http.Error(w, "down\x1b[2J", http.StatusServiceUnavailable)
	})
	_, err := s.pull(ref, Options{})
	if s.refused(err, "503 Service Unavailable: down [2J"); tries.Load() != triesInARow {
		t.Errorf("it tried %d times", tries.Load())
	}
	var seen sync.Map
	r.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if _, again := seen.LoadOrStore(req.URL.Path, true); again {
			next.ServeHTTP(w, req)
			return
		}
		w.WriteHeader(http.StatusTooManyRequests)
	})
	must(s.pull(ref, Options{}))
	s.has(ref, "x")
}

// dribble breaks off each answer for a blob after a few more bytes.
type dribble struct {
	http.ResponseWriter
	bytes int
}

func (d dribble) Write(p []byte) (int, error) {
	if len(p) <= d.bytes {
		return d.ResponseWriter.Write(p)
	}
	_, _ = d.ResponseWriter.Write(p[:d.bytes])
	_ = http.NewResponseController(d.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}

func TestDownloadsResume(t *testing.T) {
	r, image := ocitest.NewRegistry(t), sample(t, "x", "")
	ref, blob := r.Push(t, "app:1", image), must(io.ReadAll(must(must(image.Layers())[0].Compressed())))
	for _, ranges := range []bool{true, false} {
		var tries atomic.Int32
		r.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if !strings.HasSuffix(req.URL.Path, layerDigest(image, 0)) {
				next.ServeHTTP(w, req)
				return
			}
			bytes := 20
			if !ranges {
				req.Header.Del("Range")
				bytes *= int(tries.Add(1))
			}
			http.ServeContent(dribble{w, bytes}, req, "", time.Time{}, strings.NewReader(string(blob)))
		})
		s := newStore(t)
		must(s.pull(ref, Options{}))
		s.has(ref, "x")
	}
}

func TestSilentServer(t *testing.T) {
	defer func(old time.Duration) { patience = old }(patience)
	patience = 20 * time.Millisecond
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/body" {
			_ = http.NewResponseController(w).Flush()
		}
		<-req.Context().Done()
	}))
	defer server.Close()
	client := http.Client{Transport: newNetwork(server.Listener.Addr().String())}
	for _, path := range []string{"/header", "/body"} {
		resp, err := client.Get(server.URL + path)
		if err == nil {
			_, err = io.ReadAll(resp.Body)
			resp.Body.Close()
		}
		if !errors.Is(err, errStalled) || !mayPass(err) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

// Nothing is sent: the dialer only notes where it was asked to go.
func TestWhereRequestsGo(t *testing.T) {
	for _, c := range []struct{ registry, url, want string }{
		{"127.0.0.1:5000", "http://127.0.0.1:5000/", "dial 127.0.0.1:5000"},
		{"localhost", "http://localhost/", "dial localhost:80"},
		{"[::1]:5000", "http://[::1]:5000/", "dial [::1]:5000"},
		{"127.0.0.1:5000", "http://direct.test/", errPlainHTTP.Error()},
		{"direct.test", "http://direct.test/", errPlainHTTP.Error()},
		{"direct.test", "http://127.0.0.1:5000/", errPlainHTTP.Error()},
		{"localhost.direct.test", "http://localhost.direct.test/", errPlainHTTP.Error()},
		{"direct.test", "https://direct.test/", "dial direct.test:443"},
		{"proxied.test", "https://proxied.test/", "dial " + strings.TrimPrefix(noProxy, "http://")},
	} {
		n := newNetwork(c.registry)
		n.DialContext = func(_ context.Context, _, addr string) (net.Conn, error) { return nil, errors.New("dial " + addr) }
		resp, err := n.RoundTrip(must(http.NewRequest(http.MethodGet, c.url, nil)))
		if err == nil {
			resp.Body.Close()
		}
		if !strings.HasSuffix(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
