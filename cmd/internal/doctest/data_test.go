package doctest

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

func TestPoliciesLoad(t *testing.T) {
	pages, n := manual(t), 0
	r := newReader(t)
	for _, p := range pages {
		for _, block := range p.blocks {
			if block.language != "yaml" {
				continue
			}
			// An excerpt may leave the version out.
			if n++; !strings.Contains(block.text, "version:") {
				block.text = "version: 1\n" + block.text
			}
			if _, err := r.sh("cat >policy.yaml; cordon policy check policy.yaml", block.text); err != nil {
				t.Errorf("%s: %v", block.place, err)
			}
		}
	}
	found(t, n, "policies")
}

func TestJSONIsWellFormed(t *testing.T) {
	n := 0
	for _, p := range manual(t) {
		for _, block := range p.blocks {
			// An excerpt may be one field.
			if block.language == "json" {
				if n++; !json.Valid([]byte(block.text)) && !json.Valid([]byte("{"+block.text+"}")) {
					t.Errorf("%s is not JSON", block.place)
				}
			}
		}
	}
	found(t, n, "blocks of JSON")
}

// call matches one on a line of its own, or in a shell's quotes.
var call = regexp.MustCompile(`(?m)(?:^|')\{(.*"(?:input|action)": ?\{.*\})(?:$|')`)

func TestCallsAreUnderstood(t *testing.T) {
	pages := manual(t)
	var places []string
	var input strings.Builder
	for _, p := range pages {
		for _, block := range p.blocks {
			for _, match := range call.FindAllStringSubmatch(block.text, -1) {
				places = append(places, block.place)
				input.WriteString(`{"dry_run": true, ` + match[1] + "\n")
			}
		}
	}
	output, err := newReader(t).sh("cordon call --brief", input.String())
	check(t, err)
	results := json.NewDecoder(strings.NewReader(output))
	for _, place := range places {
		var result struct{ Status, Content string }
		if check(t, results.Decode(&result)); result.Status != "ok" {
			t.Errorf("%s: %s: %s", place, result.Status, result.Content)
		}
	}
	found(t, len(places), "calls")
}
