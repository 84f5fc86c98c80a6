package boot

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/spawn"
	"github.com/cordon-run/cordon/guest/wire"
)

// InGVisor is Run where the runtime has supplied the files, the user and the capabilities.
func InGVisor(plan *wire.Boot) (*spawn.Spawner, error) {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("protect the agent: %w", err)
	}
	if err := spawn.IgnoreSignals(); err != nil {
		return nil, fmt.Errorf("ignore signals: %w", err)
	}
	spawner := spawn.New(plan.Workload, nil, -1)
	spawner.Unassisted = true
	return spawner, nil
}
