package mcpcmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/mcpserver"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/vfs"
)

// announce says at the start where the work will be, as a kill leaves no time for that.
func (s *session) announce() {
	switch now, err := s.Peek(); {
	case err != nil:
	case now.Mode == spec.WriteThrough:
		cli.Say("Serving MCP in the session %s, which writes straight to %s.", s.name, now.Workspace)
	default:
		cli.Say("Serving MCP in the session %s, on %s. %s", s.name, cmp.Or(now.Workspace, "an empty workspace"), s.howToReview(now))
	}
}

func (s *session) howToReview(now api.Session) string {
	if now.Workspace == "" {
		return fmt.Sprintf(`See its files with "cordon session diff %s".`, s.name)
	}
	return fmt.Sprintf(`Review its changes with "cordon session diff %s", and take them with "cordon session apply %[1]s".`, s.name)
}

// finish follows the client's going.
func (s *session) finish(apply, clean bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = true
	ctx := context.Background() // A signal that follows the end of the input does not cut this short.
	now, err := s.svc.Session(service.User, s.id)
	if _, elsewhere := s.svc.Holder(service.User, s.id); err == nil && !elsewhere {
		_, err = s.svc.Suspend(service.User, s.id) // No process may write any more.
	}
	if service.Is(err, api.NotFound) {
		return nil
	} else if err != nil {
		return err
	}

	var unapplied error
	// Some clients start a server only to ask what it is.
	if apply = apply && s.used && now.Workspace != "" && now.Mode != spec.WriteThrough; apply && clean {
		unapplied = s.apply(ctx)
	}
	changed, err := s.handBack(ctx)
	if err != nil {
		return cmp.Or(unapplied, err)
	}
	if changed {
		if apply && !clean {
			cli.Say("Nothing was applied, since the client did not close the connection with all its calls ended.")
		}
		now, err = s.svc.Session(service.User, s.id)
		cli.Say("The session %s is kept until %s. %s", s.name, now.RemoveAt.Local().Format(time.DateOnly), s.howToReview(now))
	}
	return cmp.Or(unapplied, err)
}

func (s *session) apply(ctx context.Context) error {
	return s.withHolder(func(h mcpserver.Holder) error {
		applied, err := h.Apply(ctx, s.id, api.ApplyRequest{})
		if err != nil {
			return err
		}
		for _, note := range cli.DescribeApplied(vfs.Applied{Changes: applied.Changes, Held: applied.Held, Repository: applied.Repository}) {
			cli.Say("%s", strings.Replace(note, "--apply-include PATH", `"cordon session apply `+s.name+` --include PATH"`, 1))
		}
		return nil
	})
}

// changed reports work or messages that removing it would lose. It is true too if that is not known.
func (s *session) changed(ctx context.Context) (changed bool) {
	if t, err := s.svc.Transcript(service.User, s.id, api.TranscriptQuery{View: api.BriefView, Limit: 1}); err != nil || len(t.Entries) > 0 {
		return true
	}
	if now, err := s.svc.Session(service.User, s.id); err == nil && now.Mode == spec.WriteThrough {
		return false
	}
	err := s.withHolder(func(h mcpserver.Holder) error {
		changes, err := h.Changes(ctx, s.id)
		if changed = len(changes) > 0; changed || err != nil {
			return err
		}
		repository, err := h.Repository(ctx, s.id)
		if changed = repository.Changed; changed || err != nil {
			return err
		}
		checkpoints, err := h.Checkpoints(ctx, s.id)
		changed = len(checkpoints) > 0
		return err
	})
	return changed || err != nil && !service.HasReason(err, api.NoFiles)
}

// handBack removes a session that no one needs, and gives any other the usual terms.
func (s *session) handBack(ctx context.Context) (changed bool, err error) {
	// One that another process has open is in use.
	_, elsewhere := s.svc.Holder(service.User, s.id)
	if changed = s.changed(ctx); !changed && !s.chosen && !elsewhere {
		return false, s.svc.Remove(service.User, s.id)
	}
	usual := service.DefaultLimits()
	terms := api.Terms{IdleTimeoutMS: s.before.IdleTimeoutMS, LifetimeMS: max(time.Until(s.before.ExpiresAt), usual.Lifetime).Milliseconds()}
	if terms.IdleTimeoutMS == 0 || terms.IdleTimeoutMS == neverIdleMS {
		terms.IdleTimeoutMS = usual.IdleTimeout.Milliseconds()
	}
	return changed, s.withHolder(func(h mcpserver.Holder) error {
		_, err := h.SetTerms(ctx, s.id, terms)
		return err
	})
}

// sweep hands back the sessions of servers that were killed.
func (s *session) sweep(ctx context.Context) {
	all, _ := s.svc.Sessions(service.User) // The next start tries again.
	for _, left := range all {
		if left.Owner != service.User.Name || left.IdleTimeoutMS != neverIdleMS || left.State == api.Open ||
			!strings.HasPrefix(left.Name, namePrefix) || len(left.Name) != nameLength || left.Name == s.name || left.ID == s.name {
			continue
		}
		if ctx.Err() != nil {
			return
		}
		_, _ = (&session{svc: s.svc, id: left.ID}).handBack(context.WithoutCancel(ctx)) // Likewise.
	}
}
