package cli

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// sessionFlags are the flags of every command that opens a session.
type sessionFlags struct {
	cmd                           *cobra.Command
	workspace, image, cache       string
	empty, snapshot, writeThrough bool
	mounts, env, artifacts        []string
	tier, policyFile              string
	scopeFiles, allow             []string
	forwards                      []forward
	// Of these, only the ones that were given count.
	limits policy.Limits
	tiers  TierOptions
	output int64

	apply   bool
	include []string
	out     string
}

func addSessionFlags(cmd *cobra.Command) *sessionFlags {
	s := &sessionFlags{cmd: cmd, limits: policy.Default().Limits}
	limits := &s.limits
	s.output = int64(limits.Output)
	f := cmd.Flags()
	f.SortFlags = false
	f.BoolVar(&s.apply, "apply", false, "write the changes to the host folder at the end")
	f.StringArrayVar(&s.include, "apply-include", nil, "also apply `PATH`, which would be held back (a git hook, git config)")
	f.StringVar(&s.out, "out", "", "save artifacts below `DIR`")
	f.StringArrayVar(&s.artifacts, "artifact", nil, "collect changed files that match `GLOB` (default out/**)")
	f.StringVar(&s.workspace, "workspace", "", "show `DIR` as /workspace (default the current folder)")
	f.BoolVar(&s.empty, "empty", false, "start with an empty /workspace")
	f.BoolVar(&s.snapshot, "snapshot", false, "work on a copy, which later edits on the host do not reach")
	f.BoolVar(&s.writeThrough, "write-through", false, "write straight to the host folder")
	f.StringArrayVar(&s.mounts, "mount", nil, "show another folder, copy-on-write, as `HOST[:GUEST]`")
	f.StringVar(&s.cache, "cache", "", "keep package and build caches between runs under `NAME`")
	f.StringArrayVar(&s.env, "env", nil, "set `KEY=VALUE`, or pass KEY on from your environment")
	f.StringVar(&s.policyFile, "policy", "", "decide by the policy in `FILE` (default your own, if you have one); later flags override it")
	f.StringArrayVar(&s.scopeFiles, "scope", nil, "also stay within the policy in `FILE`, which can only narrow")
	f.Var(hostsFlag{&s.allow}, "allow", "also let the sandbox connect to `HOST[:PORT]`, *.DOMAIN, a CIDR or preset:NAME")
	f.Var(forwardsFlag{&s.forwards}, "forward", "forward `[HOST_PORT:]PORT` from this machine's loopback into the sandbox")
	f.Bool("plan", false, "plan mode: the workspace is read-only")
	f.StringVar(&s.tier, "tier", string(sandbox.Namespace), "the `TIER` of sandbox: namespace, container, microvm or wasm")
	f.StringVar(&s.image, "image", "", "the `IMAGE` that supplies the programs, such as python:3.13 (default host; base in a microVM)")
	s.tiers.addFlags(cmd)
	f.Var(durationFlag{&limits.Timeout}, "timeout", "the longest that a call may take")
	f.Var(sizeFlag{&limits.Memory}, "memory", "memory for all processes together")
	f.Float64Var(&limits.CPUs, "cpus", 0, "use at most `N` processors, such as 0.5 (default all)")
	f.IntVar(&limits.Pids, "pids", limits.Pids, "allow `N` processes and threads")
	f.Var(sizeFlag{&limits.Disk}, "disk", "space for changes, HOME and /tmp together")
	f.Var(sizeFlag{&s.output}, "max-output", "the most text in a result: its head and tail")
	f.BoolVar(&limits.Require, "require-limits", false, "refuse to run if this host cannot hold a limit")

	// These fail only for a flag that does not exist.
	_ = errors.Join(cmd.MarkFlagDirname("workspace"), cmd.MarkFlagDirname("mount"), cmd.MarkFlagDirname("out"))
	complete(cmd, "image", "host", "base")
	complete(cmd, "allow", netpolicy.Presets()...)
	return s
}

// conflicts holds the flags that cannot go together, and why.
var conflicts = [...]struct{ a, b, why string }{
	{"empty", "workspace", "an empty workspace has no host folder"},
	{"empty", "snapshot", "an empty workspace has no host folder"},
	{"empty", "write-through", "an empty workspace has no host folder"},
	{"empty", "apply", "an empty workspace has no host folder; --out saves files"},
	{"snapshot", "write-through", "one works on a copy and the other on the folder itself"},
	{"write-through", "diff", "nothing is kept to compare with"},
}

