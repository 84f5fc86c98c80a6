package sessioncmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// An execution is a command, and how it is joined to this one.
type execution struct {
	api.Exec
	stdin, terminal, json, noPrompt bool
}

func (e *execution) addApprovalFlags(cmd *cobra.Command) {
	cmd.Flags().Var(connect.Millis{MS: &e.WaitMS}, "wait", "wait this long for an approval (default 2m if you are asked, and otherwise not at all)")
	cmd.Flags().BoolVar(&e.noPrompt, "no-prompt", false, "never ask at the terminal")
}

func execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec SESSION [flags] -- COMMAND [ARG...]\n  cordon session exec SESSION [flags] -c SCRIPT",
		Short: "Run a command in a session",
		Long: `Run a command in a session, and stream its output. The exit statuses are those of
cordon run. What it leaves in the background goes on, and so does a script's current folder.`,
		Example: `  cordon session exec fix -- make test
  cordon session exec fix -c 'python3 -m http.server 8000 &'
  tar c docs | cordon session exec fix -i -- tar x`,
		DisableFlagsInUseLine: true,
	}
	e, f := new(execution), cmd.Flags()
	f.SortFlags = false
	f.SetInterspersed(false)
	f.StringVarP(&e.Script, "command", "c", "", "run `SCRIPT` in bash")
	f.BoolVarP(&e.stdin, "interactive", "i", false, "pass standard input on")
	f.BoolVarP(&e.terminal, "tty", "t", false, "give the command a terminal, and no timeout")
	f.BoolVar(&e.json, "json", false, "print one bounded result instead of the output")
	e.addApprovalFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// Flags may follow the session, but those after the command's name are its own.
		if len(args) > 0 {
			if err := f.Parse(args[1:]); err != nil {
				return cmd.FlagErrorFunc()(cmd, err)
			}
		}
		if f.Changed("help") {
			return cmd.Help()
		}
		e.Args = f.Args()
		err := e.check(args, f.Changed("command"))
		if err == nil {
			err = connect.Run(e.run)(cmd, args)
		}
		if _, status := errors.AsType[cli.ExitStatus](err); err != nil && !status && e.json {
			err = errors.Join(err, display.JSON(supervisor.ErrorResult("", err)))
		}
		return err
	}
	return cmd
}

func (e *execution) check(args []string, script bool) error {
	switch {
	case len(args) == 0 || script == (len(e.Args) > 0):
		return errors.New("give a session, and then either a command after -- or a script with -c (see cordon session exec --help)")
	case !script && e.Args[0] == "":
		return errors.New("the command's name is empty")
	case !utf8.ValidString(e.Script) || slices.ContainsFunc(e.Args, func(arg string) bool { return !utf8.ValidString(arg) }):
		// JSON would change them without a word.
		return errors.New(`the command has bytes that are not UTF-8; write them in a script, as in -c "cat $'\xe9'"`)
	case script && e.Script == "":
		e.Script = "\n" // To the API, an empty one is none.
	}
	return nil
}

func shellCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shell SESSION",
		Short: "Open bash in a session",
		Long: `Open bash in a session. The policy's rules judge only bash itself, and not what is
typed into it; its paths, hosts and limits hold. For another shell: cordon session exec SESSION -it sh`,
		Args: connect.Takes(1, 1),
	}
	e := &execution{stdin: true}
	e.addApprovalFlags(cmd)
	cmd.RunE = connect.Run(func(ctx context.Context, link *connect.Link, args []string) error {
		e.Args, e.terminal = []string{"bash"}, term.IsTerminal(syscall.Stdin)
		// The session has the TERM of whatever opened it, if that had one.
		if name := os.Getenv("TERM"); name != "" && e.terminal {
			e.Args = []string{"env", "TERM=" + name, "bash"}
		}
		return e.run(ctx, link, args)
	})
	return cmd
}

func (e *execution) run(ctx context.Context, link *connect.Link, args []string) error {
	result, err := e.execute(ctx, link, args[0])
	if status, ok := cli.Interrupted(ctx); ok && e.json {
		result = supervisor.ErrorResult("", errors.New("the command was interrupted"))
		result.Status = supervisor.Cancelled
		return errors.Join(status, display.JSON(result))
	}
	if err != nil {
		return err
	}
	if !e.json {
		report(result)
	} else if err := display.JSON(result); err != nil {
		return err
	}
	return cli.ExitStatusOf(result)
}

func (e *execution) execute(ctx context.Context, link *connect.Link, session string) (result supervisor.Result, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	asker, err := e.newAsker(ctx, link, cancel)
	if err != nil {
		return result, err
	}
	streams := api.Streams{Stdout: asker.prompter.Output(os.Stdout), Stderr: asker.prompter.Output(os.Stderr), Asked: asker.asked}
	if e.stdin {
		streams.Stdin = asker.prompter.Stdin()
	}
	if e.json {
		e.Output, e.Changes = api.Bounded, true
	} else if cli.SharedOutput() {
		e.Output = api.Merged
	}
	restore := func() {}
	if e.terminal {
		var terminal *sandbox.Terminal
		if terminal, restore, err = cli.OpenTerminal(e.stdin); err != nil {
			return result, err
		}
		e.Terminal, streams.Resized = new(api.TerminalSize(terminal.Size)), sizes(ctx, terminal.Resized)
	}
	err = link.In(ctx, session, func(c *api.Client) (err error) {
		result, err = c.Exec(ctx, session, e.Exec, streams)
		return err
	})
	cancel(nil)
	asker.talking.Wait() // A question puts the terminal's mode back first.
	restore()
	if left, ok := errors.AsType[unanswered](context.Cause(ctx)); ok && err != nil {
		return left.result(), nil
	}
	return result, err
}

func sizes(ctx context.Context, from <-chan sandbox.Size) <-chan api.TerminalSize {
	to := make(chan api.TerminalSize, 1)
	go func() {
		for {
			select {
			case size := <-from:
				select {
				case <-to: // Only the last counts.
				default:
				}
				to <- api.TerminalSize(size)
			case <-ctx.Done():
				return
			}
		}
	}()
	return to
}

// report says what a result has beside its output.
func report(r supervisor.Result) {
	notes := r.Notes
	if a := r.Approval; a != nil && a.Outcome == supervisor.Pending && a.ID != "" {
		notes = append(notes, "To grant it: cordon approval allow "+a.ID)
	}
	if len(r.Unenforced) > 0 {
		notes = append(notes, "Not enforced on this host: "+strings.Join(r.Unenforced, ", ")+" (see cordon doctor).")
	}
	if n := len(r.Artifacts); n > 0 {
		notes = append(notes, fmt.Sprintf("Kept %s, such as %q: cordon artifact cat %s prints it.", cli.Count(n, "artifact"), r.Artifacts[0].Path, r.Artifacts[0].ID))
	}
	for _, note := range notes {
		cli.Say("%s", display.Lines(note))
	}
}
