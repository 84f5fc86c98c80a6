package mcpserver

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	// questionKey names the one input request of a result.
	questionKey = "approval"
	// maxQuestions for one call stay within the rounds that clients allow.
	maxQuestions = 5
	// answerInterval is how late an answer that was given elsewhere is noticed.
	answerInterval = 250 * time.Millisecond
)

// negotiate runs the call, and asks the client's person about what the policy
// leaves to one. An old client is asked within the request. A new one gets the
// question as a result, and brings the answer with the same call.
func (c *call) negotiate(ctx context.Context, t ticket) (*mcp.CallToolResult, error) {
	if last := len(t.Asked) - 1; last >= 0 {
		if answer, ok := c.req.Params.InputResponses[questionKey].(*mcp.ElicitResult); ok {
			c.settle(t.Asked[last], answer)
		} else {
			t.Asked = t.Asked[:last] // It is asked again.
		}
	}
	for {
		result, err := c.outcome(ctx, t)
		if err != nil {
			return nil, err
		}
		open := c.openApprovals(result)
		a, question := c.nextQuestion(open, t)
		if question == nil {
			c.noteApprovals(open, t)
			return c.present(result), nil
		}
		if t.Asked, t.Ran = append(t.Asked, a.ID), a.Host != ""; t.Ran {
			t.ID = result.ID
		} else if t.ID == "" {
			t.ID = "call_" + strings.ToLower(rand.Text())
		}
		if c.req.ProtocolVersion() >= firstNew {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{questionKey: question}, RequestState: c.issue(t)}, nil
		}
		if c.elicit(ctx, a.ID, question); ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
}

func (c *call) outcome(ctx context.Context, t ticket) (supervisor.Result, error) {
	if !t.Ran {
		return c.do(ctx, t.ID)
	}
	record, err := c.svc.Call(c.client.caller, c.session.ID, t.ID)
	if err != nil {
		return supervisor.Result{}, err
	} else if record.Result == nil {
		return supervisor.Result{}, errors.New("the call has run, and its result is no longer kept")
	}
	return *record.Result, nil
}

// openApprovals returns the one that kept a call from running, or those that kept it from connecting.
func (c *call) openApprovals(r supervisor.Result) (open []api.ApprovalRecord) {
	var err error
	if a := r.Approval; a != nil && a.Outcome == supervisor.Pending && a.ID != "" {
		var record api.ApprovalRecord
		record, err = c.svc.Approval(c.client.caller, a.ID)
		open = append(open, record)
	} else if len(r.Blocked) > 0 {
		open, err = c.svc.Approvals(c.client.caller, c.session.ID, supervisor.Pending)
		open = slices.DeleteFunc(open, func(a api.ApprovalRecord) bool {
			return !slices.ContainsFunc(r.Blocked, func(b supervisor.Blocked) bool { return b.Host == a.Host && b.Port == a.Port })
		})
	}
	if err != nil {
		c.note("No one could be asked: %v.", err)
		return nil
	}
	return open
}

// mayAsk is false for an agent, whose client could answer by itself.
func (c *call) mayAsk() bool {
	can := c.req.ClientCapabilities()
	return c.client.caller.Role == api.Admin && can != nil && can.Elicitation != nil && (can.Elicitation.Form != nil || can.Elicitation.URL == nil)
}

func (c *call) nextQuestion(open []api.ApprovalRecord, t ticket) (api.ApprovalRecord, *mcp.ElicitParams) {
	if c.mayAsk() && len(t.Asked) < maxQuestions {
		for _, a := range open {
			if a.State != supervisor.Pending || slices.Contains(t.Asked, a.ID) {
				continue
			}
			rule, _ := c.svc.RuleFor(c.client.caller, a.ID) // Without one, that choice is not offered.
			if question := questionFor(a, rule); len(question.Message) <= maxQuestion {
				return a, question
			}
		}
	}
	return api.ApprovalRecord{}, nil
}

// elicit asks an old client, until it answers or the approval is settled some other way.
func (c *call) elicit(ctx context.Context, id string, question *mcp.ElicitParams) {
	c.progress.setState("waiting for approval")
	defer c.progress.setState("")
	asking, withdraw := context.WithCancel(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		defer withdraw()
		for {
			select {
			case <-asking.Done():
				return
			case <-c.svc.Stopping():
				return
			case <-time.After(answerInterval):
			}
			if a, err := c.svc.Approval(c.client.caller, id); err != nil || a.State != supervisor.Pending {
				return
			}
		}
	}()
	if answer, err := c.req.Session.Elicit(asking, question); err == nil {
		c.settle(id, answer)
	} else if asking.Err() == nil {
		c.note("The client could not ask its user: %.300v.", err)
	}
	withdraw()
	<-watched
}

// settle leaves the approval pending unless the person has made a choice.
func (c *call) settle(id string, answer *mcp.ElicitResult) {
	choice, reason := readAnswer(answer)
	var err error
	switch choice {
	case "":
	case deny:
		_, err = c.svc.Deny(c.client.caller, id, api.Denial{Reason: reason})
	default:
		_, err = c.svc.Allow(c.client.caller, id, api.Grant{Scope: supervisor.ApprovalScope(choice), Reason: reason})
	}
	if err == nil {
		return
	}
	// One that was settled before speaks for itself.
	if a, _ := c.svc.Approval(c.client.caller, id); !service.Is(err, api.Conflict) || a.State == supervisor.Pending {
		c.note("The person's answer could not be taken: %v.", err)
	}
}

// noteApprovals says how those that are open get their answer, and what became of the questions about connections.
func (c *call) noteApprovals(open []api.ApprovalRecord, t ticket) {
	for _, a := range open[:min(len(open), maxQuestions)] {
		c.note("The user can grant it by running: cordon approval allow %s", a.ID)
		c.client.onPending(a.ID)
	}
	for _, id := range t.Asked {
		switch a, err := c.svc.Approval(c.client.caller, id); {
		case err != nil || a.Host == "":
		case a.State == supervisor.Granted:
			c.note("A person has now allowed connecting to %s. The call ran without that: send it again.", a.Summary)
		case a.State == supervisor.Refused:
			c.note("%s", strings.TrimSpace("A person has now denied connecting to "+a.Summary+". "+a.Reason))
		}
	}
}
