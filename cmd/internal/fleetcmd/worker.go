package fleetcmd

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/e2b"
	"github.com/cordon-run/cordon/cmd/internal/fleet"
	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

const drainPath = "/fleet/drain"

// work lives one life after another, each until it is cut off or fails to hand all back, and returns once one has been drained.
func (w *workerFlags) work(ctx context.Context, log *slog.Logger) error {
	dir, err := stateDir()
	if err != nil {
		return err
	}
	place, err := takeSeat(dir)
	if err != nil {
		return err
	}
	defer place.file.Close()
	self, err := describe(dir, w.name)
	if err != nil {
		return err
	}
	if self.Tiers, err = w.offeredTiers(ctx); err != nil {
		return err
	}
	self.Worker = true
	var undrained error
	for joined := false; ; {
		node, err := fleet.Join(ctx, optionsOf(w.fleet, log))
		if err == nil {
			joined, err = true, w.live(ctx, node, place, self, &undrained, log)
			node.Close()
		}
		// At the start, only a front that is slower is waited for.
		if err == nil || ctx.Err() != nil || !joined && !errors.Is(err, fleet.ErrNoFleet) {
			return err
		}
		log.Warn("not in the fleet; trying again", "error", err)
		select {
		case <-ctx.Done():
			return undrained
		case <-time.After(time.Second):
		}
	}
}

// live leaves the failure of a drain in undrained. The next life reports it, once that is
// a member: until then the fleet keeps waiting for this machine, and moves no session.
func (w *workerFlags) live(process context.Context, node *fleet.Node, place seat, self service.Member, undrained *error, log *slog.Logger) error {
	svc, err := service.Open(service.Config{
		Supervisor: func(m spec.Machine) (*supervisor.Supervisor, error) {
			return cli.NewPooled(m, w.poolMemory, self.Tiers...)
		},
		Serving: &service.Serving{Base: spec.Session{Machine: w.machine}},
		Fleet:   &service.Membership{Fleet: node, Self: self, PackEvery: w.packEvery},
		Limits:  w.limits, Version: cli.Version(), Log: log,
	})
	if err != nil {
		return err
	}
	ctx, drain := context.WithCancel(process)
	defer drain()
	server := httpapi.New(svc, httpapi.Options{
		Version: cli.Version(), Log: log,
		Mounts: map[string]http.Handler{"POST " + drainPath: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { drain() })},
		Front:  func(next http.HandlerFunc) http.HandlerFunc { return e2b.Front(svc, next) },
	})
	server.ServeMembers(node.Listen())
	var images imageList
	presence, err := node.Announce(func() service.Member {
		m := svc.Self()
		m.Images, m.Draining = images.names(), m.Draining || ctx.Err() != nil
		return m
	})
	if err == nil {
		err = place.succeed(ctx, node, *undrained)
	}
	if err != nil {
		drain()
		return errors.Join(err, server.Close(ctx))
	}
	*undrained = nil
	log.Info("working", "name", self.Name, "id", node.ID(), "tiers", self.Tiers)

	// A worker that is cut off stops its calls at once, and waits for nothing more from NATS.
	grace, endGrace := context.WithCancel(context.Background())
	defer endGrace()
	defer context.AfterFunc(presence.Lost, func() {
		node.Abort()
		endGrace()
	})()
	select {
	case <-ctx.Done():
		log.Info("draining", "grace", w.grace.String())
		defer time.AfterFunc(w.grace, endGrace).Stop()
		_ = presence.Beat() // The next one tells too.
	case <-grace.Done():
	}
	if err = server.Close(grace); presence.Lost.Err() != nil {
		return fleet.ErrCutOff
	}
	if err != nil && process.Err() == nil {
		*undrained = err
		return err
	}
	if err = errors.Join(err, presence.Leave(err)); err == nil {
		log.Info("drained")
	}
	return err
}
