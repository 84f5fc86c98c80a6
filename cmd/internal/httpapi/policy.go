package httpapi

import (
	"context"
	"net/http"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const (
	forOverseers = "For viewers and admins."
	// policyType is that of the file as it was saved, with its comments.
	policyType = "text/plain"
	// maxDraft leaves room for the largest policy in JSON.
	maxDraft = 4 << 20
)

// Replacing is the input of a route that replaces the policy.
type Replacing struct {
	Version string `header:"If-Match" required:"true" doc:"The ETag of the text that this replaces, or * for any."`
}

// InHistory is the input of a route below a version of the policy.
type InHistory struct {
	Seq int64 `path:"version" minimum:"1" maximum:"9007199254740991" doc:"Its seq."`
}

func policyRoutes(r router) {
	svc := r.svc
	writes(r, op("getPolicy", "GET /policy", "Get the server's policy file").about(forOverseers).
		givesRaw("Its text, which is empty if there is none. The ETag is its version.", policyType),
		func(w http.ResponseWriter, _ *http.Request, c service.Caller, _ *struct{}) error {
			return sendPolicy(w)(svc.Policy(c))
		})
	writes(r, op("setPolicy", "PUT /policy", "Replace the server's policy file").saves().takes(policyType, rawSchema(policyType)),
		func(w http.ResponseWriter, req *http.Request, c service.Caller, in *Replacing) error {
			text, err := readBody(req, maxJSON)
			if err != nil {
				return err
			}
			return sendVersion(w)(svc.SetPolicy(c, text, in.Version))
		})
	lists(r, op("listPolicyHistory", "GET /policy/history", "List the last 200 versions of the policy, newest first").about(forOverseers),
		func(_ context.Context, c service.Caller, _ *struct{}) ([]api.PolicyVersion, error) {
			return svc.PolicyHistory(c)
		})
	writes(r, op("getPolicyAt", "GET /policy/history/{version}", "Get an earlier version of the policy").about(forOverseers).givesRaw("Its text.", policyType),
		func(w http.ResponseWriter, _ *http.Request, c service.Caller, in *InHistory) error {
			return sendPolicy(w)(svc.PolicyAt(c, in.Seq))
		})
	type reverting struct {
		InHistory
		Replacing
	}
	writes(r, op("revertPolicy", "POST /policy/history/{version}/revert", "Replace the policy with an earlier version").saves(),
		func(w http.ResponseWriter, _ *http.Request, c service.Caller, in *reverting) error {
			return sendVersion(w)(svc.RevertPolicy(c, in.Seq, in.Version))
		})
	lists(r, op("listBlockedHosts", "GET /policy/blocked", "List the last 100 hosts that were refused in a week, and still are").at(atLead).about(forOverseers),
		func(ctx context.Context, c service.Caller, _ *struct{}) ([]api.BlockedHost, error) {
			return svc.BlockedHosts(ctx, c)
		})
	returns(r, op("allowHost", "POST /policy/hosts", "Add the entry that allows a host to the policy").
		about(forAdmins+" It is 409 where a deny entry, the ceiling or a test stands in the way."),
		func(_ context.Context, c service.Caller, in *struct{ Body api.HostPort }) (api.AllowedHost, error) {
			return svc.AllowHost(c, in.Body)
		})
	draftRoutes(r)
}

func draftRoutes(r router) {
	svc := r.svc
	returns(r, op("checkPolicy", "POST /policy/check", "Check a draft, and run its tests").tries(),
		func(ctx context.Context, c service.Caller, in *struct{ Body api.PolicyDraft }) (api.PolicyCheck, error) {
			return svc.CheckPolicy(ctx, c, in.Body.Text)
		})
	returns(r, op("explainPolicy", "POST /policy/explain", "Say what a draft decides for a call or a host").tries(),
		func(ctx context.Context, c service.Caller, in *struct{ Body api.PolicyQuestion }) (policy.Decision, error) {
			return svc.ExplainPolicy(ctx, c, in.Body)
		})
	returns(r, op("replayPolicy", "POST /policy/replay", "List the recorded calls and connections that a draft decides differently").at(atLead).tries(),
		func(ctx context.Context, c service.Caller, in *struct{ Body api.ReplayRequest }) (api.PolicyReplay, error) {
			return svc.ReplayPolicy(ctx, c, in.Body)
		})
}

func (o operation) tries() operation {
	return o.upTo(maxDraft, tooLarge(maxDraft)).about(forOverseers + " Nothing is saved and nothing runs, hooks included.")
}

func (o operation) saves() operation {
	return o.about(forAdmins+" A policy that does not load, or fails its tests, is not saved. Open sessions follow the new one from their next call.").
		gives(http.StatusNoContent, "It is saved. The ETag is its version.", "", nil)
}

func sendPolicy(w http.ResponseWriter) func([]byte, string, error) error {
	return func(text []byte, version string, err error) error {
		if err == nil {
			w.Header().Set("Content-Type", policyType)
			w.Header().Set("ETag", version)
			_, _ = w.Write(text) // A client that has gone cannot be told.
		}
		return err
	}
}

func sendVersion(w http.ResponseWriter) func(string, error) error {
	return func(version string, err error) error {
		if err == nil {
			w.Header().Set("ETag", version)
			w.WriteHeader(http.StatusNoContent)
		}
		return err
	}
}
