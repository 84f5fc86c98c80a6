// Package watchcmd is "cordon watch".
package watchcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/cmd/internal/model"
	"github.com/cordon-run/cordon/cmd/internal/watch"
	"github.com/cordon-run/cordon/supervisor"
)

type flags struct {
	watch.Config
	api, policyFile string
	unattended      bool
}

// Command returns the command.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch ID|URL",
		Short: "Answer the comments that people hand to the agent on a published artifact",
		Long: `Answer the comments that people hand to the agent on a published artifact, with a
reply or a new version. A comment can cause nothing beyond its own thread and
that artifact.

The watch ends with its terminal. Type "off" to disarm it, so that it only
notifies, and "on" to arm it again. SIGUSR1 and SIGUSR2 do the same.

` + connect.Where,
		Example: `  ANTHROPIC_API_KEY=… cordon watch "$id" --model-api anthropic --model NAME
  cordon watch "$id" --model-api openai --model local --model-url http://127.0.0.1:8080/v1
  cordon watch "$id" --no-autoreact`,
		Args: connect.Takes(1, 1),
	}
	o := &flags{Config: watch.Config{Coalesce: watch.DefaultCoalesce, ModelTimeout: watch.DefaultModelTimeout}}
	f, endpoint := cmd.Flags(), &o.Model.Endpoint
	f.SortFlags = false
	f.StringVar(&endpoint.Name, "model", "", "ask the model `NAME`")
	f.StringVar(&o.api, "model-api", "", "speak to it in `API`: anthropic, or openai for any server that is compatible")
	f.StringVar(&endpoint.URL, "model-url", "", "reach it at `URL` (default the vendor's)")
	f.StringVar(&endpoint.KeyEnv, "model-key-env", "", "take its key from `VARIABLE` (default ANTHROPIC_API_KEY or OPENAI_API_KEY)")
	f.Var(cli.Duration(&o.ModelTimeout), "model-timeout", "give up on an answer after this long, retries included")
	f.BoolVar(&o.NotifyOnly, "no-autoreact", false, "notify, and never reply or edit")
	f.BoolVar(&o.NoAcknowledgment, "no-acknowledge", false, "post no short comment ahead of an edit")
	f.BoolVar(&o.unattended, "unattended", false, "run without a terminal, until a signal ends it")
	f.IntVar(&o.Turns, "turns-per-hour", watch.DefaultTurns, "take at most `N` automatic turns an hour, from 1 to 600")
	f.Var(cli.Duration(&o.Coalesce), "coalesce", "gather changes for this long before a scan")
	f.Var(cli.Duration(&o.ApprovalWait), "approval-wait", "let a new version wait this long, if the policy asks about it")
	f.StringVar(&o.policyFile, "policy", "", "decide by the policy in `FILE`; on a server, it can only narrow that one's")
	f.BoolVar(&o.Session.Plan, "plan", false, "plan mode: write nothing, and leave what is handed over for a later watch")
	_ = cmd.RegisterFlagCompletionFunc("model-api", cobra.FixedCompletions([]string{"anthropic", "openai"}, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	cmd.PreRunE = func(*cobra.Command, []string) error { return o.check() }
	cmd.RunE = connect.Run(o.run)
	return cmd
}

func (o *flags) check() (err error) {
	switch {
	case !o.unattended && !term.IsTerminal(syscall.Stdin):
		return errors.New("a watch belongs to an interactive terminal and ends with it, and there is none here; an operator can run one with --unattended")
	case o.Turns < 1 || o.Turns > watch.MaxTurns:
		return fmt.Errorf("--turns-per-hour is %d, and must be from 1 to %d", o.Turns, watch.MaxTurns)
	case o.Coalesce <= 0 || o.Coalesce > time.Hour || o.ModelTimeout <= 0 || o.ApprovalWait < 0 || o.ApprovalWait > time.Hour:
		return errors.New("--coalesce and --model-timeout must be more than zero, and --coalesce and --approval-wait at most 1h")
	case o.NotifyOnly:
		return nil
	case o.Model.Endpoint.Name == "" || o.api == "":
		return errors.New("name a model with --model and --model-api, or only be notified with --no-autoreact")
	}
	o.Model.Endpoint.API = model.API(o.api)
	if o.Model.Endpoint, err = o.Model.Endpoint.Complete(); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if o.Model.Path, err = exec.LookPath(filepath.Join(filepath.Dir(self), model.Program)); err != nil {
		return fmt.Errorf("%s must be installed beside %s: %w", model.Program, self, err)
	}
	return nil
}

func (o *flags) run(ctx context.Context, link *connect.Link, args []string) (err error) {
	if o.Artifact, err = link.PublishedID(args[0]); err != nil {
		return err
	}
	if _, err := link.Published(ctx, o.Artifact); err != nil {
		return err
	}
	if err := o.choosePolicy(link); err != nil {
		return err
	}
	if err := cli.WithSupervisor(cli.TierOptions{}, func(sup *supervisor.Supervisor) error {
		o.Dir = filepath.Join(sup.Home(), "watch")
		return nil
	}); err != nil {
		return err
	}
	o.Client, o.Notify = link.Client, notify
	w := watch.New(o.Config)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	heedSignals(w)
	if !o.unattended {
		go func() {
			defer cancel()
			heedTerminal(w)
		}()
	}
	if err := w.Run(ctx); ctx.Err() == nil { // Otherwise it was told to end.
		return err
	}
	return nil
}

func (o *flags) choosePolicy(link *connect.Link) (err error) {
	if o.policyFile == "" {
		return nil
	}
	if link.Remote() {
		return connect.EnclosePolicy(&o.Session, []string{o.policyFile})
	}
	o.Session.PolicyFile, err = filepath.Abs(o.policyFile)
	return err
}

func notify(text string) { fmt.Println(time.Now().Format(time.TimeOnly), display.Line(text)) }
