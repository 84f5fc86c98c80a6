package e2b

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	defaultTimeout = 5 * time.Minute
	maxForks       = 20
	// maxMetadata bounds its keys and values together.
	maxMetadata = 64 << 10
)

// route adds a handler that writes its own answer, or returns an error before it has.
func (f *front) route(handle func(http.ResponseWriter, *http.Request, service.Caller) error, patterns ...string) {
	for _, pattern := range patterns {
		f.outside.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			err := f.toWorker(w, r)
			if errors.Is(err, errHere) {
				err = handle(w, r, service.CallerFrom(r.Context()))
			}
			if err != nil {
				fail(w, err)
			}
		})
	}
}

// toWorker is for a route that takes a key. Its error is errHere unless this is a front, and the route needs a sandbox's worker.
func (f *front) toWorker(w http.ResponseWriter, r *http.Request) error {
	if !f.svc.IsFront() {
		return errHere
	}
	c, id, need := service.CallerFrom(r.Context()), r.PathValue("id"), service.Opened
	switch action := path.Base(r.Pattern); {
	case action == "sandboxes" && r.Method == http.MethodPost:
		var in newSandbox
		var read bytes.Buffer
		_ = json.NewDecoder(io.TeeReader(io.LimitReader(r.Body, maxBody), &read)).Decode(&in) // Its route says what is wrong.
		r.Body = io.NopCloser(io.MultiReader(&read, r.Body))
		if id = f.svc.SnapshotID(c, cmp.Or(in.TemplateID, "base")); id == "" {
			return errHere
		}
	case !strings.Contains(r.Pattern, "/sandboxes/{id}") || action == "{id}" && r.Method == http.MethodGet:
		return errHere
	default:
		if _, err := f.svc.Lease(c, id); err != nil {
			return err
		}
		if !slices.Contains([]string{"fork", "snapshots", "metrics", "network"}, action) {
			need = service.IfHeld
		}
	}
	return f.passOn(w, r, id, need, func(err error) { fail(w, err) })
}

// action adds a route that answers with nothing.
func (f *front) action(pattern string, handle func(r *http.Request, c service.Caller, id string) error) {
	f.route(func(w http.ResponseWriter, r *http.Request, c service.Caller) error {
		err := handle(r, c, r.PathValue("id"))
		if err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
		return err
	}, pattern)
}

func (f *front) sandboxRoutes() {
	f.route(f.create, "POST /sandboxes", "POST /v2/sandboxes")
	f.route(f.list, "GET /sandboxes", "GET /v2/sandboxes")
	f.route(f.info, "GET /sandboxes/{id}")
	f.route(f.connect, "POST /sandboxes/{id}/connect", "POST /v2/sandboxes/{id}/connect", "POST /sandboxes/{id}/resume")
	f.route(f.fork, "POST /sandboxes/{id}/fork")
	f.route(f.metrics, "GET /sandboxes/{id}/metrics")
	f.action("DELETE /sandboxes/{id}", func(_ *http.Request, c service.Caller, id string) error { return f.svc.EndLease(c, id) })
	f.action("POST /sandboxes/{id}/timeout", f.setTimeout)
	f.action("POST /sandboxes/{id}/pause", f.pause)
	f.action("PUT /sandboxes/{id}/paused-retention", f.setRetention)
	f.action("PUT /sandboxes/{id}/network", f.setNetwork)
}

// seconds is a length of time in a request.
type seconds uint32

func (s *seconds) or(otherwise time.Duration) time.Duration {
	if s == nil {
		return otherwise
	}
	return time.Duration(*s) * time.Second
}

// keeping is the Pause for a setting that is true by default.
func keeping(memory *bool) store.Pause {
	if memory != nil && !*memory {
		return store.KeepFiles
	}
	return store.KeepMemory
}

