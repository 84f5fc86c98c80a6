package supervisor

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/internal/layers"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// openPolicy reads the session's policy.
func (s *Session) openPolicy() (err error) {
	o := s.options
	where := layers.Options{
		Ceiling: s.sup.ceiling, Fixed: o.Policy, File: o.PolicyFile, Narrow: o.Narrow, Egress: o.Egress,
		Vet: s.vetHooks, Trusted: func(file string) bool { return !s.writesTo(file) },
		Adjust: func(p *policy.Policy) {
			if o.Image != "" {
				p.Image = o.Image
			}
			if o.Adjust != nil {
				o.Adjust(p)
			}
		},
	}
	if s.parent != nil {
		where.Parent = s.parent.layers
	}
	if s.layers, err = layers.Open(where); err != nil {
		return err
	}
	if s.planning {
		if _, err := s.layers.SetPlan(true); err != nil {
			return err
		}
	}
	if s.parent == nil {
		s.tell(describeNarrowing(s.layers.Last())...)
		s.tell(s.describeExposedHooks(s.layers.Last())...)
	}
	return nil
}

// describeNarrowing names the settings that the ceiling or a scope has overridden.
// Built-in ones were not asked for, and give way in silence.
func describeNarrowing(state *layers.State) []string {
	own, held, usual := state.Own, state.Settings, policy.Default()
	var cuts []string
	for _, setting := range []struct {
		name             string
		own, held, usual any
	}{
		{"tier", own.Tier, held.Tier, usual.Tier},
		{"timeout", own.Limits.Timeout, held.Limits.Timeout, usual.Limits.Timeout},
		{"memory", size(own.Limits.Memory), size(held.Limits.Memory), size(usual.Limits.Memory)},
		{"cpus", own.Limits.CPUs, held.Limits.CPUs, usual.Limits.CPUs},
		{"pids", own.Limits.Pids, held.Limits.Pids, usual.Limits.Pids},
		{"disk", size(own.Limits.Disk), size(held.Limits.Disk), size(usual.Limits.Disk)},
		{"output", own.Limits.Output, held.Limits.Output, usual.Limits.Output},
		{"image", own.Image, held.Image, usual.Image},
	} {
		if setting.own != setting.held && setting.own != setting.usual {
			cuts = append(cuts, fmt.Sprintf("%s is %v, not %v", setting.name, setting.held, setting.own))
		}
	}
	if len(cuts) == 0 {
		return nil
	}
	var files []string
	for _, layer := range state.Layers() {
		if layer.File != "" && layer.File != own.File {
			files = append(files, " ("+layer.File+")")
		}
	}
	return []string{"A stricter policy" + strings.Join(files, "") + " holds: " + strings.Join(cuts, "; ") + "."}
}

var globEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// pathRules are what the workspace enforces of a policy, which hides its secrets' files too.
func (s *Session) pathRules(state *layers.State) vfs.Rules {
	top := s.hostPath
	if s.options.Shares != nil {
		top = "" // A relative glob then starts in more places, so an absolute one must stay so.
	}
	paths := state.Paths(top, os.Getenv("HOME"))
	for _, layer := range state.Unscoped.Layers() {
		for _, secret := range layer.Secrets {
			if file := cmp.Or(resolve(secret.FromFile), secret.FromFile); secret.FromFile != "" {
				paths.Hidden = append(paths.Hidden, globEscapes.Replace(file))
			}
		}
	}
	return vfs.Rules{Hidden: paths.Hidden, ReadOnly: paths.ReadOnly, Only: paths.Only, Frozen: state.Settings.Mode == policy.Plan}
}

// checkOnly refuses folders that a client has picked, where that would move
// what the policy's only starts from.
func (s *Session) checkOnly(state *layers.State) error {
	o := s.options
	if o.Shares == nil || len(state.Unscoped.Paths("", os.Getenv("HOME")).Only) == 0 {
		return nil
	}
	if len(o.Mounts) > 0 || s.hostPath != "" && !slices.Contains(vfs.Shared(o.Shares), s.hostPath) {
		return fmt.Errorf("the policy shows only some paths of a shared folder, so the workspace must be that folder itself, "+
			"with no mounts; anything else is treated as if %w", ErrNotShared)
	}
	return nil
}

// obeyed lists the host's paths that govern the session, which its work must not change.
func (s *Session) obeyed(state *layers.State) []string {
	paths := s.layers.Files()
	for _, layer := range state.Layers() {
		if layer.File != "" {
			paths = append(paths, layer.File)
		}
		for _, path := range slices.Concat(hookPaths(layer), trustedFiles(layer)) {
			// The workspace's top cannot be kept out of the workspace's changes.
			if resolved := resolve(path); resolved != s.hostPath && s.inWorkspace(path) {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// trustedFiles lists what the host reads on a policy's word. Swapped for a link, each would lead elsewhere.
func trustedFiles(p policy.Policy) (paths []string) {
	if p.Egress != nil {
		paths = slices.Clone(p.Egress.Roots)
	}
	add := func(m policy.Module) { paths = slices.AppendSeq(append(paths, m.Path), maps.Values(m.Folders)) }
	for _, interpreter := range p.Wasm.Interpreters {
		add(interpreter.Module)
	}
	for _, tool := range p.Wasm.Tools {
		add(tool.Module)
	}
	return paths
}

// writesTo reports whether the sandbox writes straight to a host path.
func (s *Session) writesTo(path string) bool {
	return s.options.Mode == vfs.Through && s.inWorkspace(path)
}

// inWorkspace reports a host path, which need not exist, that is in the workspace or leads through it.
func (s *Session) inWorkspace(path string) bool {
	for ; s.hostPath != ""; path = filepath.Dir(path) {
		if resolved := resolve(path); resolved != "" && strings.HasPrefix(resolved+"/", strings.TrimSuffix(s.hostPath, "/")+"/") {
			return true
		}
		if path == filepath.Dir(path) {
			break
		}
	}
	return false
}
