package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cordon-run/cordon/cmd/internal/launch"
	"github.com/cordon-run/cordon/cmd/internal/prompt"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/phase"
	"github.com/cordon-run/cordon/vfs"
)

// A session is what run and call work with.
type session struct {
	*supervisor.Session
	sup   *supervisor.Supervisor
	flags *sessionFlags
	// prompter is nil if there is no one to ask.
	prompter *prompt.Prompter
}

// stdin is standard input, without the answers to questions.
func (s session) stdin() io.Reader { return s.prompter.Stdin() }

// withSession runs work in a session that the flags describe. A signal ends
// work's context, and then decides the exit status.
func (f *sessionFlags) withSession(work func(context.Context, session) error) error {
	if extras == nil {
		if err := handOver(f.program()); err != nil {
			return err
		}
	}
	if len(f.include) > 0 && !f.apply {
		return errors.New("--apply-include needs --apply")
	}
	described, err := f.Spec()
	if err != nil {
		return err
	}
	options, err := launch.Options(described)
	if err != nil {
		return err
	}
	if extras != nil && extras.Shelf != nil {
		var release func() error
		options.Shelf, release = extras.Shelf()
		defer release() //nolint:errcheck // What it wrote is stored.
	}
	doubtHosts(f.allow)
	if f.out != "" {
		if err := checkOut(f.out); err != nil {
			return err
		}
	}
	var prompter *prompt.Prompter
	if f.hooked.dir != "" {
		if err := f.hooked.prepare(&options); err != nil {
			return err
		}
	} else if !f.noPrompt {
		prompter = prompt.Attach(&options, f.oneCall)
	}
	ctx := Interruptible()
	phase.End("flags")
	err = WithSupervisor(described.Machine, func(sup *supervisor.Supervisor) error {
		phase.End("state")
		s, err := sup.NewSession(ctx, options)
		if err != nil {
			return err
		}
		defer func() {
			if err := s.Close(); err != nil {
				Say("clean up: %v", err)
			}
		}()
		suspendTogether(s)
		opened := session{s, sup, f, prompter}
		if err := opened.forward(); err != nil {
			return err
		}
		return work(ctx, opened)
	})
	phase.End("tear-down")
	if status, ok := Interrupted(ctx); ok {
		return status
	}
	return err
}

// suspendTogether makes Ctrl-Z stop the sandbox's processes along with Cordon.
func suspendTogether(s *supervisor.Session) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	go func() {
		suspended := false
		for sig := range signals {
			if sig == syscall.SIGTSTP {
				s.Signal(syscall.SIGSTOP)
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // One may always signal oneself.
			} else if suspended {
				s.Signal(syscall.SIGCONT)
			}
			suspended = sig == syscall.SIGTSTP
		}
	}()
}

// checkOut finds a bad --out before any work is done that it would lose.
func checkOut(dir string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("--out %s: not a folder", dir)
	} else if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// save writes artifacts below --out.
func (s session) save(artifacts []supervisor.Artifact) (err error) {
	if s.flags.out == "" {
		return nil
	}
	for _, a := range artifacts {
		if failure := s.sup.SaveArtifact(a, s.flags.out); failure != nil {
			err = errors.Join(err, fmt.Errorf("save %q: %w; cordon artifact cat %s prints it", a.Path, failure, a.ID))
		}
	}
	return err
}

// apply writes the changes to the host, if --apply asks for that, and returns
// what to tell the user.
func (s session) apply() (notes []string, err error) {
	if !s.flags.apply || s.flags.writeThrough {
		return nil, nil
	}
	if err := s.Stop(); err != nil {
		return nil, err
	}
	applied, err := s.Apply(vfs.ApplyOptions{Include: s.flags.include})
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, s.rescue())
	}
	return DescribeApplied(applied), nil
}

// DescribeApplied returns what to tell the user of an apply.
func DescribeApplied(applied vfs.Applied) (notes []string) {
	summary := "Applied " + count(len(applied.Changes), "change")
	if applied.Repository {
		summary += ", and updated the git repository"
	}
	notes = []string{summary + "."}
	for _, c := range applied.Changes {
		if name := filepath.Base(c.Path); c.Kind == vfs.Added && (name == "pyvenv.cfg" || name == "CMakeCache.txt") {
			notes = append(notes, fmt.Sprintf(`%q remembers the path that it was made at. If that was /workspace, `+
				`it works only in the sandbox; to make one for both, run: cordon run --apply -- env -C "$PWD" COMMAND`, filepath.Dir(c.Path)))
			break
		}
	}
	var obeyed, outside []string
	for _, path := range applied.Held {
		if filepath.IsLocal(path) || strings.Contains(path, ".git/") {
			obeyed = append(obeyed, path)
		} else {
			outside = append(outside, path)
		}
	}
	if len(obeyed) > 0 {
		notes = append(notes, "Held back, as a path rule forbids them, or the host would run or obey them by itself, or lose git history: "+quoteList(obeyed)+
			". Name one with --apply-include PATH to apply it too, unless a rule forbids it.")
	}
	if len(outside) > 0 {
		notes = append(notes, "Not applied, as they lie outside the workspace: "+quoteList(outside)+".")
	}
	return notes
}

func sayAll(notes []string) {
	for _, note := range notes {
		Say("%s", note)
	}
}

// rescue keeps changes that could not be applied, and says where.
func (s session) rescue() string {
	id, err := s.StoreDiff()
	if err != nil {
		return "The changes could not be kept either: " + err.Error()
	}
	if id == "" {
		return "No file of the workspace outside .git had changed."
	}
	return "The changes are kept as a patch: cordon artifact cat " + id
}

func count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

func quoteList(paths []string) string {
	const most = 20
	list := strings.Trim(fmt.Sprintf("%q", paths[:min(len(paths), most)]), "[]")
	if len(paths) > most {
		list += " …"
	}
	return list
}

func printJSON[T any](v T) error {
	enc := json.NewEncoder(os.Stdout)
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}
