package policy

import (
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
)

func classifierOf(t *testing.T, texts ...string) (c *Classifier) {
	t.Helper()
	for _, text := range texts {
		p, err := parseOver(Policy{Default: Allow}, "/etc/p.yaml", []byte("version: 1\n"+text))
		if err != nil {
			t.Fatal(err)
		}
		inner, _ := NewClassifier(p)
		c = inner.Within(c)
	}
	return c
}

func TestTheWasmTierLowersNoOther(t *testing.T) {
	for _, c := range []struct {
		outer, inner, call string
		want               sandbox.Tier
	}{
		{"", "tier: wasm", "RunCode(js)", sandbox.Wasm},
		{"", "tier: wasm", "Bash(ls)", sandbox.Namespace},
		{"", "tier: wasm", "Read(f)", sandbox.Namespace},
		{"tier: microvm", "tier: wasm", "RunCode(js)", sandbox.MicroVM},
		{"tier: container", "tier: wasm", "Bash(ls)", sandbox.Container},
		{"tier: microvm", "", "Wasm(m.wasm)", sandbox.Wasm},
		{"", "", "Tool(Resize)", sandbox.Wasm},
		{"", "rules: [{allow: RunCode(js), tier: wasm}]", "RunCode(node)", sandbox.Wasm},
		{"", "rules: [{allow: RunCode(js), tier: wasm}]", "RunCode(python)", sandbox.Namespace},
	} {
		call, err := ParseCall(c.call)
		if got := classifierOf(t, c.outer, c.inner).Decide(call).Tier; err != nil || got != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestRulesForModulesAndDeclaredTools(t *testing.T) {
	c := classifierOf(t, `default: deny
images: [host]
rules: [{allow: "Wasm(tools/*.wasm)"}, {allow: Tool}, {ask: Tool(Resize)}, {allow: RunCode(lua)}]
wasm: {interpreters: {Lua: {module: lua.wasm}}}`)
	for text, want := range map[string]Action{
		"Wasm(tools/a.wasm)": Allow, "Wasm(/workspace/tools/a.wasm)": Allow, "Wasm(tools/../a.wasm)": Deny,
		"Tool(Crop)": Allow, "Tool(Resize)": Ask, "RunCode(lua)": Allow, "RunCode(js)": Deny, "Read(tools/a.wasm)": Deny,
	} {
		call, err := ParseCall(text)
		if got := c.Decide(call).Action; err != nil || got != want || call.Tool != "RunCode" && call.String() != text {
			t.Errorf("%s: got %s for %s, %v", text, got, call, err)
		}
	}
	if warnings := c.Lint(); len(warnings) != 1 || warnings[0].Rule != "Tool(Resize)" {
		t.Errorf("got %+v", warnings)
	}
}

func TestADeclaredToolChecksItsInput(t *testing.T) {
	tool := classifierOf(t, `wasm: {tools: {Resize: {module: r.wasm, schema: {required: [width], properties: {width: {type: integer, minimum: 1}}}}}}`).Effective().Wasm.Tools[0]
	for input, says := range map[string]string{`{"width": 3}`: "", `{}`: "width", `{"width": 0}`: "minimum", `[]`: "not a JSON object", `null`: "not a JSON object"} {
		if err := tool.Check([]byte(input)); (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", input, err)
		}
	}
}

func TestFaultsOfModulesImagesAndHTTPRules(t *testing.T) {
	for text, says := range map[string]string{
		`wasm: {tools: {bash: {module: m}}}`:                                       "own tools",
		`wasm: {tools: {T: {}}}`:                                                   "needs a module",
		`wasm: {tools: {T: {module: m, schema: {$ref: "file:///etc/passwd"}}}}`:    "cannot be used",
		`wasm: {interpreters: {js: {module: m}, node: {module: m}}}`:               "two interpreters",
		`wasm: {interpreters: {lua: {module: m, folders: {/workspace/lib: lib}}}}`: "outside /workspace",
		`rules: [{allow: Bash(ls), tier: wasm}]`:                                   "needs Linux",
		`rules: [{allow: Wasm, tier: microvm}]`:                                    "always runs in the wasm tier",
		`rules: [{deny: RunCode(pyhton)}]`:                                         "not a language",
		`images: ["*"]`:                                                            "remove images",
		`egress: {http: [{host: a.test}]}`:                                         "allow or deny",
	} {
		if _, err := Parse("p.yaml", []byte("version: 1\n"+text)); err == nil || !strings.Contains(err.Error(), "p.yaml:2:") || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestTheListOfImages(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	c := classifierOf(t, `images: ["node:2*", "ghcr.io/acme/*", "quay.io/deep/**", "python:3.13", host]`)
	for image, want := range map[string]bool{
		"python:3.13": true, "docker.io/library/python:3.13": true, "python:3.12": false, "python": false, "evil.test/python:3.13": false,
		"node:22": true, "node:18": false, "node" + digest: false, "host": true, "host:latest": false, "base": false,
		"ghcr.io/acme/app:1": true, "ghcr.io/acme/app" + digest: true, "ghcr.io/acme/a/b:1": false, "ghcr.io/acmeX/app:1": false, "quay.io/deep/a/b": true,
	} {
		if c.AllowsImage(image) != want {
			t.Errorf("%s: want %v", image, want)
		}
	}
	if got := c.Effective().Image; got != "python:3.13" {
		t.Errorf("the default is %q", got)
	}
	if got := classifierOf(t, `images: ["python:3.13", "node:22"]`, `images: ["node:*"]`).Effective().Image; got != "node:22" {
		t.Errorf("the default within a ceiling is %q", got)
	}
}
