package tool

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// unlisted are the fields that are accepted for Claude Code's sake, and not offered.
var unlisted = []string{"dangerouslyDisableSandbox", "allowed_domains", "pages", "allow_large", "context"}

func TestSchemasSayWhatTheParserAccepts(t *testing.T) {
	described := Describe()
	if len(described) != len(tools) {
		t.Fatalf("%d of %d tools are described", len(described), len(tools))
	}
	samples := map[string]any{"string": "c", "integer": 1, "boolean": true, "array": []any{"a"}}
	for i, d := range described {
		var schema jsonschema.Schema
		if err := json.Unmarshal(d.InputSchema, &schema); err != nil || d.Name != tools[i].name {
			t.Fatalf("%s: %v", d.Name, err)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		if d.Name == ArtifactTool { // What it takes depends on its action, which APIs have no keyword for.
			_, _ = parseArtifact(func(fields ...field) error {
				if len(fields) != len(schema.Properties) || slices.ContainsFunc(fields, func(f field) bool { return schema.Properties[f.name] == nil }) {
					t.Errorf("%s does not have the parser's fields", d.InputSchema)
				}
				return nil
			})
			continue
		}
		agree := func(input map[string]any) bool {
			_, parseErr := Parse(d.Name, encode(input))
			if schemaErr := resolved.Validate(input); (parseErr == nil) != (schemaErr == nil) {
				t.Errorf("%s %v: the parser says %v, and the schema %v", d.Name, input, parseErr, schemaErr)
			}
			return parseErr == nil
		}
		full := map[string]any{}
		for name, p := range schema.Properties {
			if full[name] = samples[p.Type]; p.Enum != nil {
				full[name] = p.Enum[0]
			}
		}
		if !agree(full) {
			t.Errorf("%s refuses %v", d.Name, full)
		}
		delete(full, "open_stdin") // It depends on another field, which APIs have no keyword for.
		_, _ = tools[i].parse(func(fields ...field) error {
			for _, f := range fields {
				if slices.Contains(unlisted, f.name) {
					continue
				}
				input := maps.Clone(full)
				delete(input, f.name)
				agree(input)
				for _, value := range slices.AppendSeq([]any{-1, 1.5}, maps.Values(samples)) {
					// The parser also takes a number for a job, and a fraction of a millisecond.
					lenient := f.name == "job" || value == 1.5 && (f.name == "timeout" || f.name == "wait")
					if input[f.name] = value; !lenient {
						agree(input)
					}
				}
			}
			return nil
		})
	}
}

func TestObjectSchema(t *testing.T) {
	const whole = `{"type":"object","properties":{"b":{},"a":{}}}`
	for given, want := range map[string]string{
		``: `{"properties":{},"type":"object"}`, whole: whole, `{"required":["a"]}`: `{"properties":{},"required":["a"],"type":"object"}`,
	} {
		if got := ObjectSchema([]byte(given)); string(got) != want {
			t.Errorf("%s gave %s", given, got)
		}
	}
}
