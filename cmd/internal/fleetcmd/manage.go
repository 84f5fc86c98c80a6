package fleetcmd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/cmd/internal/fleet"
	"github.com/cordon-run/cordon/cmd/internal/servecmd"
	"github.com/cordon-run/cordon/cmd/internal/service"
)

// visit runs work with the fleet's workers, and is no member itself.
func visit(f *servecmd.FleetFlags, work func(context.Context, *fleet.Node, []service.Member) error) error {
	ctx := cli.Interruptible()
	node, err := fleet.Join(ctx, optionsOf(*f, nil))
	if err != nil {
		return err
	}
	defer node.Close()
	if err := node.Watch(ctx, false); err != nil {
		return err
	}
	workers := slices.DeleteFunc(node.Members(), func(m service.Member) bool { return !m.Worker })
	slices.SortStableFunc(workers, func(a, b service.Member) int { return strings.Compare(a.Name, b.Name) })
	return work(ctx, node, append([]service.Member{}, workers...))
}

func listCommand(f *servecmd.FleetFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Short: "List the workers, with what they offer and hold", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(*cobra.Command, []string) error {
		return visit(f, func(_ context.Context, _ *fleet.Node, workers []service.Member) error {
			if *asJSON {
				return display.JSON(workers)
			}
			var rows [][]string
			for _, w := range workers {
				tiers := strings.ReplaceAll(strings.Trim(fmt.Sprint(w.Tiers), "[]"), " ", ",")
				rows = append(rows, []string{w.ID, w.Name, w.Version, tiers, fmt.Sprintf("%d of %d", w.Sessions, w.MaxSessions), fmt.Sprint(w.Calls), stateOf(w)})
			}
			return display.Table("ID NAME VERSION TIERS SESSIONS CALLS STATE", rows)
		})
	}
	return cmd
}

func stateOf(w service.Member) string {
	switch {
	case w.Silent:
		return "silent"
	case w.Draining:
		return "draining"
	case w.Trouble != "":
		return w.Trouble
	}
	return "ready"
}

func drainCommand(f *servecmd.FleetFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "drain WORKER",
		Short: "Have a worker hand its sessions back and exit, and wait for that",
		Long:  "Have a worker, by its name or its id, let its calls finish, hand its sessions back and exit.",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return visit(f, func(ctx context.Context, node *fleet.Node, workers []service.Member) error {
				named := slices.DeleteFunc(workers, func(m service.Member) bool { return m.Name != args[0] && m.ID != args[0] })
				if len(named) != 1 {
					return fmt.Errorf("the fleet has %d workers called %.100q; cordon worker ls gives their ids", len(named), args[0])
				}
				return drain(ctx, node, named[0].ID)
			})
		},
	}
}

func drain(ctx context.Context, node *fleet.Node, id string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+id+drainPath, nil)
	if err != nil {
		return err
	}
	request.Header.Set(service.CallerHeader, `{"name": "admin", "role": "admin"}`)
	response, err := node.Transport().RoundTrip(request)
	if err != nil {
		return fmt.Errorf("the worker does not answer: %w", err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		return fmt.Errorf("the worker answers %s", response.Status)
	}
	for since := time.Now(); node.Alive(id); {
		if !slices.ContainsFunc(node.Members(), func(m service.Member) bool { return m.ID == id && m.Silent }) {
			since = time.Now()
		} else if time.Since(since) > 10*time.Second {
			return errors.New("the worker fell silent before it had handed its sessions back; see its log")
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
	switch failure, left, err := node.Farewell(ctx, id); {
	case err != nil:
		return fmt.Errorf("ask how the worker has fared: %w", err)
	case !left:
		return errors.New("the worker died or was cut off before it had handed its sessions back; drain it again once it is back")
	case failure != "":
		return fmt.Errorf("the worker could not hand all back; keep its machine, and drain it again once this is mended: %s", failure)
	}
	return nil
}
