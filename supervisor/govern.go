package supervisor

import (
	"fmt"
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
		Ceiling: s.sup.ceiling, Fixed: o.Policy, File: o.PolicyFile, Narrow: o.Narrow,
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
	if s.parent == nil {
		s.tell(describeNarrowing(s.layers.Last())...)
	}
	return nil
}

// refreshPolicy returns the policy for the next call, with any file that was saved.
func (s *Session) refreshPolicy() (*layers.State, error) {
	if s.parent != nil {
		if _, err := s.parent.refreshPolicy(); err != nil {
			return nil, err
		}
	}
	state, changes, err := s.layers.Refresh()
	for _, change := range changes {
		switch {
		case change.Err != nil:
			s.tell(fmt.Sprintf("The policy %s was changed but not taken up, and the last good one stays: %v", change.File, change.Err))
		case change.From == change.To:
			continue
		default:
			s.tell("The policy " + change.File + " was changed, and applies from this call on.")
			if state.Settings.Limits.Disk != s.disk {
				s.tell("The session keeps the disk limit of " + size(s.disk) + " that it began with.")
			}
			s.adopt(state)
			s.Resume()
		}
		s.recordChange(change)
	}
	return state, err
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

// pathRules are what the workspace enforces of a policy.
func (s *Session) pathRules(state *layers.State) vfs.Rules {
	paths := state.Paths(s.hostPath, os.Getenv("HOME"))
	return vfs.Rules{Hidden: paths.Hidden, ReadOnly: paths.ReadOnly, Only: paths.Only, Frozen: state.Settings.Mode == policy.Plan}
}

// obeyed lists the host's files that govern the session, which its work must not replace.
func (s *Session) obeyed(state *layers.State) []string {
	files := s.layers.Files()
	for _, layer := range state.Layers() {
		if layer.File != "" {
			files = append(files, layer.File)
		}
		files = append(files, hookFiles(layer)...)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// writesTo reports whether the sandbox writes straight to a host path, or to a link on the way there.
func (s *Session) writesTo(path string) bool {
	if s.options.Mode != vfs.Through || s.hostPath == "" {
		return false
	}
	for ; ; path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil && strings.HasPrefix(resolved+"/", strings.TrimSuffix(s.hostPath, "/")+"/") {
			return true
		}
		if path == "/" {
			return false
		}
	}
}
