// Package cli is the cordon command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/phase"
)

// Exit statuses, besides the command's own.
const (
	exitBlock       = 2
	exitTimeout     = 124
	exitFailure     = 125
	exitRefused     = 126
	exitOutOfMemory = 137
)

// An ExitStatus is a command's error that ends Cordon with nothing more to say.
type ExitStatus int

func (s ExitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// Main runs the command line and returns the exit status. Without extras, it
// hands all but a run in the default tier over to the program that has them.
func Main(args []string, with *Extras) int {
	phase.End("process start")
	extras = with
	root := &cobra.Command{
		Use:   "cordon",
		Short: "Run AI agents' tool calls, and any other untrusted code, in a sandbox",
		Long: `Cordon runs a command or an agent's tool calls in a sandbox that reaches only the
hosts that you allow. The current folder appears as /workspace, copy-on-write:
the host changes only when you apply the changes.`,
		Example: `  cordon run -- make test
  cordon run --diff -c 'gofmt -w .'
  echo '{"name":"Read","input":{"file_path":"go.mod"}}' | cordon call
  cordon run --allow preset:npm --apply -- npm install
  cordon run --image python:3.13 -- python main.py
  cordon run --tier microvm -- make test
  cordon doctor`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("cordon {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), callCommand(), artifactCommand(), doctorCommand(), versionCommand())
	if extras != nil {
		root.AddCommand(extras.Commands...)
	} else if len(args) == 0 || args[0] != "run" {
		// Much works without it.
		root.AddCommand(missingCommands(handOver(fullProgram))...)
	}
	root.SetArgs(args)

	err := root.Execute()
	if err != nil && len(args) > 0 && args[0] == "hook" {
		// With any other status, Claude Code would run the call on the host.
		Say("The call is blocked, since Cordon's hook failed: %v", err)
		return exitBlock
	}
	if status, ok := err.(ExitStatus); ok { //nolint:errorlint // Joined with another error, it is no longer the whole story.
		return int(status)
	} else if err != nil {
		Say("%v", err)
		return exitFailure
	}
	return 0
}

// Say writes Cordon's own words. They may quote names that the sandbox chose,
// which must not be able to steer the terminal.
func Say(format string, args ...any) {
	text := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return '?'
		}
		return r
	}, fmt.Sprintf(format, args...))
	fmt.Fprintln(os.Stderr, "cordon:", strings.TrimRight(text, "\n"))
}

// NewSupervisor returns a Supervisor with this program's back ends, for the caller to close.
func NewSupervisor(o TierOptions) (*supervisor.Supervisor, error) { return NewPooled(o, 0) }

// NewPooled is NewSupervisor with a budget for its pool and, if any are named, only some tiers.
func NewPooled(o TierOptions, poolMemory int64, only ...sandbox.Tier) (*supervisor.Supervisor, error) {
	config := supervisor.Config{Backends: Backends(o), PoolMemory: poolMemory}
	if len(only) > 0 {
		config.Backends = slices.DeleteFunc(config.Backends, func(b sandbox.Backend) bool { return !slices.Contains(only, b.Tier()) })
	}
	if extras != nil {
		config.Pull = extras.Pull
	}
	return supervisor.New(config)
}

// WithSupervisor runs work with a Supervisor, whose notes it tells the user.
func WithSupervisor(o TierOptions, work func(*supervisor.Supervisor) error) error {
	sup, err := NewSupervisor(o)
	if err != nil {
		return err
	}
	sayAll(sup.Notes())
	defer func() {
		if err := sup.Close(); err != nil {
			Say("%v", err)
		}
	}()
	return work(sup)
}

// ImagesDir returns the folder that holds built images.
func ImagesDir() (dir string, err error) {
	err = WithSupervisor(TierOptions{}, func(sup *supervisor.Supervisor) error {
		dir = sup.Images()
		return nil
	})
	return dir, err
}

// OpenAudit opens the audit log, for the caller to close.
func OpenAudit() (log *audit.Log, err error) {
	err = WithSupervisor(TierOptions{}, func(sup *supervisor.Supervisor) error {
		log, err = audit.Open(sup.Home())
		return err
	})
	return log, err
}

// Interruptible returns a context that a signal ends, with the exit status as
// its cause. A second signal ends Cordon at once.
func Interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	// With this, writing to a broken pipe is an error and not the end.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP} {
		if sig != syscall.SIGHUP || !signal.Ignored(sig) { // As under nohup.
			signal.Notify(signals, sig)
		}
	}
	go func() {
		cancel(statusOf(<-signals))
		os.Exit(int(statusOf(<-signals)))
	}()
	return ctx
}

func statusOf(sig os.Signal) ExitStatus {
	number, _ := sig.(syscall.Signal)
	return ExitStatus(128 + number)
}

// Interrupted returns the exit status if a signal has ended ctx.
func Interrupted(ctx context.Context) (ExitStatus, bool) {
	return errors.AsType[ExitStatus](context.Cause(ctx))
}