type newSandbox struct {
	TemplateID      string            `json:"templateID"`
	Timeout         *seconds          `json:"timeout"`
	Metadata        map[string]string `json:"metadata"`
	EnvVars         map[string]string `json:"envVars"`
	CPUCount        *float64          `json:"cpuCount"`
	MemoryMB        *int32            `json:"memoryMB"`
	Internet        *bool             `json:"allow_internet_access"`
	Network         json.RawMessage   `json:"network"`
	AutoPause       bool              `json:"autoPause"`
	AutoPauseMemory *bool             `json:"autoPauseMemory"`
	AutoResume      struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`
	Retention *seconds `json:"pausedRetentionSeconds"`
}

func (in newSandbox) lease() (n service.NewLease, err error) {
	n.Template, n.Metadata, n.Retention = cmp.Or(in.TemplateID, "base"), in.Metadata, in.Retention.or(0)
	n.Timeout, n.Env, n.Limits.CPUs = in.Timeout.or(defaultTimeout), in.EnvVars, in.CPUCount
	if in.MemoryMB != nil {
		n.Limits.MemoryBytes = new(int64(*in.MemoryMB) << 20)
	}
	if in.AutoPause {
		n.AtEnd = keeping(in.AutoPauseMemory)
	}
	if in.AutoResume.Enabled {
		n.Wake = max(n.Timeout, defaultTimeout)
	}
	size := 0
	for key, value := range in.Metadata {
		size += len(key) + len(value)
	}
	if size > maxMetadata {
		return n, service.Refuse(api.Invalid, "the metadata has %d bytes, and may have %d", size, maxMetadata)
	}
	if err := checkVariables(in.EnvVars); err != nil {
		return n, service.Refuse(api.Invalid, "envVars: %v", err)
	}
	asked := network{Internet: in.Internet}
	if err := decode(in.Network, &asked, "allowOut", "denyOut"); err != nil {
		return n, err
	}
	n.Egress, n.Network, err = asked.narrowing()
	return n, err
}

func (f *front) create(w http.ResponseWriter, r *http.Request, c service.Caller) error {
	var in newSandbox
	// Every sandbox is secure: it has an access token.
	err := readBody(r, &in, "templateID", "timeout", "metadata", "envVars", "cpuCount", "memoryMB", "allow_internet_access", "network",
		"autoPause", "autoPauseMemory", "autoResume", "pausedRetentionSeconds", "secure")
	if err != nil {
		return err
	}
	n, err := in.lease()
	if err != nil {
		return err
	}
	l, err := f.svc.NewLease(r.Context(), c, n)
	if service.Is(err, api.NotFound) && strings.HasPrefix(n.Template, "code-interpreter") {
		return notOffered("code-interpreter", "")
	} else if err != nil {
		return err
	}
	return f.hand(w, http.StatusCreated, l)
}

// hand answers with a sandbox and its access token.
func (f *front) hand(w http.ResponseWriter, status int, l store.Leased) error {
	d, err := f.withToken(l)
	if err == nil {
		reply(w, status, d)
	}
	return err
}

func (f *front) withToken(l store.Leased) (_ *detail, err error) {
	d := describe(l)
	d.AccessToken, err = f.svc.AccessToken(l)
	return &d, err
}

func (f *front) info(w http.ResponseWriter, r *http.Request, c service.Caller) error {
	l, err := f.svc.Lease(c, r.PathValue("id"))
	if err != nil {
		return err
	}
	return f.hand(w, http.StatusOK, l)
}

type timing struct {
	Timeout *seconds `json:"timeout"`
	Memory  *bool    `json:"memory"`
	Count   *int     `json:"count"`
}

func (f *front) connect(w http.ResponseWriter, r *http.Request, c service.Caller) error {
	var in timing
	if err := readBody(r, &in, "timeout", "memory"); err != nil {
		return err
	}
	l, resumed, err := f.svc.Resume(c, r.PathValue("id"), in.Timeout.or(defaultTimeout), keeping(in.Memory) == store.KeepFiles)
	if err != nil {
		return err
	} else if resumed || strings.HasSuffix(r.URL.Path, "/resume") {
		return f.hand(w, http.StatusCreated, l)
	}
	return f.hand(w, http.StatusOK, l)
}

func (f *front) setTimeout(r *http.Request, c service.Caller, id string) error {
	var in timing
	if err := readBody(r, &in, "timeout"); err != nil {
		return err
	} else if in.Timeout == nil {
		return service.Refuse(api.Invalid, "the body needs a timeout, in seconds from now")
	}
	return f.svc.SetTimeout(c, id, in.Timeout.or(0))
}

func (f *front) pause(r *http.Request, c service.Caller, id string) error {
	var in timing
	if err := readBody(r, &in, "memory"); err != nil {
		return err
	}
	return f.svc.Pause(c, id, keeping(in.Memory))
}

func (f *front) setRetention(r *http.Request, c service.Caller, id string) error {
	var in newSandbox
	if err := readBody(r, &in, "pausedRetentionSeconds"); err != nil {
		return err
	}
	return f.svc.SetRetention(c, id, in.Retention.or(0))
}

// A forked has one of its two.
type forked struct {
	Sandbox *detail  `json:"sandbox,omitempty"`
	Error   *problem `json:"error,omitempty"`
}

func (f *front) fork(w http.ResponseWriter, r *http.Request, c service.Caller) error {
	var in timing
	if err := readBody(r, &in, "timeout", "count"); err != nil {
		return err
	}
	count := *cmp.Or(in.Count, new(1))
	if count < 1 || count > maxForks {
		return service.Refuse(api.Invalid, "count is %d, and must be from 1 to %d", count, maxForks)
	}
	forks := make([]forked, count)
	for i := range forks {
		l, err := f.svc.ForkLease(r.Context(), c, r.PathValue("id"), in.Timeout.or(defaultTimeout))
		if err == nil {
			forks[i].Sandbox, err = f.withToken(l)
		}
		if err != nil && i == 0 {
			return err
		} else if err != nil {
			forks[i] = forked{Error: new(problemOf(w, err))}
		}
	}
	reply(w, http.StatusCreated, forks)
	return nil
}
