package httpapi

import (
	"context"
	"errors"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// InApproval is the input of a route below an approval.
type InApproval struct {
	Approval string `path:"approval"`
}

type approvalWith[T any] struct {
	InApproval
	Body *T
}

const forAdmins = "For admins."

func approvalRoutes(r router) {
	svc := r.svc
	type filter struct {
		Session string             `query:"session"`
		State   supervisor.Outcome `query:"state" enum:"pending,granted,denied,expired"`
	}
	lists(r, op("listApprovals", "GET /approvals", "List the newest 1,000 approvals, oldest first"),
		func(_ context.Context, c service.Caller, in *filter) ([]api.ApprovalRecord, error) {
			return svc.Approvals(c, in.Session, in.State)
		})
	returns(r, op("getApproval", "GET /approvals/{approval}", "Get an approval"),
		func(_ context.Context, c service.Caller, in *InApproval) (api.ApprovalRecord, error) {
			return svc.Approval(c, in.Approval)
		})
	type proposedRule struct {
		Rule string `json:"rule"`
	}
	returns(r, op("getApprovalRule", "GET /approvals/{approval}/rule", "Say what a grant by rule would add to the policy").
		about(forAdmins+" Where no rule could settle the question, the problem says why."),
		func(_ context.Context, c service.Caller, in *InApproval) (proposedRule, error) {
			rule, err := svc.RuleFor(c, in.Approval)
			if _, known := errors.AsType[*api.Problem](err); err != nil && !known {
				err = service.Refuse(api.Conflict, "%v", err)
			}
			return proposedRule{rule}, err
		})
	returns(r, op("allow", "POST /approvals/{approval}/allow", "Grant a pending approval").about(forAdmins),
		func(_ context.Context, c service.Caller, in *approvalWith[api.Grant]) (api.ApprovalRecord, error) {
			return svc.Allow(c, in.Approval, orZero(in.Body))
		})
	returns(r, op("deny", "POST /approvals/{approval}/deny", "Refuse a pending approval, or take back a grant").about(forAdmins),
		func(_ context.Context, c service.Caller, in *approvalWith[api.Denial]) (api.ApprovalRecord, error) {
			return svc.Deny(c, in.Approval, orZero(in.Body))
		})
}

func serverRoutes(r router) {
	svc := r.svc
	returns(r, op("getInfo", "GET /info", "Say who the token is, and which folders are shared"),
		func(_ context.Context, c service.Caller, _ *struct{}) (api.Info, error) { return svc.Info(c), nil })
	schemaOf[api.Event](r)
	writes(r, op("followEvents", "GET /events", "Follow what happens to sessions, calls, approvals and published artifacts").
		givesRaw("Events, each named after its type, with an Event as its data.", eventsType), r.follow)

	returns(r, op("createToken", "POST /tokens", "Issue a token").about(forAdmins).creates(),
		func(_ context.Context, c service.Caller, in *struct{ Body api.NewToken }) (api.Token, error) {
			return svc.NewToken(c, in.Body)
		})
	lists(r, op("listTokens", "GET /tokens", "List tokens").about(forAdmins),
		func(_ context.Context, c service.Caller, _ *struct{}) ([]api.Token, error) { return svc.Tokens(c) })
	type inToken struct {
		Name string `path:"name"`
	}
	does(r, op("removeToken", "DELETE /tokens/{name}", "Revoke a token").about(forAdmins),
		func(_ context.Context, c service.Caller, in *inToken) error { return svc.RemoveToken(c, in.Name) })
}
