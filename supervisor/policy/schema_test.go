package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// TestSchemaAgreesWithLoader changes each value of a file that has every key in
// turn. Whatever the schema refuses the loader must, but for text that it takes
// as written; and the schema must see every unknown key and wrong shape.
func TestSchemaAgreesWithLoader(t *testing.T) {
	var source map[string]any
	compiler := jsonschema.NewCompiler()
	if err := json.Unmarshal([]byte(Schema()), &source); err != nil || compiler.AddResource("policy.json", source) != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("policy.json")

	var root any
	judge := func() (bySchema, byLoader error) {
		data, _ := json.Marshal(root)
		_, err := NewEditor("p.json", data) // Leaves the file's tests out of it.
		return schema.Validate(root), err
	}
	agree := func(change string) {
		if a, b := judge(); (a == nil) != (b == nil) {
			t.Errorf("%s: the schema says %v, and the loader %v", change, a, b)
		}
	}
	var walk func(path string, value any, set func(any))
	walk = func(path string, value any, set func(any)) {
		for _, other := range []any{nil, "", []any{}, []any{[]any{}}, map[string]any{}, map[string]any{"un known": []any{}}} {
			set(other)
			agree(fmt.Sprintf("%s = %#v", path, other))
		}
		for _, other := range []any{"?", "container", "5 minutes", "512 MB", -1.0} {
			set(other)
			if a, b := judge(); a != nil && b == nil && other != -1.0 {
				t.Errorf("%s = %v loads, and the schema says %v", path, other, a)
			}
		}
		set(value)
		switch value := value.(type) {
		case []any:
			for i, item := range value {
				walk(fmt.Sprint(path, "/", i), item, func(v any) { value[i] = v })
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				item := value[key]
				delete(value, key)
				agree(path + " without " + key)
				walk(path+"/"+key, item, func(v any) { value[key] = v })
			}
		}
	}
	for _, name := range []string{"example", "full"} {
		if err := json.Unmarshal([]byte(inJSON(t, sampleFile(t, name))), &root); err != nil {
			t.Fatal(err)
		}
		if a, b := judge(); a != nil || b != nil {
			t.Fatal(a, b)
		}
		walk(name, root, func(v any) { root = v })
	}

	// A key or a tool that only the loader has would escape the walk.
	_, err := Parse("p.yaml", []byte("version: 1\nqqqqqqqq: 1\n"))
	_, keys, _ := strings.Cut(err.Error(), "the keys are ")
	if got, want := slices.Sorted(strings.SplitSeq(keys, ", ")), slices.Sorted(maps.Keys(source["properties"].(map[string]any))); !slices.Equal(got, want) {
		t.Errorf("the loader has %v, and the schema %v", got, want)
	}
	for _, tool := range toolNames {
		root = map[string]any{"version": 1, "hooks": []any{map[string]any{"tools": []any{tool}, "command": []any{"x"}}}}
		agree("a hook for " + tool)
	}
}
