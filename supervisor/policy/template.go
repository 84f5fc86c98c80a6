package policy

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/policy/internal/yamldoc"
)

// A Template is a name by which a client asks for a sandbox. What is zero stays
// the policy's. The Image and Limits take the place of its own, and the Tier can only raise it.
type Template struct {
	Tier   sandbox.Tier
	Image  string
	Limits Limits
}

func (r *fileReader) templates(p *Policy) fileValue {
	const example = "{image: python:3.13, limits: {memory: 4GiB}}"
	return func(n *yaml.Node, what string) {
		p.Templates = map[string]Template{}
		r.pairs(n, what, "python: "+example, func(key, value *yaml.Node) {
			if name := key.Value; name == "" || len(name) > 64 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" {
				r.fault(key, "%.80q cannot name a template; use up to 64 small letters, digits, dots, dashes and underscores", name)
			}
			var t Template
			r.fields(value, "a template", example,
				fileField{"tier", r.tier(&t.Tier)}, fileField{"image", r.str(&t.Image)}, fileField{"limits", r.limits(&t.Limits)})
			if t.Tier == sandbox.Wasm {
				r.fault(yamldoc.Get(value, "tier"), "a template needs Linux, and cannot be in the wasm tier; write namespace, container or microvm")
			}
			p.Templates[key.Value] = t
		})
	}
}
