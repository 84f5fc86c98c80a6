package e2b

import (
	"encoding/json"
	"math"
	"net/http"
	"runtime"
	"strconv"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	// envdVersion is the first at which the SDKs use all that is served here.
	envdVersion = "0.6.4"
	// domain is where the SDKs' getHost points. It never resolves, and its name says why.
	domain = "no-public-ingress.invalid"
)

// A detail describes a sandbox, on every route.
type detail struct {
	SandboxID   string `json:"sandboxID"`
	TemplateID  string `json:"templateID"`
	Alias       string `json:"alias"`
	ClientID    string `json:"clientID"`
	EnvdVersion string `json:"envdVersion"`
	Domain      string `json:"domain"`
	AccessToken string `json:"envdAccessToken,omitempty"`

	State     string            `json:"state"`
	PauseMode string            `json:"pauseMode,omitempty"`
	StartedAt time.Time         `json:"startedAt"`
	EndAt     time.Time         `json:"endAt"`
	ExpiresAt *time.Time        `json:"expiresAt"`
	Retention *seconds          `json:"pausedRetentionSeconds"`
	Lifecycle lifecycle         `json:"lifecycle"`
	Metadata  map[string]string `json:"metadata,omitempty"`

	CPUCount   int      `json:"cpuCount"`
	MemoryMB   int64    `json:"memoryMB"`
	DiskSizeMB int64    `json:"diskSizeMB"`
	Internet   *bool    `json:"allowInternetAccess,omitempty"`
	Network    *network `json:"network,omitempty"`
}

type lifecycle struct {
	AutoResume bool   `json:"autoResume"`
	OnTimeout  string `json:"onTimeout"`
}

func describe(l store.Leased) detail {
	d := detail{
		SandboxID: l.ID, TemplateID: l.Template, Alias: l.Template, ClientID: "cordon", EnvdVersion: envdVersion, Domain: domain,
		State: "running", StartedAt: l.StartedAt, EndAt: l.EndAt, Lifecycle: lifecycle{l.Wake > 0, "kill"}, Metadata: l.Metadata,
		CPUCount: processors(l.Lease), MemoryMB: l.Memory >> 20, DiskSizeMB: l.Disk >> 20,
	}
	if l.AtEnd != "" {
		d.Lifecycle.OnTimeout = "pause"
	}
	if l.Retention > 0 {
		d.Retention = new(seconds(l.Retention / time.Second))
	}
	if l.Paused != "" {
		d.State, d.PauseMode, d.ExpiresAt = "paused", "filesystem", &l.RemoveAt
		// A restart of the server, too, has ended the processes.
		if l.Paused == store.KeepMemory && l.Holder != "" {
			d.PauseMode = "full"
		}
		if !l.KeptUntil.IsZero() && l.KeptUntil.Before(l.RemoveAt) {
			d.ExpiresAt = &l.KeptUntil
		}
	}
	if n := new(network); json.Unmarshal(l.Network, n) == nil {
		if d.Internet, n.Internet = n.Internet, nil; len(n.AllowOut)+len(n.DenyOut) > 0 {
			d.Network = n
		}
	}
	return d
}

func processors(l store.Lease) int {
	if l.CPUs == 0 {
		return runtime.NumCPU()
	}
	return int(math.Ceil(l.CPUs))
}

type metric struct {
	Timestamp     time.Time `json:"timestamp"`
	TimestampUnix int64     `json:"timestampUnix"`
	CPUCount      int       `json:"cpuCount"`
	CPUUsedPct    float64   `json:"cpuUsedPct"`
	MemUsed       int64     `json:"memUsed"`
	MemTotal      int64     `json:"memTotal"`
	// MemCache stays zero: the page cache is the host's.
	MemCache  int64 `json:"memCache"`
	DiskUsed  int64 `json:"diskUsed"`
	DiskTotal int64 `json:"diskTotal"`
}

func (f *front) metrics(w http.ResponseWriter, r *http.Request, c service.Caller) error {
	from, err := number(r, "start", 0)
	if err != nil {
		return err
	}
	to, err := number(r, "end", math.MaxInt64)
	if err != nil {
		return err
	}
	l, samples, err := f.svc.Samples(r.Context(), c, r.PathValue("id"))
	if err != nil {
		return err
	}
	list, cpus := []metric{}, processors(l.Lease)
	for _, s := range samples {
		// The SDKs round to the second either way.
		if at := s.Time.Unix(); from <= at+1 && at <= to {
			list = append(list, metric{
				Timestamp: s.Time.UTC().Truncate(time.Millisecond), TimestampUnix: at, CPUCount: cpus, CPUUsedPct: min(100*s.Busy/float64(cpus), 100),
				MemUsed: s.Memory, MemTotal: l.Memory, DiskUsed: s.Disk, DiskTotal: l.Disk,
			})
		}
	}
	reply(w, http.StatusOK, list)
	return nil
}

// number reads one from the query.
func number(r *http.Request, name string, otherwise int64) (int64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, service.Refuse(api.Invalid, "%s is %.100q, and must be a whole number", name, text)
	}
	return n, nil
}
