package hookcmd

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// fileTools gives the tool that the policy takes each for, and the field that has its path.
var fileTools = map[string]struct{ as, field string }{
	"Read":         {"Read", "file_path"},
	"Write":        {"Write", "file_path"},
	"Edit":         {"Edit", "file_path"},
	"MultiEdit":    {"Edit", "file_path"},
	"NotebookEdit": {"Edit", "notebook_path"},
	"Glob":         {"Glob", "path"},
	"Grep":         {"Grep", "path"},
}

// file judges a tool that runs on the host. It never says allow, which would skip Claude Code's own questions.
func (p *project) file(ctx context.Context) (a *answer, err error) {
	tool := fileTools[p.Tool].as
	names, err := p.names()
	if err != nil {
		return nil, err
	}
	call := p.call(policy.Call{Tool: tool, Path: names[0]})
	err = withState(func(home string, log *audit.Log) (err error) {
		d := p.rules.Decide(call)
		private := p.private(home)
		for _, name := range names {
			d = stricter(d, p.judge(tool, name, private))
		}
		if tool == "Grep" && d.Action != policy.Deny {
			d = stricter(d, p.judgeSearch(names[len(names)-1], private))
		}
		if tool == p.Tool {
			if d, err = p.consultHooks(ctx, d, tool, p.Input); err != nil {
				return err
			}
		}
		if d.Action != policy.Allow {
			a = p.conclude(&d)
		}
		return p.record(log, call, d)
	})
	return a, err
}

// names returns the call's path as it is written, and then where its links lead.
func (p *project) names() ([]string, error) {
	field := fileTools[p.Tool].field
	path, err := p.text(field)
	if err != nil {
		return nil, err
	}
	if path == "" && field != "path" {
		return nil, fmt.Errorf("tool_input has no %s", field)
	}
	if p.Tool == "Glob" {
		pattern, err := p.text("pattern")
		if err != nil {
			return nil, err
		}
		if base, _ := doublestar.SplitPattern(pattern); filepath.IsAbs(base) {
			path = base
		} else {
			path = filepath.Join(path, base)
		}
	}
	if len(path) > syscall.PathMax {
		return nil, fmt.Errorf("the path has %d bytes, and may have %d", len(path), syscall.PathMax)
	}
	var names []string
	for _, path := range []string{path, strings.TrimSpace(path)} { // Claude Code may trim it.
		if path == "~" || strings.HasPrefix(path, "~/") {
			path = os.Getenv("HOME") + path[1:]
		} else if !filepath.IsAbs(path) {
			path = p.dir + "/" + path
		}
		// A tool may take .. out before the kernel sees it, or not.
		clean := filepath.Clean(path)
		names = append(names, p.unaliased(clean), follow(path), follow(clean))
	}
	return slices.Compact(names), nil
}

// unaliased resolves only the links that lead to the workspace, so that rules for it apply to the rest.
func (p *project) unaliased(path string) string {
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		if follow(dir) == p.root {
			return p.root + path[len(dir):]
		}
	}
	return path
}

func (p *project) judge(tool, path string, private []string) policy.Decision {
	refuse := func(why string) policy.Decision {
		return policy.Decision{Action: policy.Deny, Rule: "cordon hook", Reason: fmt.Sprintf("%q %s. If the work needs that, ask the user.", path, why)}
	}
	holds := func(dir string) bool { return inside(path, dir) }
	if slices.ContainsFunc(private, holds) {
		return refuse("holds Cordon's state or a secret, which no tool may see")
	}
	if (tool == "Edit" || tool == "Write") && (isSettings(path) || slices.ContainsFunc(p.governing(), holds)) {
		return refuse("governs what tools may do, so no tool may change it")
	}
	call := p.call(policy.Call{Tool: tool, Path: path})
	if !inside(path, p.root) && inside(path, p.top) {
		call.Roots = []string{p.top} // From a work tree, the project keeps its rules.
	}
	return p.rules.Decide(call)
}

// judgeSearch refuses a search of a folder that holds a hidden file, since the host's Grep would read it.
func (p *project) judgeSearch(dir string, private []string) policy.Decision {
	d := policy.Decision{Action: policy.Allow}
	refuse := func(rule, path string) {
		d = policy.Decision{Action: policy.Deny, Rule: rule, Reason: fmt.Sprintf(
			"Grep would read %q, which is hidden. Search with rg or grep in Bash, where it is left out, or search a narrower path.", path)}
	}
	if i := slices.IndexFunc(private, func(path string) bool { return inside(path, dir) }); i >= 0 {
		refuse("cordon hook", private[i])
		return d
	}
	if paths := p.rules.Paths(p.root, os.Getenv("HOME")); len(paths.Hidden)+len(paths.Only) == 0 {
		return d
	}
	// What cannot be listed here cannot be searched either.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil
		}
		if read := p.judge("Read", path, nil); read.Action == policy.Deny && read.Rule != "default" && read.Rule != "Read" {
			refuse(read.Rule, path)
			return fs.SkipAll
		}
		return nil
	})
	return d
}

// private lists what a sandbox is never shown.
func (p *project) private(home string) []string {
	paths := []string{home}
	for _, layer := range p.rules.Layers() {
		for _, secret := range layer.Secrets {
			paths = append(paths, secret.FromFile)
		}
	}
	return withTargets(paths)
}

// governing lists the policy's files, Cordon's programs and Claude Code's settings.
func (p *project) governing() []string {
	paths := append(p.settingsFiles(), managedDir, claudeDir()+"/shell-snapshots", p.top+"/.mcp.json", filepath.Dir(policy.CeilingFile))
	if own := policy.UserFile(); own != "" {
		paths = append(paths, filepath.Dir(own), own)
	}
	if cordon, err := cli.Path(); err == nil {
		for _, suffix := range []string{"", "-full", "-container", "-guest", "-wasm", "-js.wasm"} {
			paths = append(paths, filepath.Join(filepath.Dir(cordon), "cordon"+suffix))
		}
	}
	for _, layer := range p.rules.Layers() {
		if paths = append(paths, layer.File); len(layer.Hooks) > 0 {
			paths = append(paths, filepath.Dir(layer.File))
		}
	}
	return withTargets(paths)
}

func withTargets(paths []string) (all []string) {
	for _, path := range paths {
		if abs, err := filepath.Abs(path); err == nil && path != "" {
			all = append(all, abs, follow(abs))
		}
	}
	return all
}

// isSettings knows Claude Code's settings by name, in any project.
func isSettings(path string) bool {
	dir, name := filepath.Split(strings.ToLower(path))
	return name == ".mcp.json" || name == ".claude.json" ||
		filepath.Base(dir) == ".claude" && strings.HasPrefix(name, "settings") && strings.HasSuffix(name, ".json")
}