func (s *sessionFlags) given(name string) bool {
	f := s.cmd.Flags().Lookup(name)
	return f != nil && f.Changed && f.Value.String() != "false"
}

func (s *sessionFlags) options() (o supervisor.SessionOptions, err error) {
	for _, c := range conflicts {
		if s.given(c.a) && s.given(c.b) {
			return o, fmt.Errorf("--%s and --%s cannot go together: %s", c.a, c.b, c.why)
		}
	}
	if len(s.include) > 0 && !s.apply {
		return o, errors.New("--apply-include needs --apply")
	}
	if s.given("policy") && s.policyFile == "" {
		return o, errors.New("--policy names no file")
	}
	o = supervisor.SessionOptions{PolicyFile: s.policyFile, Adjust: s.adjust, Image: s.image, Cache: s.cache, Artifacts: s.artifacts}
	if o.Narrow, err = s.scopes(); err != nil {
		return o, err
	}
	switch {
	case s.snapshot:
		o.Mode = vfs.Snapshot
	case s.writeThrough:
		o.Mode = vfs.Through
	}
	for _, mount := range s.mounts {
		o.Mounts = append(o.Mounts, parseMount(mount))
	}
	for _, pair := range s.env {
		if strings.Contains(pair, "=") {
			o.Env = append(o.Env, pair)
		} else if value, ok := os.LookupEnv(pair); ok {
			o.Env = append(o.Env, pair+"="+value)
		} else {
			return o, fmt.Errorf("--env %s: there is no such variable to pass on; write KEY=VALUE to set one", pair)
		}
	}
	o.Workspace, err = s.chooseWorkspace()
	return o, err
}

func (s *sessionFlags) chooseWorkspace() (string, error) {
	switch {
	case s.empty:
		return "", nil
	case s.given("workspace") && s.workspace == "":
		return "", errors.New("--workspace names no folder; use --empty for none")
	case s.given("workspace"):
		return s.workspace, nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("find the current folder: %w", err)
	}
	if holdsHome(dir) {
		return "", fmt.Errorf("the current folder, %s, would show the sandbox all of your home folder. "+
			"Change to a project's folder, or use --empty; if you mean it, say --workspace %[1]s", dir)
	}
	return dir, nil
}

// holdsHome reports whether dir is the root, the home folder or above it.
func holdsHome(dir string) bool {
	here, err := os.Stat(dir)
	if err != nil {
		return false
	}
	home := os.Getenv("HOME")
	if home == "" {
		if account, err := user.Current(); err == nil {
			home = account.HomeDir
		}
	}
	home, _ = filepath.EvalSymlinks(home) // Without one, only the root is left to check.
	for home = filepath.Join("/", home); ; home = filepath.Dir(home) {
		if above, err := os.Stat(home); err == nil && os.SameFile(here, above) {
			return true
		}
		if home == "/" {
			return false
		}
	}
}

// parseMount splits HOST[:GUEST]. A host folder may have colons in its name.
func parseMount(text string) vfs.Folder {
	if _, err := os.Lstat(text); err != nil {
		for i := len(text) - 1; i > 0; i-- {
			if _, err := os.Lstat(text[:i]); text[i] == ':' && err == nil {
				return vfs.Folder{Host: text[:i], Guest: text[i+1:]}
			}
		}
	}
	return vfs.Folder{Host: text}
}

type sizeFlag struct{ size *int64 }

func (sizeFlag) Type() string { return "SIZE" }
func (f sizeFlag) String() string {
	if *f.size < 1<<20 {
		return fmt.Sprint(*f.size)
	}
	return policy.FormatSize(*f.size)
}

func (f sizeFlag) Set(text string) (err error) {
	*f.size, err = policy.ParseSize(text)
	return err
}

type durationFlag struct{ duration *time.Duration }

func (durationFlag) Type() string     { return "DURATION" }
func (f durationFlag) String() string { return f.duration.String() }
func (f durationFlag) Set(text string) (err error) {
	*f.duration, err = policy.ParseDuration(text)
	return err
}
