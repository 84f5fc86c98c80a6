package policy

import (
	"strings"
	"testing"
)

func TestArtifactRules(t *testing.T) {
	c := compiled(t, Policy{Default: Ask, Rules: ruleList(
		"allow Artifact(read)", "allow Artifact(* a)", "allow Artifact(comments b t1)", "deny Artifact(comments a t2)", "deny Artifact(resolve *)",
	)})
	planning := compiled(t, Policy{Default: Allow, Mode: Plan})
	for words, want := range map[string][2]Action{
		"read b": {Allow, Allow}, "publish a": {Allow, Deny}, "publish": {Ask, Deny}, "reply ab t1": {Ask, Deny}, "save b": {Ask, Deny}, "resolve a t1": {Deny, Deny},
		"comments b t1": {Allow, Allow}, "comments b t11": {Ask, Allow}, "comments b": {Ask, Allow}, "comments a t1": {Allow, Allow}, "comments a": {Deny, Allow},
	} {
		call := parsedCall(t, "Artifact("+words+")")
		if got := [2]Action{c.Decide(call).Action, planning.Decide(call).Action}; got != want || call.String() != "Artifact("+words+")" {
			t.Errorf("%s gave %v, want %v", call, got, want)
		}
	}
	for rule, says := range map[string]string{"Artifact(comment)": "the actions are", "Artifact(read a t1 x)": "the actions are", "Artifact(read a*)": "is no id"} {
		if _, err := NewClassifier(Policy{Rules: ruleList("deny " + rule)}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gave %v", rule, err)
		}
	}
	warnings := compiled(t, Policy{Rules: ruleList("deny Artifact(* a)", "allow Artifact(read a)", "allow Artifact(read)")}).Lint()
	if len(warnings) != 1 || warnings[0].Line != 2 {
		t.Errorf("got %+v", warnings)
	}
}
