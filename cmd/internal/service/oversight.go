package service

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/auditview"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/audit"
)

// maxRelated bounds the records of one call, which may have made any number of connections.
const maxRelated = 100

// oversight is for reading the audit log and trying drafts, neither of which may hold up calls.
type oversight struct {
	drafts, reads turnstile
	latencies     auditview.Latencies
	refusals      auditview.Refusals

	mu sync.Mutex
	// log is a connection of its own, beside the one that calls are recorded on.
	log *audit.Log
}

func newOversight() *oversight {
	return &oversight{drafts: make(turnstile, 2), reads: make(turnstile, 2)}
}

func (o *oversight) open(home string) (_ *audit.Log, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.log == nil {
		o.log, err = audit.Open(home)
	}
	return o.log, err
}

func (o *oversight) close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.log == nil {
		return nil
	}
	return o.log.Close()
}

// A turnstile lets a few viewers and admins work at once. The others wait.
type turnstile chan struct{}

func (g turnstile) enter(ctx context.Context, c Caller) (leave func(), _ error) {
	if err := c.may(oversee); err != nil {
		return nil, err
	}
	select {
	case g <- struct{}{}:
		return func() { <-g }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func readLog[T any](ctx context.Context, s *Service, c Caller, read func(*audit.Log) (T, error)) (none T, _ error) {
	leave, err := s.oversight.reads.enter(ctx, c)
	if err != nil {
		return none, err
	}
	defer leave()
	var log *audit.Log
	if s.fleet != nil {
		log, err = s.fleet.Audit(ctx, s.presence.file(".audit"))
	} else {
		log, err = s.oversight.open(s.sup.Home())
	}
	if err != nil {
		return none, err
	}
	return read(log)
}

// Audit returns a page of the audit log.
func (s *Service) Audit(ctx context.Context, c Caller, q api.AuditQuery) (api.AuditPage, error) {
	return readLog(ctx, s, c, func(log *audit.Log) (api.AuditPage, error) {
		session, err := s.recordedSession(c, log, q.Session)
		if err != nil {
			return api.AuditPage{}, err
		}
		f := audit.Filter{Before: q.Before, Since: q.Since, Session: session, Kind: q.Kind, Tool: q.Tool, Action: q.Action, Status: q.Status, Text: q.Text}
		if err := auditview.CheckChoices(f); err != nil {
			return api.AuditPage{}, classify(api.Invalid, err)
		}
		return auditview.Search(ctx, log, f, cmp.Or(q.Limit, 50))
	})
}

// recordedSession also finds those that are gone, or that no server held.
func (s *Service) recordedSession(c Caller, log *audit.Log, ref string) (string, error) {
	if ref == "" {
		return "", nil
	}
	if record, err := s.find(c, ref, read); !Is(err, api.NotFound) {
		return record.ID, err
	}
	ids, err := log.Sessions(ref, 2)
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0:
		return "", noSession(ref)
	case len(ids) > 1 && ids[0] != ref:
		return "", Refuse(api.Invalid, "several sessions' ids start with %q; give more of it", ref)
	}
	return ids[0], nil
}

// AuditRecords returns a record whole, with the others of the same call.
func (s *Service) AuditRecords(ctx context.Context, c Caller, seq int64) ([]audit.Record, error) {
	return readLog(ctx, s, c, func(log *audit.Log) (records []audit.Record, _ error) {
		entries, err := auditview.Related(log, seq, maxRelated)
		if err == nil && len(entries) == 0 {
			err = Refuse(api.NotFound, "the audit log has no record %d", seq)
		}
		for _, e := range entries {
			records = append(records, e.Record)
		}
		return records, err
	})
}

// Latency says how long calls took in each tier, by default in the last day.
func (s *Service) Latency(ctx context.Context, c Caller, period time.Duration, tool string) (api.Latency, error) {
	return readLog(ctx, s, c, func(log *audit.Log) (api.Latency, error) {
		return s.oversight.latencies.Report(ctx, log, time.Now(), cmp.Or(period, 24*time.Hour), tool)
	})
}
