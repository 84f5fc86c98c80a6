package fleetcmd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/vm"
	"github.com/cordon-run/cordon/sandbox"
)

// offeredTiers refuses one that this machine cannot run.
func (w *workerFlags) offeredTiers(ctx context.Context) (tiers []sandbox.Tier, _ error) {
	backends := cli.Backends(w.machine)
	for _, name := range w.tiers {
		i := slices.IndexFunc(backends, func(b sandbox.Backend) bool { return string(b.Tier()) == name })
		if i < 0 {
			return nil, fmt.Errorf("--tier %q: choose namespace, container, microvm or wasm", name)
		}
		if checker, ok := backends[i].(sandbox.Checker); ok {
			if _, err := checker.Check(ctx); err != nil {
				return nil, fmt.Errorf("--tier %s: %w", name, err)
			}
		}
		tiers = append(tiers, backends[i].Tier())
	}
	slices.Sort(tiers)
	return slices.Compact(tiers), nil
}

// maxImages bounds a beat.
const maxImages = 200

// An imageList has the names of this machine's images, as they were a few seconds ago.
type imageList struct {
	read time.Time
	last []string
}

// names leaves out those that cannot be read, as a session that needs one would fetch or build it.
func (l *imageList) names() []string {
	if time.Since(l.read) < 10*time.Second {
		return l.last
	}
	dir, err := cli.ImagesDir()
	if err != nil {
		return nil
	}
	l.read, l.last = time.Now(), nil
	pulled, _ := oci.Open(dir).List()
	for _, image := range pulled {
		l.last = append(l.last, image.Name)
	}
	built, _ := vm.Open(dir).List()
	for _, image := range built {
		l.last = append(l.last, image.Name)
	}
	l.last = l.last[:min(len(l.last), maxImages)]
	return l.last
}
