package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// baseTemplate is there without a word in the policy.
const baseTemplate = "base"

// A NewLease asks for a furnished session that runs for a time. Of its Lease, the
// client sets Template, Metadata, Network, AtEnd, Wake and Retention.
type NewLease struct {
	store.Lease
	Timeout time.Duration
	Env     map[string]string
	Limits  spec.Limits
	Egress  *netpolicy.Policy
}

// NewLease starts a sandbox from a template, or else from one of the caller's snapshots.
func (s *Service) NewLease(ctx context.Context, c Caller, n NewLease) (store.Leased, error) {
	if err := c.may(act); err != nil {
		return store.Leased{}, err
	}
	server, err := governing(s.config.Serving.Base)
	if err != nil {
		return store.Leased{}, err
	}
	templates := templatesOf(server)
	template, known := templates[strings.TrimSuffix(n.Template, ":default")]
	if !known {
		snapshot, err := s.snapshotNamed(c, n.Template)
		if Is(err, api.NotFound) {
			err = Refuse(api.NotFound, `template %.100q not found: this server has %s, and the key's own snapshots. Its operator adds others under "templates" in the policy`,
				n.Template, strings.Join(slices.Sorted(maps.Keys(templates)), ", "))
		}
		if err != nil {
			return store.Leased{}, err
		}
		return s.restore(ctx, c, snapshot, n)
	}
	r := s.clientRecipe(c, api.NewSession{Session: spec.Session{Env: n.Env, Limits: n.Limits}})
	if r.Furnished, r.Template, r.Egress = true, overlayOf(template), n.Egress; server.Effective().Tier.Before(template.Tier) {
		r.Asked.Tier = string(template.Tier)
	}
	if template != (policy.Template{}) || n.Limits != (spec.Limits{}) {
		if server, err = checkTemplate(r); err != nil {
			return store.Leased{}, err
		}
	}
	n.Lease = withLimits(n.Lease, server.Effective().Limits, n.Limits)
	defer s.keepWarm(r)
	return s.lease(ctx, c, store.Session{Recipe: r}, n.Lease, n.Timeout,
		func(ctx context.Context, sup *supervisor.Supervisor, o supervisor.SessionOptions) (*supervisor.Session, error) {
			return sup.NewSession(ctx, o)
		})
}

// SnapshotID returns that of the caller's snapshot, if that is what a template's name stands for.
func (s *Service) SnapshotID(c Caller, template string) string {
	if templates, _ := s.Templates(); slices.Contains(templates, strings.TrimSuffix(template, ":default")) { // NewLease meets the same fault.
		return ""
	}
	l, _ := s.snapshotNamed(c, template)
	return l.ID
}

// templatesOf prefers the ceiling's to the policy's own.
func templatesOf(server *policy.Classifier) map[string]policy.Template {
	templates := map[string]policy.Template{baseTemplate: {}}
	for _, layer := range slices.Backward(server.Layers()) {
		maps.Copy(templates, layer.Templates)
	}
	return templates
}

func overlayOf(t policy.Template) *spec.Session {
	l := t.Limits
	return &spec.Session{Image: t.Image, Limits: spec.Limits{
		TimeoutMS: unlessZero(l.Timeout.Milliseconds()), MemoryBytes: unlessZero(l.Memory), CPUs: unlessZero(l.CPUs),
		Pids: unlessZero(l.Pids), DiskBytes: unlessZero(l.Disk), OutputBytes: unlessZero(l.Output), Require: l.Require,
	}}
}

func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// checkTemplate returns the policy with the recipe's template laid over it.
func checkTemplate(r store.Recipe) (*policy.Classifier, error) {
	server, err := governing(baseOf(r))
	if err != nil {
		return nil, err
	}
	if image := server.Effective().Image; !server.AllowsImage(image) {
		return nil, Refuse(api.Forbidden, `the template's image %.200q is not among the policy's "images"`, image)
	}
	return server, checkAsked(r)
}

func withLimits(l store.Lease, held policy.Limits, asked spec.Limits) store.Lease {
	l.CPUs, l.Memory, l.Disk = *cmp.Or(asked.CPUs, &held.CPUs), *cmp.Or(asked.MemoryBytes, &held.Memory), held.Disk
	return l
}

// keepWarm has the pool keep sandboxes of a template ready, from its first use on.
func (s *Service) keepWarm(r store.Recipe) {
	r.Asked, r.Egress = &spec.Session{Workspace: r.Asked.Workspace, Mode: r.Asked.Mode, Tier: r.Asked.Tier}, nil
	if _, known := s.warmed.LoadOrStore(fmt.Sprint(r.Asked.Tier, encoded(r.Template)), true); known || s.IsFront() {
		return
	}
	o, err := options(r)
	if err == nil {
		err = s.sup.Warm(o)
	}
	s.logFailure("keep a template's sandboxes ready", err)
}

// lease is create for a session that runs for a time from now. It is not suspended for being idle.
func (s *Service) lease(ctx context.Context, c Caller, record store.Session, l store.Lease, timeout time.Duration, open opener) (store.Leased, error) {
	limits := s.limitsFor(c)
	if timeout > limits.Lifetime {
		return store.Leased{}, errTooLong(limits.Lifetime)
	}
	if err := checkRetention(l.Retention, limits); err != nil {
		return store.Leased{}, err
	}
	l.Secret, record.NewLease = rand.Text(), &l
	c.Limits = limits
	c.Limits.IdleTimeout = limits.Lifetime
	made, err := s.create(ctx, c, record, api.Terms{},
		func(ctx context.Context, sup *supervisor.Supervisor, o supervisor.SessionOptions) (*supervisor.Session, error) {
			session, err := open(ctx, sup, o)
			// An image may have taken longer to fetch than the sandbox is to run.
			if l.StartedAt = store.Now(); !l.Snapshot {
				l.EndAt = l.StartedAt.Add(timeout)
				l.Due = l.EndAt
			}
			return session, err
		})
	record.Session = made
	return store.Leased{Session: record, Lease: l}, err
}

func errTooLong(most time.Duration) error {
	return Refuse(api.Invalid, "a sandbox runs for at most %v at a stretch on this server (--lifetime); ask for a shorter timeout", most)
}

func checkRetention(asked time.Duration, limits Limits) error {
	if asked > limits.KeepExpired {
		return Refuse(api.Invalid, "this server keeps a paused sandbox for at most %v (--keep-expired); ask for a shorter retention", limits.KeepExpired)
	}
	return nil
}

// Lease returns one of the caller's own sandboxes, which is no snapshot. Even an admin has only those.
func (s *Service) Lease(c Caller, id string) (store.Leased, error) {
	if err := c.may(act); err != nil {
		return store.Leased{}, err
	}
	l, err := s.store.Leased(id)
	if errors.Is(err, store.ErrMissing) || err == nil && (l.Owner != c.Name || l.Snapshot || ended(l.Lease)) {
		return store.Leased{}, Refuse(api.NotFound, "sandbox %.100q not found: it was killed, or reached its timeout, or is another key's", id)
	}
	return l, err
}

// ended reports one that is as good as removed.
func ended(l store.Lease) bool {
	return !l.Snapshot && l.Paused == "" && l.AtEnd == "" && !time.Now().Before(l.EndAt)
}

// Leases lists the caller's sandboxes, or else snapshots, oldest first.
func (s *Service) Leases(c Caller, snapshots bool) ([]store.Leased, error) {
	if err := c.may(act); err != nil {
		return nil, err
	}
	all, err := s.store.Leases(c.Name)
	return slices.DeleteFunc(all, func(l store.Leased) bool { return l.Snapshot != snapshots || ended(l.Lease) }), err
}

// Templates lists the names that the policy gives.
func (s *Service) Templates() ([]string, error) {
	server, err := governing(s.config.Serving.Base)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(templatesOf(server))), nil
}
