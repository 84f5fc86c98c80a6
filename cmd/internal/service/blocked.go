package service

import (
	"context"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/launch"
	"github.com/cordon-run/cordon/cmd/internal/permit"
	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const maxBlocked = 100

// BlockedHosts lists the hosts that were refused lately and still are, newest first.
func (s *Service) BlockedHosts(ctx context.Context, c Caller) ([]api.BlockedHost, error) {
	versions, err := s.PolicyHistory(c)
	if err != nil {
		return nil, err
	}
	return readLog(ctx, s, c, func(log *audit.Log) (blocked []api.BlockedHost, _ error) {
		refused, err := s.oversight.refusals.Recent(ctx, log, time.Now())
		if err != nil || len(refused) == 0 {
			return nil, err
		}
		o, err := launch.Options(s.base())
		if err != nil {
			return nil, classify(api.Conflict, err)
		}
		own, ceiling, err := policy.Find(o.PolicyFile)
		if err != nil {
			return nil, Refuse(api.Conflict, "the saved policy does not load, so no host can be judged: %v", err)
		}
		rules, err := launch.RulesWith(o, own, ceiling)
		if err != nil {
			return nil, classify(api.Conflict, err)
		}
		for _, h := range refused {
			if len(blocked) == maxBlocked || ctx.Err() != nil {
				break
			}
			switch {
			case rules.DecideHost(h.Host, h.Port).Action != netpolicy.Allow:
				if h.Entry, err = permit.HostEntry(own, ceiling, h.Host, h.Port, s.scopesOf(h.Session, o.Narrow)...); err != nil {
					h.Obstacle = err.Error()
				}
			case len(versions) > 0 && h.Time.Before(versions[0].Time.Add(time.Millisecond)):
				continue // It has been allowed since.
			default:
				h.Obstacle = "the server's policy allows it already, and something else refused it"
			}
			blocked = append(blocked, h)
		}
		return blocked, ctx.Err()
	})
}

// scopesOf returns those of a session, if it is still known.
func (s *Service) scopesOf(session string, otherwise []policy.Policy) []policy.Policy {
	if record, err := s.store.Session(session); err == nil {
		if o, err := options(s.current(record.Recipe)); err == nil {
			return o.Narrow
		}
	}
	return otherwise
}

// AllowHost adds the entry that lets a connection pass to the server's policy, unless that would not help.
func (s *Service) AllowHost(c Caller, to api.HostPort) (allowed api.AllowedHost, err error) {
	if err := c.may(govern); err != nil {
		return allowed, err
	}
	if _, err := netpolicy.CanonicalHost(to.Host); err != nil {
		return allowed, classify(api.Invalid, err)
	}
	o, err := launch.Options(s.base())
	if err != nil {
		return allowed, classify(api.Conflict, err)
	}
	err = s.editPolicy(c, api.ViaHost, func() (_ string, revision policy.Revision, err error) {
		if allowed.Entry, revision, err = permit.AddHost(o.PolicyFile, to.Host, to.Port, o.Narrow...); err != nil {
			err = classify(api.Conflict, err)
		}
		return allowed.Entry, revision, err
	})
	return allowed, err
}
