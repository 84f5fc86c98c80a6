package fleetcmd

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/servecmd"
	"github.com/cordon-run/cordon/cmd/internal/service"
)

type workerFlags struct {
	fleet            servecmd.FleetFlags
	log              servecmd.LogFlags
	name             string
	tiers            []string
	machine          cli.TierOptions
	limits           service.Limits
	poolMemory       int64
	grace, packEvery time.Duration
}

// Command returns "cordon worker".
func Command() *cobra.Command {
	w := &workerFlags{limits: service.DefaultLimits(), poolMemory: 256 << 20, grace: 2 * time.Minute, packEvery: time.Minute}
	cmd := &cobra.Command{
		Use:   "worker --nats URL [flags]",
		Short: servecmd.WorkerSummary,
		Long: `Run sessions for the fleet that "cordon serve --nats" has made. A worker opens no port:
all that it is asked, and its policy, come through NATS.

On SIGTERM it drains: it takes no more sessions, lets its calls finish, and hands
each session back with all its files.`,
		Example: `  cordon worker --nats tls://nats.example.com:4222 --nats-creds worker.creds
  cordon worker --nats nats://127.0.0.1:4222 --tier namespace --tier microvm
  cordon worker ls --nats nats://127.0.0.1:4222`,
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if w.fleet.URL == "" || w.fleet.URL == embedded {
				return errors.New("--nats needs the URL of the fleet's NATS server; a front with --nats embedded logs its own")
			}
			return nil
		},
		RunE: func(*cobra.Command, []string) error {
			log, err := w.log.Logger()
			if err = errors.Join(err, w.check()); err != nil {
				return err
			}
			return w.work(cli.Interruptible(), log)
		},
	}
	shared, f := cmd.PersistentFlags(), cmd.Flags()
	shared.SortFlags, f.SortFlags = false, false
	shared.StringVar(&w.fleet.URL, "nats", "", "reach the fleet through the NATS servers at `URL`, with commas between")
	w.fleet.Add(shared)
	f.StringVar(&w.name, "name", "", "go by `NAME` (default the host's)")
	f.StringArrayVar(&w.tiers, "tier", []string{"namespace", "wasm"}, "offer `TIER`; repeat it for each")
	f.IntVar(&w.limits.OpenSessions, "max-sessions", w.limits.OpenSessions, "have at most `N` sessions open")
	f.IntVar(&w.limits.Calls, "max-calls", w.limits.Calls, "run at most `N` calls at once")
	f.Var(cli.Size(&w.poolMemory), "pool-memory", "let sandboxes that are started ahead of need take this much; 0 starts none")
	f.Var(cli.Duration(&w.packEvery), "checkpoint-every", "copy a working session's files to the fleet this often")
	f.Var(cli.Duration(&w.grace), "shutdown-grace", "when drained, let running calls finish for this long")
	cli.AddTierFlags(cmd, &w.machine)
	w.log.Add(f)
	cmd.AddCommand(listCommand(&w.fleet), drainCommand(&w.fleet))
	return cmd
}

func (w *workerFlags) check() error {
	if min(w.limits.OpenSessions, w.limits.Calls) < 1 {
		return errors.New("--max-sessions and --max-calls must be at least 1")
	}
	for _, file := range []string{w.fleet.Credentials, w.fleet.Key} {
		path, _ := filepath.Abs(file) // Reading it says what is wrong.
		if resolved, err := filepath.EvalSymlinks(path); err == nil && file != "" && isShown(resolved) {
			return fmt.Errorf("%s would let a sandbox into the fleet, since sandboxes see /etc, /opt and /usr; keep it in /etc/cordon or $CORDON_HOME, which they do not see", file)
		}
	}
	return nil
}

func isShown(path string) bool {
	return !strings.HasPrefix(path, "/etc/cordon/") && slices.ContainsFunc([]string{"/etc/", "/opt/", "/usr/"}, func(dir string) bool { return strings.HasPrefix(path, dir) })
}
