package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// CheckPolicy says what is wrong with a draft, and runs its tests. It and the rest here are for viewers and admins.
func (c *Client) CheckPolicy(ctx context.Context, d PolicyDraft) (PolicyCheck, error) {
	return fetch[PolicyCheck](ctx, c, at(http.MethodPost, "policy", "check").with(d))
}

// ExplainPolicy returns what a draft decides for a call or a host.
func (c *Client) ExplainPolicy(ctx context.Context, q PolicyQuestion) (policy.Decision, error) {
	return fetch[policy.Decision](ctx, c, at(http.MethodPost, "policy", "explain").with(q))
}

// ReplayPolicy returns the recorded calls and connections that a draft decides differently.
func (c *Client) ReplayPolicy(ctx context.Context, r ReplayRequest) (PolicyReplay, error) {
	return fetch[PolicyReplay](ctx, c, at(http.MethodPost, "policy", "replay").with(r))
}

// BlockedHosts lists the last 100 that were refused in a week and still are, newest first.
func (c *Client) BlockedHosts(ctx context.Context) ([]BlockedHost, error) {
	return list[BlockedHost](ctx, c, at(http.MethodGet, "policy", "blocked"))
}

// AllowHost adds the entry that lets a connection pass to the policy. It is for admins.
func (c *Client) AllowHost(ctx context.Context, e HostPort) (AllowedHost, error) {
	return fetch[AllowedHost](ctx, c, at(http.MethodPost, "policy", "hosts").with(e))
}

// PolicyHistory lists the last 200 versions of the policy, newest first.
func (c *Client) PolicyHistory(ctx context.Context) ([]PolicyVersion, error) {
	return list[PolicyVersion](ctx, c, at(http.MethodGet, "policy", "history"))
}

// PolicyAt returns the text of one of them.
func (c *Client) PolicyAt(ctx context.Context, seq int64) ([]byte, error) {
	var text bytes.Buffer
	err := c.copyTo(ctx, &text, at(http.MethodGet, "policy", "history", strconv.FormatInt(seq, 10)))
	return text.Bytes(), err
}

// RevertPolicy is SetPolicy with the text of an earlier version. It is for admins.
func (c *Client) RevertPolicy(ctx context.Context, seq int64, version string) error {
	r := at(http.MethodPost, "policy", "history", strconv.FormatInt(seq, 10), "revert")
	r.header = http.Header{"If-Match": {version}}
	return c.copyTo(ctx, io.Discard, r)
}

// Audit returns a page of the audit log.
func (c *Client) Audit(ctx context.Context, q AuditQuery) (AuditPage, error) {
	r := at(http.MethodGet, "audit").where("text", q.Text).where("session", q.Session).where("kind", string(q.Kind)).where("action", q.Action).
		where("status", q.Status).where("tool", q.Tool).where("before", strconv.FormatInt(q.Before, 10)).where("limit", strconv.Itoa(q.Limit))
	if !q.Since.IsZero() {
		r = r.where("since", q.Since.Format(time.RFC3339Nano))
	}
	return fetch[AuditPage](ctx, c, r)
}

// AuditRecords returns a record whole, with the first 100 of the same call.
func (c *Client) AuditRecords(ctx context.Context, seq int64) ([]audit.Record, error) {
	return list[audit.Record](ctx, c, at(http.MethodGet, "audit", strconv.FormatInt(seq, 10)))
}

// Latency says how long calls took in each tier. The period is by default a day. A tool that is empty means any.
func (c *Client) Latency(ctx context.Context, period time.Duration, tool string) (Latency, error) {
	return fetch[Latency](ctx, c, at(http.MethodGet, "latency").where("period_ms", strconv.FormatInt(period.Milliseconds(), 10)).where("tool", tool))
}
