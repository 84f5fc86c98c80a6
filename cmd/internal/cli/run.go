package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
)

type runFlags struct {
	*sessionFlags
	script                      string
	json, diff, stdin, terminal bool
	dryRun                      bool
	printed                     bool // the JSON result
}

func runCommand() *cobra.Command {
	f := new(runFlags)
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]\n  cordon run [flags] -c SCRIPT",
		Short: "Run one command in a fresh sandbox",
		Long: `Run one command in a fresh sandbox, and stream its output.

The exit status is the command's; 124 on timeout, 125 when Cordon failed, 126
when the call was refused, 137 when out of memory, and 128 plus the signal when
Cordon was interrupted. Cordon's own words go to standard error.`,
		Example: `  cordon run -- make test
  cordon run --diff -c 'sed -i s/old/new/ *.go'        # see what it would change
  cordon run --apply -- gofmt -w .                     # keep the changes
  cordon run --json --out results -- python3 plot.py   # a bounded result, and out/**
  cordon run --cache dev --timeout 10m -- cargo test   # stay warm between runs
  cordon run --allow preset:pypi -- pip download six   # reach these hosts, and no others
  cordon run --tier wasm -- prog.wasm ARG              # a WASI module
  cordon run -it --timeout 1h -- bash                  # look around`,
		DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) error {
			err := f.run(args)
			if _, plain := errors.AsType[ExitStatus](err); err != nil && !plain && f.json && !f.printed {
				err = errors.Join(err, printJSON(supervisor.ErrorResult("", err)))
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVarP(&f.script, "command", "c", "", "run `SCRIPT` in bash")
	flags.BoolVarP(&f.stdin, "interactive", "i", false, "pass standard input on")
	flags.BoolVarP(&f.terminal, "tty", "t", false, "give the command a terminal")
	flags.BoolVar(&f.json, "json", false, "print one bounded result instead of the output")
	flags.BoolVar(&f.diff, "diff", false, "print the changes as a patch; the command's output goes to standard error")
	flags.BoolVar(&f.dryRun, "dry-run", false, "run nothing, and exit 0 if the command would be allowed")
	f.sessionFlags = addSessionFlags(cmd)
	f.oneCall = true
	flags.StringVar(&f.hooked.dir, "hook", "", "run for cordon hook, starting in the host's `DIR`")
	flags.StringVar(&f.hooked.approved, "approved", "", "the `DIGEST` of the call that a person has approved, with --hook")
	_ = errors.Join(flags.MarkHidden("hook"), flags.MarkHidden("approved")) // These fail only for a flag that does not exist.
	return cmd
}

func (f *runFlags) run(args []string) error {
	switch {
	case f.cmd.Flags().Changed("command") == (len(args) > 0):
		return errors.New("give either a command after --, or a script with -c (see cordon run --help)")
	case len(args) > 0 && args[0] == "":
		return errors.New("the command's name is empty")
	case f.tier == string(sandbox.Wasm) && (len(f.forwards)+len(f.allow) > 0 || f.image != ""):
		return errors.New("a module has no network and no image, so --tier wasm takes no --allow, --forward or --image")
	}
	return f.withSession(func(ctx context.Context, s session) (err error) {
		if f.hooked.dir != "" {
			if err := s.SetHostDir(f.hooked.dir); err != nil {
				return err
			}
			defer func() {
				if failure := f.hooked.finish(s); failure != nil {
					err = failure
				}
			}()
		}
		result, err := f.execute(ctx, s, supervisor.Command{ID: "1", Args: args, Script: f.script, Changes: f.json, DryRun: f.dryRun, Last: true})
		if err != nil {
			return err
		}
		report := report{Result: result}
		if !f.json {
			err = f.show(result)
			if len(args) > 0 && strings.HasSuffix(args[0], ".wasm") && result.Status == supervisor.Failed && result.Tier != sandbox.Wasm {
				Say("To run a WASI module, add --tier wasm.")
			}
		}
		if ctx.Err() == nil {
			err = errors.Join(err, f.deliver(s, &report))
		}
		if f.json {
			err = errors.Join(err, f.printReport(report, err))
		}
		if err != nil {
			return err
		}
		return ExitStatusOf(result)
	})
}

// deliver hands over the patch, the changes and the artifacts, as the flags ask.
func (f *runFlags) deliver(s session, r *report) (err error) {
	if f.diff && f.json {
		err = r.addPatch(s)
	} else if f.diff {
		err = s.Diff(os.Stdout)
	}
	var notes []string
	if finished := r.ExitCode != nil && (r.Status == supervisor.OK || r.Status == supervisor.Failed); finished {
		var unapplied error
		notes, unapplied = s.apply()
		err = errors.Join(err, unapplied)
	} else if f.apply && !f.writeThrough && r.Stdout != nil {
		notes = []string{"Nothing was applied, since the command did not run to its end. " + s.rescue()}
	}
	sayAll(notes)
	r.Notes = append(r.Notes, notes...)
	// After applying, which would take files saved in the workspace for the host's edits.
	return errors.Join(err, s.save(r.Artifacts))
}

// streams reports whether output is passed on whole, as it comes.
func (f *runFlags) streams() bool { return !f.json && (f.terminal || !f.given("max-output")) }

// stdout is where the command's standard output goes.
func (f *runFlags) stdout() *os.File {
	if f.diff {
		return os.Stderr
	}
	return os.Stdout
}

func (f *runFlags) execute(ctx context.Context, s session, c supervisor.Command) (supervisor.Result, error) {
	if len(c.Args) > 0 {
		c.HostModule = f.hostModule(c.Args[0])
	}
	if f.stdin {
		c.Stdin = s.stdin()
	}
	if f.streams() {
		// Bound for one place, the two streams share a pipe and so keep their order.
		if c.Stdout = s.prompter.Output(f.stdout()); !sameFile(f.stdout(), os.Stderr) {
			c.Stderr = s.prompter.Output(os.Stderr)
		}
	}
	if f.terminal {
		terminal, restore, err := OpenTerminal(f.stdin)
		if err != nil {
			return supervisor.Result{}, err
		}
		defer restore()
		if c.Terminal = terminal; s.prompter != nil {
			s.prompter.Raw = f.stdin
		}
	}
	return s.Run(ctx, c), nil
}

// hostModule returns where a module is on the host, if the workspace does not have it.
func (f *runFlags) hostModule(name string) string {
	path, err := filepath.Abs(name)
	if info, missing := os.Stat(path); err != nil || missing != nil || !info.Mode().IsRegular() {
		return ""
	}
	if f.empty {
		return path
	}
	workspace, _ := filepath.Abs(f.workspace) // The session has opened it.
	if _, err := os.Lstat(filepath.Join(workspace, name)); err == nil && filepath.IsLocal(name) {
		return ""
	}
	if rel, err := filepath.Rel(workspace, path); err == nil && filepath.IsLocal(rel) && filepath.IsAbs(name) {
		return ""
	}
	return path
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// show prints whatever of the result has not been streamed.
func (f *runFlags) show(result supervisor.Result) (err error) {
	if !f.streams() && result.Stdout != nil {
		if _, err = f.stdout().WriteString(result.Stdout.Text); errors.Is(err, syscall.EPIPE) {
			err = nil
		}
		fmt.Fprint(os.Stderr, result.Stderr.Text)
	}
	if f.hooked.dir != "" {
		result.Notes = slices.DeleteFunc(slices.Clone(result.Notes), toldAtSetup)
	}
	sayAll(result.Notes)
	f.tiers.warnIfIdle(result.Tier)
	if hosts := unlisted(result.Blocked); hosts != "" {
		Say("To allow for one run: --allow %s", hosts)
	}
	if len(result.Unenforced) > 0 {
		Say("Not enforced on this host: %s (see cordon doctor).", strings.Join(result.Unenforced, ", "))
	}
	if n := len(result.Artifacts); n > 0 && f.out == "" && !f.apply && !f.writeThrough {
		a := result.Artifacts[0]
		Say("Kept %s, such as %q: cordon artifact cat %s prints it, and --out DIR saves them all.", count(n, "artifact"), a.Path, a.ID)
	}
	return err
}

// printReport prints the result, as an error if what followed the call failed.
func (f *runFlags) printReport(r report, failure error) error {
	if failure != nil {
		r.Status, r.IsError, r.Notes = supervisor.Error, true, append(r.Notes, failure.Error())
		r.Content += "\n[" + failure.Error() + "]"
	}
	f.printed = true
	return printJSON(r)
}

// ExitStatusOf returns the ExitStatus that stands for a result, or nil for success.
func ExitStatusOf(r supervisor.Result) error {
	switch r.Status {
	case supervisor.OK:
		return nil
	case supervisor.Failed:
		if r.ExitCode == nil {
			return ExitStatus(1) // It was stopped at a limit.
		}
		return ExitStatus(*r.ExitCode)
	case supervisor.Timeout:
		return ExitStatus(exitTimeout)
	case supervisor.OutOfMemory:
		return ExitStatus(exitOutOfMemory)
	case supervisor.Denied, supervisor.NeedsApproval:
		return ExitStatus(exitRefused)
	}
	return ExitStatus(exitFailure)
}
