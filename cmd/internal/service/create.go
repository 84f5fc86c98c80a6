package service

import (
	"context"
	"errors"
	"slices"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/phase"
	"github.com/cordon-run/cordon/supervisor/published"
)

// NewSession makes a session and starts its sandbox.
func (s *Service) NewSession(ctx context.Context, c Caller, n api.NewSession) (api.Session, error) {
	phase.End("http")
	if err := c.may(act); err != nil {
		return api.Session{}, err
	}
	recipe, err := s.newRecipe(c, n)
	if err != nil {
		return api.Session{}, err
	}
	return s.create(ctx, c, store.Session{Recipe: recipe}, n.Terms,
		func(ctx context.Context, sup *supervisor.Supervisor, o supervisor.SessionOptions) (*supervisor.Session, error) {
			return sup.NewSession(ctx, o)
		})
}

// Fork makes a session with a copy of another's changes.
func (s *Service) Fork(ctx context.Context, c Caller, ref string, f api.Fork) (fork api.Session, err error) {
	if fork, done, err := afar(ctx, s, c, ref, Opened, func(worker *api.Client) (api.Session, error) { return worker.Fork(ctx, ref, f) }); done {
		return fork, err
	}
	err = s.review(ctx, c, ref, act, func(ctx context.Context, parent *held) (err error) {
		if parent.killed != nil {
			return errKilled(parent.killed)
		}
		record := store.Session{Session: api.Session{Parent: parent.id}}
		if record.Recipe, err = withScope(parent.recipe, f.Scope); err != nil {
			return err
		}
		fork, err = s.create(ctx, c, record, f.Terms,
			func(ctx context.Context, _ *supervisor.Supervisor, o supervisor.SessionOptions) (*supervisor.Session, error) {
				return parent.session.Fork(ctx, f.Checkpoint, o)
			})
		return err
	})
	return fork, err
}

// An opener is one of the ways to come by a session.
type opener func(context.Context, *supervisor.Supervisor, supervisor.SessionOptions) (*supervisor.Session, error)

func (s *Service) create(ctx context.Context, c Caller, record store.Session, t api.Terms, open opener) (_ api.Session, err error) {
	ctx, span := tracer().Start(ctx, "open session")
	defer func() { endSpan(span, err) }()
	limits, now := s.limitsFor(c), store.Now()
	record.Owner, record.Holder, record.CreatedAt, record.UsedAt = c.Name, s.presence.id, now, now
	record.IdleTimeoutMS, record.ExpiresAt = limits.IdleTimeout.Milliseconds(), now.Add(limits.Lifetime)
	record.RemoveAt = record.ExpiresAt.Add(limits.KeepExpired)
	if err := s.agree(c, &record.Session, t); err != nil {
		return api.Session{}, err
	}
	if err := s.checkRoom(c, t.Name); err != nil {
		return api.Session{}, err
	}
	unreserve, err := s.reserve()
	if err != nil {
		return api.Session{}, err
	}
	defer unreserve()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.stopping, cancel)()

	phase.End("store")
	h := newHeld("")
	h.worked = true
	labelled := func(ctx context.Context, sup *supervisor.Supervisor, o supervisor.SessionOptions) (*supervisor.Session, error) {
		if o.Label = encoded(origin{s.presence.id, record.Recipe}); s.fleet != nil {
			o.Label = s.fleetLabel()
		}
		return open(ctx, sup, o)
	}
	if err := s.open(ctx, h, c.Name, record.Recipe, labelled); err != nil {
		return api.Session{}, s.explainOpening(ctx, api.Invalid, err)
	}
	h.id, record.ID, record.Tier = h.session.ID(), h.session.ID(), h.session.Tier()
	if s.IsFront() {
		return s.handOut(ctx, c, h, record)
	}
	h.session.Expect(supervisor.Call{Name: "Bash"}) // The likeliest next request.
	h.adopt(record.Session)
	close(h.ready)
	// Held before it is stored, so that no one tries to open it.
	s.mu.Lock()
	s.held[h.id] = h
	h.enter()
	s.mu.Unlock()
	if err = ctx.Err(); err == nil { // A client that has gone would never learn of it.
		err = s.add(ctx, h, record)
	}
	if s.leave(h); err != nil {
		defer s.vacate(s.seize(h.id))
		return api.Session{}, errors.Join(s.explainOpening(ctx, api.Internal, err), h.session.Close())
	}
	if record.Brief = h.firstBrief.On; record.Brief {
		s.noteBrief(h, h.firstBrief)
	}
	s.log.Info("session created", "session", h.id, "owner", c.Name, "workspace", shown(record.Recipe).Workspace, "tier", record.Tier)
	phase.End("store")
	made := describe(record)
	made.Start = h.session.StartKind()
	return made, nil
}

