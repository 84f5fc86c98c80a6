package gateway

import (
	"fmt"

	"github.com/cordon-run/cordon/netpolicy"
)

// An Event is a refusal, or news of an allowed connection. That has one event
// when it is admitted and one, with Closed, when it ends. Between them come
// those of its requests that are refused or fail, and a refusal that cuts it short.
type Event struct {
	Owner uint64
	Host  string
	Port  int
	// Action is Allow or Deny.
	Action netpolicy.Action
	// Rule is the entry that decided, "default", or the name of a limit or a check.
	Rule string
	// Reason, with Closed, is empty unless the gateway ended the connection.
	Reason string
	// Request is the method and path, without the query, of a request that was refused or failed.
	Request string
	// Address is the one that was dialled. It is empty before that, and where a proxy chose it.
	Address string
	// Sent and Received are the sandbox's bytes, and come with Closed.
	Sent, Received int64
	Closed         bool
	// Failure says why what was allowed did not work: no such host, refused, a bad certificate.
	Failure string
}

// The rules that are not entries.
const (
	ruleDefault     = "default"
	ruleConnections = "egress.limits.connections"
	ruleBytes       = "egress.limits.bytes"
	ruleIdle        = "egress.limits.idle"
	ruleName        = "name mismatch"
	ruleProtocol    = "protocol"
)

func refusal(rule, format string, args ...any) netpolicy.Verdict {
	return netpolicy.Verdict{Action: netpolicy.Deny, Rule: rule, Reason: fmt.Sprintf(format, args...)}
}

// A refused is a denial on its way through code that passes errors.
type refused struct {
	verdict netpolicy.Verdict
	request string
}

func (r *refused) Error() string { return r.verdict.Reason }

func (l *link) event(v netpolicy.Verdict) Event {
	return Event{Owner: l.owner, Host: l.host, Port: l.port, Action: v.Action, Rule: v.Rule, Reason: v.Reason}
}

// record passes on an event about an admitted link, unless that has ended.
func (l *link) record(v netpolicy.Verdict, request, failure string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.announceLocked()
		e := l.event(v)
		e.Request, e.Failure, e.Address = fmt.Sprintf("%.300s", request), failure, l.address
		l.g.config.Record(e)
	}
}

// announce records the admission, once, before any byte is carried.
func (l *link) announce() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.announceLocked()
	}
}

func (l *link) announceLocked() {
	if !l.announced {
		l.announced = true
		e := l.event(l.verdict)
		e.Address = l.address
		l.g.config.Record(e)
	}
}

// recordEnd is called with mu held.
func (l *link) recordEnd(how ending) {
	if l.verdict.Action == netpolicy.Ask && how.refused == nil {
		how.refused = &refused{verdict: refusal(l.verdict.Rule, "%s It was not approved in time. %s", l.verdict.Reason, how.reason)}
	}
	if how.refused != nil {
		e := l.event(how.refused.verdict)
		e.Request, e.Address = fmt.Sprintf("%.300s", how.refused.request), l.address
		if l.g.config.Record(e); !l.announced {
			return
		}
		how.reason = e.Reason
	}
	l.announceLocked()
	e := l.event(l.verdict)
	e.Closed, e.Reason, e.Failure, e.Address = true, how.reason, how.failure, l.address
	e.Sent, e.Received = l.sent.Load(), l.received.Load()
	l.g.config.Record(e)
}
