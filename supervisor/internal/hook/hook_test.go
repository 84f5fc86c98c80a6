package hook

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor/policy"
)

var search = []string{"/usr/bin", "/bin"}

func TestAnswersAndFailures(t *testing.T) {
	specific := func(fields string) string { return `echo '{"hookSpecificOutput": {` + fields + `}}'` }
	for script, want := range map[string]string{
		"true":                 "allow  ",
		"sleep 2 & true":       "allow  ",
		"echo why >&2; exit 2": "deny why ",
		"cat >&2; exit 2":      `"tool_name":"Bash","tool_input":{"command":"$(x) 'y'"}`,
		specific(`"permissionDecision": "ask", "permissionDecisionReason": "why"`): "ask why ",
		specific(`"updatedInput": {"command": "new"}`):                             `allow  {"command": "new"}`,
		`echo '{"decision": "block", "reason": "why"}'`:                            "deny why ",
		`echo '{"continue": false}'`:                                               "deny  ",

		"echo oops >&2; exit 1":                 "error: exit status 1: oops",
		"kill -9 $$":                            "error: signal: killed",
		"echo fine":                             "error: it must print nothing",
		`echo '{}{"decision": "block"}'`:        "more follows",
		`echo '{"permissionDecision": "deny"}'`: "unknown field",
		specific(`"permissionDecision": "no"`):  "must be allow, ask or deny",
		"head -c 17M /dev/zero":                 "more than 16 MiB",
	} {
		a, err := Ask(t.Context(), policy.Hook{Command: []string{"sh", "-c", script}, Timeout: time.Minute}, "/", search,
			Event{Tool: "Bash", Input: json.RawMessage(`{"command": "$(x) 'y'"}`)})
		got := fmt.Sprintf("%s %s %s", a.Action, a.Reason, a.Input)
		if err != nil {
			got = "error: " + err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
	for want, h := range map[string]policy.Hook{
		"did not end in 50ms": {Command: []string{"sleep", "300"}, Timeout: 50 * time.Millisecond},
		"no such file":        {Command: []string{"./missing"}},
	} {
		if _, err := Ask(t.Context(), h, t.TempDir(), search, Event{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
