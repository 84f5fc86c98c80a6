package hookcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/launch"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// A project is where an event happens, and the policy that holds there.
type project struct {
	event
	flags   *cli.SessionFlags
	session spec.Session
	options supervisor.SessionOptions
	rules   *policy.Classifier
	// top is the project's folder, root the workspace, and dir the current folder, all without links.
	top, root, dir string
}

// CheckFlags refuses the session flags that cannot work with the hook.
func CheckFlags(cmd *cobra.Command) error {
	for _, flag := range []string{"empty", "snapshot"} {
		if on, _ := cmd.Flags().GetBool(flag); on {
			return fmt.Errorf("the hook takes no --%s: Claude Code's file tools must see what its commands write", flag)
		}
	}
	if tier, _ := cmd.Flags().GetString("tier"); tier == "wasm" {
		return errors.New("the hook takes no --tier wasm, which has no shell")
	}
	return nil
}

func openProject(cmd *cobra.Command, flags *cli.SessionFlags, e event) (_ *project, err error) {
	if err := CheckFlags(cmd); err != nil {
		return nil, err
	}
	if !filepath.IsAbs(e.Dir) {
		return nil, fmt.Errorf("the input's cwd, %.200q, is not an absolute path", e.Dir)
	}
	p := &project{event: e, flags: flags, dir: follow(e.Dir)}
	// Otherwise a command could choose, by changing folder, which file --policy names.
	if err := os.Chdir(cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), e.Dir)); err != nil {
		return nil, fmt.Errorf("find the project: %w", err)
	}
	if p.session, err = flags.Spec(); err != nil {
		return nil, err
	}
	if p.top, err = filepath.EvalSymlinks(p.session.Workspace); err != nil {
		return nil, fmt.Errorf("find the project: %w", err)
	}
	// Claude Code keeps work trees in its own folder, which the project's sandbox cannot write to.
	p.root = p.top
	if trees := filepath.Join(p.top, ".claude", "worktrees"); strings.HasPrefix(p.dir, trees+"/") {
		name, _, _ := strings.Cut(p.dir[len(trees)+1:], "/")
		p.root = filepath.Join(trees, name)
	}
	p.session.Workspace, p.session.Mode = p.root, spec.WriteThrough
	if p.options, err = launch.Options(p.session); err != nil {
		return nil, err
	}
	if p.rules, err = launch.Rules(p.options); err != nil {
		return nil, err
	}
	return p, p.checkLinks()
}

// checkLinks refuses a policy that is found through a link which a command could point at its own.
func (p *project) checkLinks() error {
	for _, layer := range p.rules.Layers() {
		for path := layer.File; len(path) > 1; path = filepath.Dir(path) {
			if _, err := os.Readlink(path); err == nil && inside(follow(filepath.Dir(path)), p.top) {
				return fmt.Errorf("the policy is read through the link %s, which the sandbox could replace; name the file itself", path)
			}
		}
	}
	return nil
}

// call fills in where a call is made.
func (p *project) call(c policy.Call) policy.Call {
	c.Dir, c.Roots, c.Home = p.dir, []string{p.root}, os.Getenv("HOME")
	return c
}

func stricter(a, b policy.Decision) policy.Decision {
	if a.Action == policy.Deny || b.Action == policy.Allow || a.Action == b.Action {
		return a
	}
	return b
}

// consultHooks adds what the policy's own hooks say, which takes a session.
func (p *project) consultHooks(ctx context.Context, d policy.Decision, tool string, input map[string]json.RawMessage) (policy.Decision, error) {
	sees := func(h policy.Hook) bool { return len(h.Tools) == 0 || slices.Contains(h.Tools, tool) }
	if d.Action == policy.Deny || !slices.ContainsFunc(p.rules.Effective().Hooks, sees) {
		return d, nil
	}
	data, err := json.Marshal(input)
	if err != nil {
		return d, err
	}
	err = cli.WithSupervisor(p.session.Machine, func(sup *supervisor.Supervisor) (err error) {
		s, err := sup.NewSession(ctx, p.options)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.Close()) }()
		_ = s.SetHostDir(p.dir) // Outside the workspace, its top will do.
		r := s.Do(ctx, supervisor.Call{ID: p.CallID, Name: tool, Input: data, DryRun: true})
		if r.Decision == nil || r.Status == supervisor.Error || r.Status == supervisor.Cancelled {
			return errors.New(r.Content)
		}
		d = stricter(d, *r.Decision)
		return nil
	})
	return d, err
}

// record logs a decision. Unless it is a denial, what becomes of the call is not the hook's to say.
func (p *project) record(log *audit.Log, call policy.Call, d policy.Decision) error {
	for _, layer := range p.rules.Layers() {
		for _, secret := range layer.Secrets {
			data, _ := readSmall(secret.FromFile) // It has a variable or a file.
			log.Mask(os.Getenv(secret.FromEnv), strings.TrimSpace(string(data)))
		}
	}
	decided := audit.Record{Policy: p.rules.Hash(), CallID: p.CallID, Ref: audit.NewRef()}
	ended := decided
	decided.Call = &audit.Call{Input: call, Decision: d, Probe: d.Action != policy.Deny}
	if decided.Call.Probe {
		return log.Append(decided)
	}
	ended.Result = &audit.Result{Tool: call.Tool, Status: string(supervisor.Denied)}
	return log.Append(decided, ended)
}

// withState runs work with the folder of Cordon's state, and its log.
func withState(work func(home string, log *audit.Log) error) error {
	return cli.WithSupervisor(cli.TierOptions{}, func(sup *supervisor.Supervisor) error {
		log, err := sup.Audit()
		if err != nil {
			return err
		}
		return work(sup.Home(), log)
	})
}
