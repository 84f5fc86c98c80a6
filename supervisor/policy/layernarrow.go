package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/cordon-run/cordon/sandbox"
)

// narrow returns the settings of inner, held within those of outer.
func narrow(outer, inner Policy) Policy {
	p := Policy{
		Default: stricter(outer.Default, inner.Default),
		Mode:    cmp.Or(outer.Mode, inner.Mode),
		Tier:    stronger(outer.Tier, inner.Tier),
		Image:   cmp.Or(inner.Image, outer.Image),
		Images:  outer.Images,
		Limits:  outer.Limits.tightest(inner.Limits),
		Hooks:   slices.Concat(outer.Hooks, inner.Hooks),
		Wasm:    outer.Wasm.over(inner.Wasm),
		Brakes:  outer.Brakes.tightest(inner.Brakes),
		File:    cmp.Or(inner.File, outer.File),

		Delivery: inner.Delivery.within(outer.Delivery),
		Brief:    inner.Brief.within(outer.Brief),
	}
	if inner.Mode == Plan {
		p.Mode = Plan
	}
	if len(inner.Images) > 0 {
		p.Images = commonImages(outer.Images, inner.Images)
	}
	return p
}

// strictness orders actions. The zero Action imposes nothing.
func (a Action) strictness() int {
	switch a {
	case "":
		return 0
	case Allow:
		return 1
	case Ask:
		return 2
	}
	return 3
}

func stricter(a, b Action) Action {
	return [...]Action{"", Allow, Ask, Deny}[max(a.strictness(), b.strictness())]
}

// stronger puts wasm where it gives way to a wall of another kind, and never
// lowers a Linux tier. It prefers an unknown tier, so that that is refused when
// the call is placed and not replaced in silence.
func stronger(a, b sandbox.Tier) sandbox.Tier {
	rank := func(t sandbox.Tier) uint {
		return uint(slices.Index([]sandbox.Tier{"", sandbox.Namespace, sandbox.Wasm, sandbox.Container, sandbox.MicroVM}, t))
	}
	if rank(b) > rank(a) {
		return b
	}
	return a
}

// least takes zero for no limit.
func least[T int | int64 | float64 | time.Duration](a, b T) T {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

func (l Limits) tightest(o Limits) Limits {
	return Limits{
		Timeout: least(l.Timeout, o.Timeout), Memory: least(l.Memory, o.Memory), CPUs: least(l.CPUs, o.CPUs),
		Pids: least(l.Pids, o.Pids), Disk: least(l.Disk, o.Disk), Output: least(l.Output, o.Output), Require: l.Require || o.Require,
	}
}

// over fills the zero limits of l from base.
func (l Limits) over(base Limits) Limits {
	return Limits{
		Timeout: cmp.Or(l.Timeout, base.Timeout), Memory: cmp.Or(l.Memory, base.Memory), CPUs: cmp.Or(l.CPUs, base.CPUs),
		Pids: cmp.Or(l.Pids, base.Pids), Disk: cmp.Or(l.Disk, base.Disk), Output: cmp.Or(l.Output, base.Output), Require: l.Require || base.Require,
	}
}

func (b Brakes) tightest(o Brakes) Brakes {
	t := Brakes{CallsPerHour: least(b.CallsPerHour, o.CallsPerHour), Denials: least(b.Denials, o.Denials), Repeats: least(b.Repeats, o.Repeats)}
	// A zero pause beside a brake lasts until the brakes are released, which is the longest.
	endless := func(b Brakes) bool { return b.Pause == 0 && (b.Denials != 0 || b.Repeats != 0) }
	if !endless(b) && !endless(o) {
		t.Pause = max(b.Pause, o.Pause)
	}
	return t
}
