package connect

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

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
			if dir, err = auditFolder(front); err != nil {
				return fmt.Errorf("get the fleet's audit log from its front: %w", err)
			}
		}
		log, err = audit.Open(dir)
		return err
	})
	return log, err
}

func auditFolder(front string) (string, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", front)
	}}}
	response, err := client.Post("http://localhost"+service.AuditPath, "", nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s", text)
	}
	return string(text), err
}
