// Package fleetcmd is "cordon worker", and the part of "cordon serve" that joins a fleet.
package fleetcmd

import (
	"context"
	"errors"
	"log/slog"
	"net"

	"github.com/cordon-run/cordon/cmd/internal/fleet"
	"github.com/cordon-run/cordon/cmd/internal/servecmd"
	"github.com/cordon-run/cordon/cmd/internal/service"
)

func optionsOf(f servecmd.FleetFlags, log *slog.Logger) fleet.Options {
	return fleet.Options{URL: f.URL, Name: f.Name, Credentials: f.Credentials, CA: f.CA, Cert: f.Cert, Key: f.Key, Log: log}
}

// JoinAsFront is a servecmd.Joiner.
func JoinAsFront(ctx context.Context, f servecmd.FleetFlags, log *slog.Logger) (_ *servecmd.Front, err error) {
	dir, err := stateDir()
	if err != nil {
		return nil, err
	}
	self, err := describe(dir, "")
	if err != nil {
		return nil, err
	}
	o, stop := optionsOf(f, log), func() {}
	if f.URL == embedded {
		if o, stop, err = embed(dir, f, log); err != nil {
			return nil, err
		}
	} else if f.Listen != defaultListen {
		return nil, errors.New("--nats-listen is for --nats embedded")
	}
	o.Creates, o.Storage = true, f.Storage
	node, err := fleet.Join(ctx, o)
	if err != nil {
		stop()
		return nil, err
	}
	var presence *fleet.Presence
	front := &servecmd.Front{
		Membership: service.Membership{Fleet: node, Self: self},
		Enter: func(svc *service.Service) (_ net.Listener, err error) {
			presence, err = node.Announce(svc.Self)
			return node.Listen(), err
		},
		Leave: func() {
			if presence != nil {
				_ = presence.Leave(nil) // The others notice in any case.
			}
			node.Close()
			stop()
		},
	}
	if err := node.Watch(ctx, true); err != nil {
		front.Leave()
		return nil, err
	}
	return front, nil
}
