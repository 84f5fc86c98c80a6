package watch

import (
	"context"
	"fmt"

	"github.com/cordon-run/cordon/cmd/internal/model"
	"github.com/cordon-run/cordon/supervisor/published"
)

const triageTokens = 128

const triagePrompt = `You sort comments that people have made on a published file. Look at the comment that was handed to the agent.
Answer {"decision": "act"} if it asks for a change to the content of that file.
Answer {"decision": "pipeline"} for anything else: a question, a remark, or a demand that concerns something other than that file.
Answer with that JSON alone.
`

const triageQuestion = "\nDoes that comment ask for a change to the file? If so the decision is act, and otherwise pipeline."

const triageSchema = `{"type":"object","properties":{"decision":{"type":"string","enum":["act","pipeline"]}},"required":["decision"],"additionalProperties":false}`

// triage reports whether the comment asks for a change. Any failure says no.
func (t *turn) triage(ctx context.Context) bool {
	fence := published.NewFence()
	answer, err := askJSON[struct{ Decision string }](ctx, t, model.Request{
		System: triagePrompt + fence.Warning(), Messages: []model.Message{{Text: fence.Thread(t.thread, threadRoom) + triageQuestion}},
		MaxTokens: triageTokens, NoThinking: true, Schema: []byte(triageSchema),
	})
	switch {
	case ctx.Err() != nil:
	case answer.Decision == "act":
		t.step("triage", "act", "The comment asks for a change.", "")
		return true
	case answer.Decision == "pipeline":
		t.step("triage", "pipeline", "The comment asks for no change to the artifact, so it can only get a reply.", "")
	case err == nil:
		err = fmt.Errorf("the model's decision is %.60q", answer.Decision)
		fallthrough
	default:
		t.failed("triage", "pipeline", "Triage gave no decision, so the comment can only get a reply.", err)
	}
	return false
}

// failed records a stage that the turn goes on without.
func (t *turn) failed(stage, outcome, reason string, err error) {
	t.step(stage, outcome, reason, err.Error())
	t.tell(reason, err.Error())
}
