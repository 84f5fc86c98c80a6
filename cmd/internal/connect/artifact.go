package connect

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// PrintArtifact looks on the server for one that this machine lacks. Without a server, it returns missing.
func PrintArtifact(id string, missing error) error {
	if regexp.MustCompile(`^[a-z2-7]{12}$`).MatchString(id) {
		return fmt.Errorf("%s has the form of a published artifact's id: print one with cordon artifact get %[1]s", id)
	}
	if serverURL() == "" && !frontRuns() {
		return missing
	}
	return Work(func(ctx context.Context, link *Link, _ []string) error {
		sessions, err := link.Sessions(ctx)
		if err != nil {
			return err
		}
		slices.SortFunc(sessions, func(a, b api.Session) int { return b.UsedAt.Compare(a.UsedAt) })
		for _, s := range sessions {
			if err := link.Artifact(ctx, s.ID, id, os.Stdout); !service.Is(err, api.NotFound) {
				return err
			}
		}
		return fmt.Errorf("neither this machine nor a session of the server has the artifact %q", id)
	}).run(nil)
}

func frontRuns() (runs bool) {
	_ = cli.WithSupervisor(cli.TierOptions{}, func(sup *supervisor.Supervisor) error { // Without a home, none does.
		runs = service.FindFront(sup.Home()) != ""
		return nil
	})
	return runs
}
