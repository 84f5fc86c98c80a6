package supervisor

import (
	"context"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/internal/egress"
)

// A HostRequest is a connection that the policy wants a person to approve.
type HostRequest struct {
	// CallID is empty if it is not known which call's process connects.
	CallID string
	Host   string
	Port   int
}

func (s *Session) openNetwork() error {
	o := egress.Options{Record: s.record, Tell: s.tell, Refresh: s.refreshEgress}
	if s.options.Portable && !s.options.Away {
		o.Tell = func(...string) {} // What this machine lacks, the one that runs it may have.
	}
	if approve := s.options.ApproveHost; approve != nil {
		o.Approve = func(ctx context.Context, callID, host string, port int) audit.Approval {
			return approve(ctx, HostRequest{callID, host, port}).step()
		}
	}
	s.network = egress.New(o)
	s.spec.Connect = s.network.Connect
	return s.network.Adopt(s.layers.Last)
}

// SetEgress takes the place of SessionOptions.Egress, for open connections too.
func (s *Session) SetEgress(ctx context.Context, e *netpolicy.Policy) error {
	if err := e.Validate(); err != nil {
		return err
	}
	if err := s.layers.SetEgress(e); err != nil {
		return err
	}
	detail, _ := json.Marshal(e) // It holds nothing that could fail.
	s.recordEvent("egress", string(detail))
	return s.conform(ctx)
}

// refreshEgress takes up a saved policy in the middle of a call. What would
// need another sandbox waits for the next one.
func (s *Session) refreshEgress() {
	s.root().readPolicy()
	_, _ = s.followParent() // The next call reports it.
}

func (s *Session) needsOtherTrust(p *placement) bool {
	files, _, err := s.network.Trust()
	return err != nil || files != nil && !slices.Equal(files, p.trusted)
}

// exec runs a command as the call's own, with its grants and the secrets' placeholders.
func (r *run) exec(ctx context.Context, call *egress.Call, cmd sandbox.Command) (sandbox.Exit, error) {
	defer call.End()
	if r.placement.tier != sandbox.Wasm {
		cmd.Owner, cmd.Env = call.Owner, append(cmd.Env, r.session.network.Placeholders()...)
	}
	exit, err := r.placement.box.Exec(ctx, cmd)
	if err == nil && exit.Left == 0 {
		call.Settle(ctx)
	}
	return exit, err
}

func (r *run) joinNetwork() *egress.Call {
	return r.session.network.Begin(r.task.id, r.ref, r.decision.Grants)
}

// reportNetwork tells of the connections that did not go as a program would expect.
func (r *run) reportNetwork(call *egress.Call) {
	if why := r.placement.box.Info().Offline; why != "" && r.result.Status == Failed && r.allowsHosts() {
		r.note("The sandbox has no network on this host, whatever the policy allows: %s.", why)
	}
	own, strays, unowned := call.Report()
	r.describeConnections(own, "")
	r.describeConnections(strays, " for a process in the background")
	r.describeConnections(unowned, " for a process that hung up before its call, and so any grant, could be told")
}

func (r *run) allowsHosts() bool {
	e := r.policy.Own.Egress
	return len(r.decision.Grants) > 0 || e != nil && (len(e.Allow)+len(e.Ask) > 0 || e.Mode == netpolicy.Report)
}

func (r *run) describeConnections(report egress.Report, whose string) {
	for _, e := range report.Blocked {
		r.result.Blocked = append(r.result.Blocked, Blocked{Host: e.Host, Port: e.Port, Reason: e.Reason, Rule: e.Rule, Request: e.Request})
		r.note("Blocked%s: %s", whose, e.Reason)
	}
	if report.More > 0 {
		r.note("%d more connections were blocked; cordon audit ls --kind connection lists them.", report.More)
	}
	if len(report.Blocked) > 0 && !r.advised {
		r.advised = true
		r.note("The sandbox reaches only what the policy allows, and no proxy or retry changes that. If the work needs more, ask the user to allow it.")
	}
	for _, e := range report.Failed {
		r.note("The connection to %s%s was allowed, but failed: %s.", endpoint(e), whose, strings.TrimSuffix(e.Failure, "."))
	}
	if len(report.Unlisted) > 0 {
		var hosts []string
		for _, e := range report.Unlisted {
			hosts = append(hosts, endpoint(e))
		}
		r.note("Not on the allowlist, and let through%s only because egress is in report mode: %s.", whose, strings.Join(hosts, ", "))
	}
}

func endpoint(e gateway.Event) string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }
