package cli

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// conflicts holds the flags that cannot go together, and why.
var conflicts = [...]struct{ a, b, why string }{
	{"empty", "workspace", "an empty workspace has no host folder"},
	{"empty", "snapshot", "an empty workspace has no host folder"},
	{"empty", "write-through", "an empty workspace has no host folder"},
	{"empty", "apply", "an empty workspace has no host folder; --out saves files"},
	{"snapshot", "write-through", "one works on a copy and the other on the folder itself"},
	{"write-through", "diff", "nothing is kept to compare with"},
}

func (s *SessionFlags) given(name string) bool {
	f := s.cmd.Flags().Lookup(name)
	return f != nil && f.Changed && (f.Value.Type() != "bool" || f.Value.String() != "false")
}

// ifGiven is nil for a flag that was not given.
func ifGiven[T any](s *SessionFlags, name string, value T) *T {
	if s.given(name) {
		return &value
	}
	return nil
}

// Spec returns what the flags say, in a form that means the same in another
// process: paths are absolute, and variables have their values.
func (s *SessionFlags) Spec() (spec.Session, error) {
	d, err := s.SpecAnywhere()
	if err == nil && d.Workspace == "" && !s.empty {
		d.Workspace, err = currentProject()
	}
	return d, err
}

// SpecAnywhere is Spec for a session that will start in another folder: the
// workspace is empty unless a flag names it.
func (s *SessionFlags) SpecAnywhere() (d spec.Session, err error) {
	for _, c := range conflicts {
		if s.given(c.a) && s.given(c.b) {
			return d, fmt.Errorf("--%s and --%s cannot go together: %s", c.a, c.b, c.why)
		}
	}
	if err := s.checkCounts(); err != nil {
		return d, err
	}
	if s.given("policy") && s.policyFile == "" {
		return d, errors.New("--policy names no file")
	}
	d = spec.Session{
		Artifacts: s.artifacts, Cache: s.cache, Image: s.image, Plan: s.given("plan"), Allow: s.allow,
		PolicyFile: absolute(s.policyFile), Machine: spec.Machine(s.tiers),
		Limits: spec.Limits{
			TimeoutMS:   ifGiven(s, "timeout", milliseconds(s.limits.Timeout)),
			MemoryBytes: ifGiven(s, "memory", s.limits.Memory),
			CPUs:        ifGiven(s, "cpus", s.limits.CPUs),
			Pids:        ifGiven(s, "pids", s.limits.Pids),
			DiskBytes:   ifGiven(s, "disk", s.limits.Disk),
			OutputBytes: ifGiven(s, "max-output", int(s.output)),
			Require:     s.limits.Require,
		},
	}
	if s.given("tier") {
		if d.Tier = s.tier; d.Tier == "" {
			return d, errors.New("--tier names no tier")
		}
	}
	switch {
	case s.snapshot:
		d.Mode = spec.Snapshot
	case s.writeThrough:
		d.Mode = spec.WriteThrough
	}
	for _, mount := range s.mounts {
		d.Mounts = append(d.Mounts, parseMount(mount))
	}
	for _, file := range s.scopeFiles {
		d.ScopeFiles = append(d.ScopeFiles, absolute(file))
	}
	if d.Workspace = absolute(s.workspace); s.given("workspace") && d.Workspace == "" {
		return d, errors.New("--workspace names no folder; use --empty for none")
	}
	d.Env, err = parseEnv(s.env)
	return d, errors.Join(err, s.chooseBrief(&d), s.chooseEndpoint(&d))
}

// checkCounts holds flags to what the API takes for a spec.Session, so that they mean the same with a server.
func (s *SessionFlags) checkCounts() error {
	for _, f := range [...]struct {
		name   string
		values []string
		most   int
	}{{"mount", s.mounts, 64}, {"env", s.env, 1000}, {"artifact", s.artifacts, 100}, {"allow", s.allow, 1000}, {"scope", s.scopeFiles, 16}} {
		if len(f.values) > f.most {
			return fmt.Errorf("--%s has %d values, and may have %d", f.name, len(f.values), f.most)
		}
	}
	return nil
}

func (s *SessionFlags) chooseBrief(d *spec.Session) error {
	switch text := strings.ToLower(strings.TrimSpace(os.Getenv("CORDON_BRIEF"))); {
	case s.cmd.Flags().Changed("brief"):
		d.Brief, d.BriefSource = &s.brief, "flag"
	case slices.Contains([]string{"1", "true", "yes", "on"}, text):
		d.Brief, d.BriefSource = new(true), "environment"
	case slices.Contains([]string{"0", "false", "no", "off"}, text):
		d.Brief, d.BriefSource = new(false), "environment"
	case text != "":
		return fmt.Errorf("CORDON_BRIEF is %.40q; set it to 1 or 0", text)
	}
	return nil
}

func (s *SessionFlags) chooseEndpoint(d *spec.Session) (err error) {
	text, name, source := os.Getenv("CORDON_UPLOAD_ENDPOINT"), "CORDON_UPLOAD_ENDPOINT", "environment"
	if s.given("upload-endpoint") {
		text, name, source = s.endpoint, "--upload-endpoint", "flag"
	} else if text == "" {
		return nil
	}
	if d.UploadEndpoint, err = policy.CanonicalEndpoint(text); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	d.UploadSource = source
	return nil
}

// milliseconds rounds up, so that a short limit does not become none.
func milliseconds(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}

func parseEnv(pairs []string) (map[string]string, error) {
	env := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			if value, ok = os.LookupEnv(key); !ok {
				return nil, fmt.Errorf("--env %s: there is no such variable to pass on; write KEY=VALUE to set one", key)
			}
		}
		env[key] = value
	}
	return env, nil
}

// absolute leaves it to the session to say what is wrong with a path.
func absolute(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	dir, err := os.Getwd()
	switch {
	case err != nil:
		return path
	case strings.Contains(path, ".."): // After a link, it does not undo the step before.
		return dir + "/" + path
	}
	return filepath.Join(dir, path)
}

func currentProject() (string, error) {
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
func parseMount(text string) spec.Mount {
	if _, err := os.Lstat(text); err != nil {
		for i := min(len(text)-1, syscall.PathMax); i > 0; i-- {
			if text[i] != ':' {
				continue
			}
			if _, err := os.Lstat(text[:i]); err == nil {
				return spec.Mount{Host: absolute(text[:i]), Guest: text[i+1:]}
			}
		}
	}
	return spec.Mount{Host: absolute(text)}
}
