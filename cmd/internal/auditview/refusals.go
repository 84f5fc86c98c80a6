package auditview

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/audit"
)

const (
	refusalPeriod = 7 * 24 * time.Hour
	// maxRefused bounds the hosts that are remembered, since sandboxes choose them.
	maxRefused = 1000
)

// Refusals remembers the hosts that one log shows as refused. The zero value is ready, and safe for concurrent use.
type Refusals struct {
	mu    sync.Mutex
	read  bookmark
	hosts map[api.HostPort]api.BlockedHost
}

// Recent lists those whose last refusal was within a week, newest first. It leaves out what
// HTTP rules and limits refused.
func (r *Refusals) Recent(ctx context.Context, log *audit.Log, now time.Time) ([]api.BlockedHost, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	since := now.Add(-refusalPeriod)
	forget := func() { r.hosts = map[api.HostPort]api.BlockedHost{} }
	err := r.read.catchUp(ctx, log, since, forget, func(after, before int64) error {
		for e, err := range log.Records(audit.Filter{After: after, Before: before, Kind: audit.KindConnection, Action: "deny"}) {
			if err != nil {
				return err
			}
			if c := e.Connection; IsAttempt(c) && c.Request == "" {
				to := api.HostPort{Host: c.Host, Port: c.Port}
				r.hosts[to] = api.BlockedHost{HostPort: to, Count: r.hosts[to].Count + max(c.Count, 1), Time: e.Time, Session: e.Session, Seq: e.Seq, Reason: c.Reason}
			}
		}
		for _, old := range r.newest()[min(len(r.hosts), maxRefused):] {
			delete(r.hosts, old.HostPort)
		}
		return nil
	})
	maps.DeleteFunc(r.hosts, func(_ api.HostPort, h api.BlockedHost) bool { return h.Time.Before(since) })
	return r.newest(), err
}

func (r *Refusals) newest() []api.BlockedHost {
	return slices.SortedFunc(maps.Values(r.hosts), func(a, b api.BlockedHost) int { return cmp.Compare(b.Seq, a.Seq) })
}
