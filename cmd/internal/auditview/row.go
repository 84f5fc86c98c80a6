// Package auditview reads the audit log for people: records in brief, searches,
// latencies and blocked hosts.
package auditview

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/audit"
)

// RowOf returns a record in brief. Its text is neither escaped nor shortened.
func RowOf(e audit.Entry) api.AuditRow {
	r := api.AuditRow{Seq: e.Seq, Time: e.Time, Kind: e.Kind, Session: e.Session}
	switch {
	case e.Call != nil:
		r.Action, r.Summary = string(e.Call.Decision.Action), e.Call.Input.String()
		r.Rule = e.Call.Decision.Rule
		if e.Call.Original != nil {
			r.Summary = "rewritten: " + r.Summary
		}
		if e.Call.Probe {
			r.Summary = "probe: " + r.Summary
		}
	case e.Result != nil:
		r.Summary = join(e.Result.Tool, e.Result.Error)
	case e.Approval != nil:
		r.Status, r.Summary = e.Approval.Outcome, cmp.Or(join(e.Approval.Scope, e.Approval.By, e.Approval.Reason), e.Approval.ID)
	case e.Connection != nil:
		r.Action, r.Summary = string(e.Connection.Action), join(Target(e.Connection), e.Connection.Request, e.Connection.Failure)
		r.Rule = e.Connection.Rule
		if c := e.Connection; c.Closed {
			r.Status, r.Summary = "closed", join(r.Summary, fmt.Sprintf("%d bytes sent, %d received", c.Sent, c.Received))
		} else if c.Count > 1 {
			r.Summary = join(r.Summary, fmt.Sprintf("%d times", c.Count))
		}
	case e.Apply != nil:
		a := e.Apply
		r.Summary = join(a.Workspace, fmt.Sprintf("%d added, %d modified, %d deleted", a.Added, a.Modified, a.Deleted), a.Error)
		if a.Recovered {
			r.Summary = join(a.Workspace, "finished after its process was killed")
		}
		if a.Error != "" {
			r.Status = "error"
		}
	case e.PolicyChange != nil:
		r.Summary = join(e.PolicyChange.Summary, e.PolicyChange.File, e.PolicyChange.Error)
		if e.PolicyChange.Error != "" {
			r.Status = "refused"
		}
	case e.SessionEvent != nil:
		r.Summary = join(e.SessionEvent.Event, e.SessionEvent.Workspace, e.SessionEvent.Detail)
	}
	if e.Result != nil {
		r.Status, r.ExitCode, r.Tier, r.WallMS = e.Result.Status, e.Result.ExitCode, e.Result.Tier, &e.Result.WallMS
	}
	return r
}

func join(parts ...string) (text string) {
	for _, part := range parts {
		if part != "" && text != "" {
			text += ": "
		}
		text += part
	}
	return text
}

// Target is a connection's host and port.
func Target(c *audit.Connection) string { return net.JoinHostPort(c.Host, strconv.Itoa(c.Port)) }

// IsAttempt tells what the allowlist or an HTTP rule decided from later news, and from the gateway's own checks.
func IsAttempt(c *audit.Connection) bool {
	return c != nil && !c.Closed && c.Failure == "" && !strings.HasPrefix(c.Rule, "egress.limits.") &&
		!slices.Contains([]string{"audit", "name mismatch", "protocol"}, c.Rule)
}