// add stores a new session, in a fleet with its first pack.
func (s *Service) add(ctx context.Context, h *held, record store.Session) error {
	if s.fleet != nil {
		pack, err := s.pack(ctx, h.id, h.session)
		if record.NewPack = &pack; err != nil {
			return err
		}
	}
	err := s.store.AddSession(record)
	if errors.Is(err, store.ErrTaken) {
		return nameTaken(record.Name)
	}
	return err
}

// handOut is the rest of create for a front, which has copied the workspace and now gives the session to a worker.
func (s *Service) handOut(ctx context.Context, c Caller, h *held, record store.Session) (made api.Session, err error) {
	record.Holder = ""
	if _, err = s.place(ctx, record, false); err == nil {
		err = s.add(ctx, h, record)
	}
	s.fleet.packers.Delete(h.id)
	if failure := h.session.Close(); err != nil {
		return made, s.explainOpening(ctx, api.Internal, errors.Join(err, failure))
	}
	if h.firstBrief.On {
		s.noteBrief(h, h.firstBrief)
	}
	s.logFailure("share the audit log", s.fleet.ShareAudit(ctx)) // Its opening comes before its calls.
	if made, err = s.wakeAfar(ctx, c, h.id); err != nil {
		s.logFailure("remove a session that no worker opened", s.Remove(User, h.id))
		return made, err
	}
	s.log.Info("session created", "session", h.id, "owner", c.Name, "workspace", shown(record.Recipe).Workspace, "tier", record.Tier)
	return made, nil
}

func (s *Service) checkRoom(c Caller, name string) error {
	named, err := s.store.Named(name)
	if slices.ContainsFunc(named, func(n store.Session) bool { return n.Owner == c.Name }) {
		return nameTaken(name)
	}
	if err != nil || c.Role == api.Admin {
		return err
	}
	n, err := s.store.CountSessions(c.Name)
	if err == nil && n >= s.limitsFor(c).OwnSessions {
		return s.busy("own_sessions", "the token %s has %d sessions, which is the most that it may (--max-sessions-per-token); remove one", c.Name, n)
	}
	return err
}

// reserve makes room for a session that is yet to have an id.
func (s *Service) reserve() (unreserve func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admitSession(); err != nil {
		return nil, err
	}
	s.opening++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.opening--
	}, nil
}

// admitSession needs mu.
func (s *Service) admitSession() error {
	if s.stopping.Err() != nil {
		return errStopping
	}
	if most := s.config.Limits.OpenSessions; len(s.held)+s.opening >= most {
		return s.busy("sessions", "%d sessions are open, which is the most that this server takes (--max-sessions); suspend or remove one, or try again", most)
	}
	return nil
}

// open gives h its session.
func (s *Service) open(ctx context.Context, h *held, owner string, r store.Recipe, open opener) error {
	o, err := options(r)
	if err != nil {
		return err
	}
	o.Approve = func(ctx context.Context, request supervisor.ApprovalRequest) (supervisor.Approval, error) {
		return s.approveCall(ctx, h, request)
	}
	o.ApproveHost = func(ctx context.Context, request supervisor.HostRequest) supervisor.Approval {
		return s.approveHost(ctx, h, request)
	}
	o.BriefChanged = func(b supervisor.Brief) { s.noteBrief(h, b) }
	o.Portable, o.Away = s.fleet != nil, s.IsWorker()
	o.Show = func(callID string, d supervisor.Delivery) error {
		for _, a := range d.Attachments {
			if err := s.shareArtifacts(a.Artifact); err != nil {
				return err
			}
		}
		return s.store.ShowMessage(h.id, callID, d)
	}
	o.Shelf = func() (published.Shelf, error) {
		if r.Confined {
			return s.Shelf(Caller{Name: owner, Role: api.Agent}), nil
		}
		return s.Shelf(Caller{Name: owner, Role: api.Admin}), nil
	}
	sup, err := s.supervisor(r.Base.Machine)
	if err != nil {
		return err
	}
	session, err := open(ctx, sup, o)
	if err != nil {
		return err
	}
	if r.Confined && shown(r).Mode == spec.WriteThrough {
		// It has no changes of its own to lose.
		if err := checkWrites(session, r.Shares, "write through"); err != nil {
			return errors.Join(err, session.Close())
		}
	}
	h.session, h.recipe = session, r
	return nil
}

// explainOpening gives a code to the reason why a session did not open.
func (s *Service) explainOpening(ctx context.Context, otherwise api.Code, err error) error {
	switch {
	case s.stopping.Err() != nil:
		return errStopping
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, supervisor.ErrNotShared):
		return Refuse(api.Forbidden, "%v; the operator lists folders with cordon serve --share", err)
	case errors.Is(err, supervisor.ErrNoCheckpoint):
		return classify(api.NotFound, err)
	case errors.Is(err, supervisor.ErrNoSession):
		return errNoFiles
	case errors.Is(err, supervisor.ErrInUse):
		return errElsewhere
	}
	return classify(otherwise, err)
}

var errNoFiles = because(api.NoFiles, Refuse(api.Gone, "the session's files are gone, as after a removal that was cut short; remove it"))
