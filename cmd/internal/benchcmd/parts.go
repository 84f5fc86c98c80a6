package benchcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The parts that share races, with those that are named after the container and wasm tiers.
const (
	partCold   = "cold"
	partPooled = "pooled"
	partLive   = "live"
	partAged   = "aged"
)

// A part is what --only names.
type part struct {
	name, about string
	// run is nil for those that latency measures together.
	run func(*bench) error
	// extra parts run only when they are asked for.
	extra bool
}

var parts = []part{
	{name: partCold, about: "cordon run, as a whole process, beside every peer"},
	{name: partPooled, about: "a new session and its first result, from a server's pool"},
	{name: partLive, about: "a call in an open session"},
	{name: partAged, about: "the same after 50,000 files and 100,000 calls"},
	{name: "container", about: "cold, pooled and live in that tier"},
	{name: "wasm", about: "the same in that tier"},
	{name: "microvm", about: "the same in that tier, and restored", run: (*bench).microVMs},
	{name: "phases", about: "where the time goes, in namespace and the tiers that are named", run: (*bench).phases},
	{name: "sustained", about: "sandboxes a second, at rising concurrency", run: (*bench).sustained},
	{name: "memory", about: "what each idle sandbox takes, in namespace and the tiers that are named", run: (*bench).memory},
	{name: "work", about: "a compile, and many small files, inside and native", run: (*bench).work},
	{name: "workspace", about: "a start on 100,000 files", run: (*bench).workspaceSize, extra: true},
	{name: "output", about: "memory while a command prints 1 GiB", run: (*bench).longOutput, extra: true},
	{name: "classify", about: "deciding a call by 1,000 rules", run: (*bench).classify, extra: true},
	{name: "egress", about: "downloads and connections through the gateway", run: (*bench).egress, extra: true},
	{name: "crowd", about: "a server with 500 idle sessions and 64 busy agents", run: (*bench).crowd, extra: true},
	{name: "e2b", about: "a sandbox and a command from E2B's SDK, beside a server that does nothing", run: (*bench).e2b, extra: true},
	{name: "fleet", about: "calls through a front, NATS and a worker, beside one server", run: (*bench).fleet, extra: true},
	{name: "modules", about: "WASM calls beside bubblewrap and bare wazero", run: (*bench).modules, extra: true},
}

type options struct {
	only, peers      []string
	rounds           int
	scratch, vmImage string
	sizes            sizes
}

// sizes are the files and calls that age a session, and the files that git adds.
type sizes struct{ files, calls, added int }

// check also spells out the parts.
func (o *options) check() error {
	if o.rounds < 1 {
		return errors.New("--rounds must be at least 1")
	}
	var known, usual []string
	for _, p := range parts {
		if known = append(known, p.name); !p.extra {
			usual = append(usual, p.name)
		}
	}
	for _, name := range o.only {
		if name != "all" && !slices.Contains(known, name) {
			return fmt.Errorf("--only %q: choose from %s, or all", name, strings.Join(known, ", "))
		}
	}
	if slices.Contains(o.only, "all") {
		o.only = known
	} else if len(o.only) == 0 {
		o.only = usual
	}
	for _, name := range o.peers {
		if name != "none" && !slices.Contains(peerNames, name) {
			return fmt.Errorf("--peers %q: choose from %s, or none", name, strings.Join(peerNames, ", "))
		}
	}
	return nil
}

// wants reports whether any of the parts was chosen.
func (o *options) wants(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(o.only, name) })
}

// steps returns the chosen parts, with those of latency as one.
func (b *bench) steps() []part {
	chosen := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return !b.wants(p.name) })
	steps := slices.DeleteFunc(slices.Clone(chosen), func(p part) bool { return p.run == nil })
	if len(steps) < len(chosen) {
		steps = slices.Insert(steps, 0, part{name: "latency", run: (*bench).latency})
	}
	return steps
}
