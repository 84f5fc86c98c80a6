package connect

import (
	"context"
	"fmt"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/audit"
)

// ReadAudit opens the log of this $CORDON_HOME or, where a fleet's front runs, that of the whole fleet.
func ReadAudit() (log *audit.Log, err error) {
	err = cli.WithSupervisor(cli.TierOptions{}, func(sup *supervisor.Supervisor) (err error) {
		dir := sup.Home()
		if front := service.FindFront(dir); front != "" {
			if dir, err = service.Ask(context.Background(), front, service.AuditPath); err != nil {
				return fmt.Errorf("get the fleet's audit log from its front: %w", err)
			}
		}
		log, err = audit.Open(dir)
		return err
	})
	return log, err
}
