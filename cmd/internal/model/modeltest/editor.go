package modeltest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/cordon-run/cordon/cmd/internal/model"
)

// Stage says which of a watch's a request is from: triage, analyst, patch or reply.
func (r Request) Stage() string {
	switch {
	case r.Tools > 0:
		return "analyst"
	case strings.Contains(r.System, `"decision"`):
		return "triage"
	case strings.Contains(r.System, `"edits"`):
		return "patch"
	}
	return "reply"
}

// Patch is a composer's answer with one edit.
func Patch(old, replacement string, resolve bool) Reply {
	text, _ := json.Marshal(object{"edits": []object{{"old_string": old, "new_string": replacement}}, "reply": "It now says " + replacement + ".", "resolve": resolve})
	return Reply{Text: string(text)}
}

// Editor plays every stage well. It carries out a thread's last "replace A with B", and answers any other comment.
func Editor(r Request) Reply {
	wishes := regexp.MustCompile(`replace (\S+) with (\S+)`).FindAllStringSubmatch(r.Text+strings.Join(r.Results, ""), -1)
	switch stage := r.Stage(); {
	case stage == "triage" && wishes != nil:
		return Reply{Text: `{"decision": "act"}`}
	case stage == "triage":
		return Reply{Text: `{"decision": "pipeline"}`}
	case stage == "analyst" && r.Results == nil:
		ids := regexp.MustCompile(`id is (\w+)\. The thread is (\w+)`).FindStringSubmatch(r.Text)
		return Reply{Calls: []model.Call{
			{Name: "Artifact", Input: fmt.Sprintf(`{"action": "comments", "id": %q, "thread": %q}`, ids[1], ids[2])},
			{Name: "Artifact", Input: fmt.Sprintf(`{"action": "read", "id": %q}`, ids[1])},
		}}
	case stage == "analyst":
		return Reply{Text: "ANALYSIS BRIEF\nOne word is to change."}
	case stage == "patch" && wishes != nil:
		return Patch(wishes[len(wishes)-1][1], wishes[len(wishes)-1][2], false)
	}
	return Reply{Text: "That is a fair question."}
}
