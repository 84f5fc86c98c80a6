package upload

import (
	"cmp"
	"slices"
	"time"

	"github.com/cordon-run/cordon/supervisor/internal/egress"
	"github.com/cordon-run/cordon/supervisor/internal/layers"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// These lanes upload nothing. Any other is named after what chose the endpoint.
const (
	noLane       = "none"
	disabledLane = "disabled"
)

// A Route is where a session's attachments go.
type Route struct {
	Lane string
	// Endpoint is empty in a lane that uploads nothing.
	Endpoint string
	// Refusal, if set, holds for every file.
	Refusal  *Failure
	Patience time.Duration

	token, noToken string
}

// Choose takes the endpoint that source has chosen, if any, and otherwise the policy's.
func Choose(state *layers.State, chosen, source string) Route {
	own := state.Unscoped.Effective().Delivery
	r := Route{Lane: source, Endpoint: chosen, Patience: patience}
	if chosen == "" {
		r.Lane, r.Endpoint = "setting", own.Endpoint
	}
	switch {
	case r.Endpoint == policy.NoUploads || state.Settings.Delivery.Endpoint == policy.NoUploads:
		return Route{Lane: disabledLane}
	case r.Endpoint == "":
		return Route{Lane: noLane}
	case !trusted(state, r.Endpoint):
		r.Refusal = Fail("not_first_party", "the policy does not list %s under delivery.trusted_endpoints", r.Endpoint)
	case state.Settings.Delivery.EssentialTrafficOnly:
		r.Refusal = Fail("essential_traffic", "the policy allows only essential traffic (delivery.essential_traffic_only)")
	case own.TokenEnv == "":
		r.noToken = "the policy sets no delivery.token_env"
	default:
		var err error
		if r.token, err = egress.Value(policy.Secret{FromEnv: own.TokenEnv}); err != nil {
			r.noToken = err.Error()
		}
	}
	return r
}

// trusted needs the operator's word, and the consent of every layer that names any endpoint.
func trusted(state *layers.State, endpoint string) bool {
	names := func(p policy.Policy) bool {
		return p.Delivery.Endpoint == endpoint || slices.Contains(p.Delivery.Trusted, endpoint)
	}
	excludes := func(p policy.Policy) bool {
		return !names(p) && cmp.Or(p.Delivery.Endpoint != "", len(p.Delivery.Trusted) > 0)
	}
	return slices.ContainsFunc(state.Unscoped.Layers(), names) && !slices.ContainsFunc(state.Layers(), excludes)
}
