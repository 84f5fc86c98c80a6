package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/sandbox"
)

// A Classifier decides calls by one policy or by several, each within the last.
// It never changes, and is safe for concurrent use.
type Classifier struct {
	// layers are outermost first.
	layers []*layer
	// settings are those of all layers, narrowed.
	settings Policy
	egress   func() (*netpolicy.Table, error)
}

// NewClassifier compiles a policy, whose fields may be zero. The error is a *RuleError.
func NewClassifier(p Policy) (*Classifier, error) {
	l, err := newLayer(p)
	if err != nil {
		return nil, err
	}
	return stack([]*layer{l}), nil
}

// Within returns a classifier that permits only what both c and outer do. A nil
// outer imposes nothing.
func (c *Classifier) Within(outer *Classifier) *Classifier {
	if outer == nil {
		return c
	}
	return stack(slices.Concat(outer.layers, c.layers))
}

func stack(layers []*layer) *Classifier {
	c := &Classifier{layers: layers}
	for _, l := range layers {
		c.settings = narrow(c.settings, l.Policy)
	}
	if i := slices.IndexFunc(c.settings.Images, func(image string) bool { return !isImageGlob(image) }); i >= 0 && c.settings.Image == "" {
		c.settings.Image = c.settings.Images[i]
	}
	c.egress = sync.OnceValues(c.compileEgress)
	return c
}

// Effective returns Default, Mode, Tier, Image, Images, Limits, Brakes, Wasm, Delivery and Brief after
// narrowing, with the Hooks of all layers and the innermost File. The rest is in Layers.
func (c *Classifier) Effective() Policy {
	p := c.settings.detached()
	p.Default, p.Tier = cmp.Or(p.Default, Deny), cmp.Or(p.Tier, sandbox.Namespace)
	return p
}

// Layers returns the policies as they were given, outermost first.
func (c *Classifier) Layers() []Policy {
	policies := make([]Policy, len(c.layers))
	for i, l := range c.layers {
		policies[i] = l.detached()
	}
	return policies
}

// Decide judges a call. It reads nothing but the call.
func (c *Classifier) Decide(call Call) Decision {
	s := &subject{Call: call}
	d := Decision{Tier: c.settings.Tier}
	verdicts := make([]verdict, len(c.layers))
	var decisive finding
	covered := c.settings.Default != ""
	for i, l := range c.layers {
		v := l.judge(s)
		verdicts[i] = v
		covered = covered || len(v.unmatched.spans) == 0
		d.Tier, d.Limits, d.Image = stronger(d.Tier, v.tier), d.Limits.tightest(v.limits), cmp.Or(d.Image, v.image)
		if v.outranks(decisive) || v.ties(decisive) && v.rule == nil {
			decisive = v.finding
		}
	}
	if !covered && decisive.action != Deny {
		decisive = verdicts[len(verdicts)-1].unmatched
		decisive.action = Deny
	}
	d.Tier, d.Image = cmp.Or(d.Tier, sandbox.Namespace), cmp.Or(d.Image, c.settings.Image)
	if runsModules(call.Kind()) || d.Tier == sandbox.Wasm && call.Tool == "RunCode" {
		d.Tier, d.Image = sandbox.Wasm, ""
	} else if d.Tier == sandbox.Wasm {
		d.Tier = sandbox.Namespace
	}
	if decisive.action != Deny {
		if refusal, ok := c.refuse(call, d); ok {
			decisive = refusal
		}
	}
	decisive.explain(s, &d)
	for _, file := range call.fileCalls() {
		if f := c.Decide(file); f.Action.strictness() > d.Action.strictness() {
			d.Action, d.Rule, d.Reason, d.File, d.Line = f.Action, f.Rule, f.Reason, f.File, f.Line
		}
	}
	if d.Action != Deny {
		d.Grants = c.grants(verdicts)
	}
	return d
}

// refuse applies the settings that deny a call whatever the rules say.
func (c *Classifier) refuse(call Call, d Decision) (finding, bool) {
	for _, l := range c.layers {
		if l.Mode == Plan && call.changesThings() {
			return l.refusal("mode", "The session is in plan mode, in which no file changes. Describe the change instead of making it."), true
		}
		if d.Tier != sandbox.Wasm && !l.allowsImage(d.Image) {
			return l.refusal("images", c.imageRefusal(d.Image)), true
		}
	}
	return finding{}, false
}

// Paths are doublestar globs for a workspace to enforce. A relative one starts
// at the workspace's top, and an absolute one is a host path. A match covers
// all that is below it.
type Paths struct {
	Hidden, ReadOnly []string
	// Only has a list for each layer that sets one. A path must match in every list.
	Only [][]string
}

// Paths returns what the deny rules and Only of all layers ask of the workspace.
func (c *Classifier) Paths(workspaceHostPath, home string) Paths {
	var paths Paths
	add := func(globs []string, p pathPattern) []string {
		if p.anchor == atHome && home == "" {
			return globs
		}
		glob := p.forHost(home)
		if rest, ok := below(glob, escapeGlob(workspaceHostPath)); ok && workspaceHostPath != "" {
			glob = cmp.Or(rest, "**")
		}
		if slices.Contains(globs, glob) {
			return globs
		}
		return append(globs, glob)
	}
	for _, l := range c.layers {
		for _, r := range l.paths {
			if r.Action == Deny && r.tool == "Read" {
				paths.Hidden = add(paths.Hidden, r.path)
			} else if r.Action == Deny {
				paths.ReadOnly = add(paths.ReadOnly, r.path)
			}
		}
		if len(l.only) > 0 {
			only := []string{}
			for _, p := range l.only {
				only = add(only, p)
			}
			paths.Only = append(paths.Only, only)
		}
	}
	return paths
}

// Hash is a digest of what the layers mean. The order and spelling of rules,
// and where they are written, do not change it.
func (c *Classifier) Hash() string {
	sum := sha256.New()
	for _, l := range c.layers {
		data, err := json.Marshal(l.meaning())
		if err != nil { // A limit that is not a number.
			data = fmt.Appendf(nil, "%v", l.meaning())
		}
		sum.Write(data)
	}
	return hex.EncodeToString(sum.Sum(nil))
}
