// Package launch turns a session's description into the options that open it.
// Flags, the API and a server that restarts all come this way.
package launch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

var modes = map[spec.Mode]vfs.Mode{"": vfs.Live, spec.Live: vfs.Live, spec.Snapshot: vfs.Snapshot, spec.WriteThrough: vfs.Through}

// Options trusts s as flags are trusted: it may name any folder and widen the
// policy up to the ceiling. s.Machine is for the Supervisor's back ends.
func Options(s spec.Session) (o supervisor.SessionOptions, err error) {
	mode, known := modes[s.Mode]
	if !known {
		return o, fmt.Errorf("there is no mode %q; write live, snapshot or write-through", s.Mode)
	}
	if s.Workspace == "" && mode != vfs.Live {
		return o, fmt.Errorf("the mode %s needs a workspace; name a host folder", s.Mode)
	}
	o = supervisor.SessionOptions{Workspace: s.Workspace, Mode: mode, PolicyFile: s.PolicyFile, Image: s.Image, Cache: s.Cache, Artifacts: s.Artifacts}
	o.UploadEndpoint, o.UploadSource = s.UploadEndpoint, s.UploadSource
	if s.Brief != nil {
		o.Brief = &supervisor.BriefChoice{On: *s.Brief, Source: cmp.Or(s.BriefSource, "api")}
	}
	for _, m := range s.Mounts {
		o.Mounts = append(o.Mounts, vfs.Folder{Host: m.Host, Guest: m.Guest})
	}
	for _, key := range slices.Sorted(maps.Keys(s.Env)) {
		if strings.Contains(key, "=") {
			return o, fmt.Errorf("the variable's name %q has an = in it", key)
		}
		o.Env = append(o.Env, key+"="+s.Env[key])
	}
	s.Allow = slices.Clone(s.Allow)
	for i, entry := range s.Allow {
		if s.Allow[i], err = netpolicy.CanonicalEntry(entry); err != nil {
			return o, err
		}
	}
	o.Adjust = func(p *policy.Policy) { adjust(p, s) }
	o.Narrow, err = scopes(s)
	return o, err
}

// adjust lays what s sets over a policy.
func adjust(p *policy.Policy, s spec.Session) {
	p.Tier = cmp.Or(sandbox.Tier(s.Tier), p.Tier)
	if s.Plan {
		p.Mode = policy.Plan
	}
	if len(s.Allow) > 0 {
		wider := *cmp.Or(p.Egress, new(netpolicy.Policy))
		wider.Allow = slices.Concat(wider.Allow, s.Allow)
		p.Egress = &wider
	}
	to, from := &p.Limits, s.Limits
	if from.TimeoutMS != nil {
		const longest = int64(1<<63-1) / int64(time.Millisecond)
		to.Timeout = time.Duration(max(min(*from.TimeoutMS, longest), -longest)) * time.Millisecond
	}
	to.Memory = *cmp.Or(from.MemoryBytes, &to.Memory)
	to.CPUs = *cmp.Or(from.CPUs, &to.CPUs)
	to.Pids = *cmp.Or(from.Pids, &to.Pids)
	to.Disk = *cmp.Or(from.DiskBytes, &to.Disk)
	to.Output = *cmp.Or(from.OutputBytes, &to.Output)
	to.Require = to.Require || from.Require
}

func scopes(s spec.Session) (narrow []policy.Policy, err error) {
	for _, file := range s.ScopeFiles {
		p, err := policy.LoadCeiling(file)
		if err != nil {
			return nil, fmt.Errorf("--scope: %w", err)
		}
		narrow = append(narrow, p)
	}
	if s.Policy != "" {
		p, err := Scope(s.Policy)
		if err != nil {
			return nil, err
		}
		narrow = append(narrow, p)
	}
	return narrow, nil
}

// Scope reads the text of a policy that a session is to stay within.
func Scope(text string) (policy.Policy, error) {
	p, err := policy.ParseCeiling("the session's policy", []byte(text))
	p.File = "" // No file holds it.
	return p, err
}
