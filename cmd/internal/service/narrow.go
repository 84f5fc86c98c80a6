package service

import (
	"cmp"
	"slices"

	"github.com/cordon-run/cordon/cmd/internal/launch"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// checkAsked refuses what a client has no right to, and what it would ask for in vain.
func checkAsked(r store.Recipe) error {
	asked := *r.Asked
	if asked.PolicyFile != "" || len(asked.ScopeFiles) > 0 {
		return Refuse(api.Forbidden, `a server reads no policy file for a client; send the policy's text as "policy"`)
	}
	if asked.Machine != (spec.Machine{}) && asked.Machine != r.Base.Machine {
		return Refuse(api.Forbidden, "the runtime, the VMM, emulation and cold boots are set by the flags of cordon serve")
	}
	narrow, err := narrowing(asked)
	if err != nil {
		return classify(api.Invalid, err)
	}
	for _, p := range narrow {
		if key := hostKey(p); key != "" {
			return Refuse(api.Forbidden, "a client's policy can only narrow the server's, and so cannot have %s", key)
		}
	}
	server, err := governing(baseOf(r))
	if err != nil {
		return err
	}
	for _, p := range narrow {
		if err := checkPossible(p, server); err != nil {
			return err
		}
	}
	return cmp.Or(checkImage(r, server), checkSettings(narrow[len(narrow)-1], server), checkTier(asked, server))
}

// hostKey names a part of a policy that acts on the host.
func hostKey(p policy.Policy) string {
	switch {
	case len(p.Hooks) > 0:
		return "hooks"
	case len(p.Secrets) > 0:
		return "secrets"
	case len(p.Wasm.Interpreters)+len(p.Wasm.Tools) > 0:
		return "wasm"
	case p.Delivery.TokenEnv != "" || p.Delivery.Endpoint != "" && p.Delivery.Endpoint != policy.NoUploads:
		return `delivery.endpoint or delivery.token_env; name a trusted one as the session's "upload_endpoint"`
	case len(p.Templates) > 0:
		return "templates"
	case p.Audit != policy.Audit{}:
		return "audit"
	case p.Egress != nil && len(p.Egress.Hosts)+len(p.Egress.Roots) > 0:
		return "egress.hosts or egress.roots"
	case p.Image != "" || slices.ContainsFunc(p.Rules, func(r policy.Rule) bool { return r.Image != "" }):
		return `an image; name one as the session's "image"`
	}
	return ""
}

// Governing returns the policy that a session of this description would now have.
func Governing(base spec.Session) (*policy.Classifier, error) {
	o, err := launch.Options(base)
	if err != nil {
		return nil, err
	}
	return launch.Rules(o)
}

// governing is Governing for a client's request.
func governing(base spec.Session) (*policy.Classifier, error) {
	server, err := Governing(base)
	if err != nil {
		return nil, Refuse(api.Conflict, "the server's policy does not load, so it makes no session: %v", err)
	}
	return server, nil
}

// checkPossible refuses limits that no call could run within.
func checkPossible(p policy.Policy, server *policy.Classifier) error {
	layer, err := policy.NewClassifier(p)
	if err == nil {
		err = layer.Within(server).Effective().Validate()
	}
	if err != nil {
		return classify(api.Invalid, err)
	}
	return nil
}

// checkImage keeps an agent from having the host contact a registry of its choice.
func checkImage(r store.Recipe, server *policy.Classifier) error {
	image, settings := r.Asked.Image, server.Effective()
	switch {
	case image == "" || image == settings.Image:
	case r.Confined && len(settings.Images) == 0:
		return Refuse(api.Forbidden, `an agent may name an image only if the server's policy lists some under "images"`)
	case !server.AllowsImage(image):
		return Refuse(api.Forbidden, "the server's policy does not allow the image %.200q; it has %q", image, settings.Images)
	}
	return nil
}

func checkTier(asked spec.Session, server *policy.Classifier) error {
	tier, least := sandbox.Tier(asked.Tier), server.Effective().Tier
	if tier == sandbox.Wasm && sandbox.Namespace.Before(least) || tier.Before(least) {
		return Refuse(api.Forbidden, "the server's policy demands the %s tier, or a stronger one", least)
	}
	return nil
}

func checkSettings(asked policy.Policy, server *policy.Classifier) error {
	want, most := asked.Limits, server.Effective().Limits
	for _, limit := range []struct {
		name       string
		want, most float64
	}{
		{"timeout_ms", float64(want.Timeout.Milliseconds()), float64(most.Timeout.Milliseconds())},
		{"memory_bytes", float64(want.Memory), float64(most.Memory)},
		{"cpus", want.CPUs, most.CPUs},
		{"pids", float64(want.Pids), float64(most.Pids)},
		{"disk_bytes", float64(want.Disk), float64(most.Disk)},
		{"output_bytes", float64(want.Output), float64(most.Output)},
	} {
		if limit.most > 0 && limit.want > limit.most {
			return Refuse(api.Forbidden, "the server's policy holds %s to %.15g, and a client can only lower it", limit.name, limit.most)
		}
	}
	if asked.Egress == nil {
		return nil
	}
	for _, entry := range asked.Egress.Allow {
		for _, layer := range server.Layers() {
			if layer.Egress != nil && !layer.Egress.Covers(entry) {
				return Refuse(api.Forbidden, "the server's policy does not allow %s, and a client can only narrow it", entry)
			}
		}
	}
	return nil
}
