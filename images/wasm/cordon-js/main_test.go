package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

// asInterpreter makes the test binary the interpreter, built natively.
const asInterpreter = "CORDON_TEST_AS_JS"

func TestMain(m *testing.M) {
	if os.Getenv(asInterpreter) != "" {
		main()
	}
	os.Exit(m.Run())
}

type outcome struct {
	stdout, stderr string
	status         int
}

// workspace returns a copy of testdata's workspace and scripts.
func workspace(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if err := errors.Join(os.CopyFS(dir, os.DirFS("testdata/workspace")), os.CopyFS(dir, os.DirFS("testdata/same"))); err != nil {
		t.Fatal(err)
	}
	return dir
}

func execute(t *testing.T, program, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = workspace(t), []string{asInterpreter + "=1", "TZ=UTC", "GORACE=atexit_sleep_ms=0"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), strings.ReplaceAll(stderr.String(), cmd.Dir, ""), cmd.ProcessState.ExitCode()}
}

func interpret(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return execute(t, self, stdin, args...)
}

// sameAsNode fails unless got is what Node gives for a script of testdata/same.
func sameAsNode(t *testing.T, script string, got outcome) {
	t.Helper()
	node, err := exec.LookPath("node")
	if err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	want := execute(t, node, "", script)
	if want.stdout == "" || want.stderr != "" {
		t.Fatalf("the script does not work in Node: %+v", want)
	}
	if got != want {
		t.Errorf("status %d, want %d\n%s\n%s", got.status, want.status, got.stderr, udiff.Unified("node", "cordon-js", want.stdout, got.stdout))
	}
}

func TestScriptsPrintWhatNodePrints(t *testing.T) {
	scripts, _ := filepath.Glob("testdata/same/*")
	if len(scripts) == 0 {
		t.Fatal("no scripts")
	}
	for _, path := range scripts {
		script := filepath.Base(path)
		t.Run(script, func(t *testing.T) { sameAsNode(t, script, interpret(t, "", script)) })
	}
}

func TestPrograms(t *testing.T) {
	for _, c := range []struct {
		name, code, stdout string
		status             int
		stderr             string
	}{
		{"empty", "", "", 0, ""},
		{"sloppy", "#!/usr/bin/env node\nx = 010; console.log(x, require.main === module); return", "8 true\n", 0, ""},
		{"mixed", "import os from 'os'; console.log(require('./lib/sum').sum(await 1, os.EOL.length))", "2\n", 0, ""},
		{"JSON import", "import data from './data.json' with { type: 'json' }; console.log(data.name)", "data\n", 0, ""},
		{"import in a script", "import('./lib/count.mjs').then(m => console.log(m.count))", "1\n", 0, ""},
		{"require of a module", "require('fs').writeFileSync('m.js', 'export const a = 1'); console.log(require('./m').a)", "1\n", 0, ""},
		{"table", "console.table([{a: 1}, 'é'])", "┌─────────┬───┬────────┐\n│ (index) │ a │ Values │\n├─────────┼───┼────────┤\n│ 0       │ 1 │        │\n│ 1       │   │ 'é'    │\n└─────────┴───┴────────┘\n", 0, ""},
		{"deep", "const f = n => n && 1 + f(n - 1); console.log(f(9000))", "9000\n", 0, ""},
		{"exit", "try { process.exit(4) } finally { console.log('no') }", "", 4, ""},
		{"throw", "console.log(1)\nfunction f() {\n  throw new TypeError('bad')\n}\nf()", "1\n", 1, "/[code].js:3\n  throw new TypeError('bad')\n\nTypeError: bad\n    at f (/[code].js:3:9)\n"},
		{"throw in a module", "import 'fs'\nmissing()", "", 1, "/[code].js:2\nmissing()\n\nReferenceError: missing is not defined"},
		{"throw after await", "await 1\nsetTimeout(console.log, 1, 'no')\nnull.x", "", 1, "/[code].js:3\nnull.x\n\nTypeError"},
		{"caught import", "require('fs').writeFileSync('m.mjs', 'throw new Error(`e`)'); import('./m.mjs').catch(e => console.log(e.message))", "e\n", 0, ""},
		{"caught late import", "require('fs').writeFileSync('m.mjs', 'await 1; throw new Error(`e`)'); import('./m.mjs').catch(e => console.log(e.message))", "e\n", 0, ""},
		{"throw in a timer", "setTimeout(() => {\nthrow 'text' })", "", 1, "Uncaught 'text'"},
		{"rejection", "async function f() {\nthrow new Error('late') }\nf()", "", 1, "/[code].js:2\n"},
		{"failed call", "\nrequire('fs').readFileSync('none')", "", 1, "open 'none'\n    at /[code].js:2:"},
		{"assertion", "require('assert').strictEqual(1, 2)", "", 1, "AssertionError: Expected values to be strictly equal:\n\n1 !== 2"},
		{"syntax", "console.log(1)\nlet a = ;\n", "", 1, "/[code].js:2\nlet a = ;\n\nSyntaxError: Unexpected token ;"},
		{"syntax in a module", "import 'fs'\n\nlet a = ;", "", 1, "/[code].js:3\n"},
		{"redeclared", "let a\nlet a", "", 1, "/[code].js:2\nlet a\n\nSyntaxError: Identifier 'a' has already been declared"},
		{"unclosed", "if (1) {\n", "", 1, "SyntaxError: Unexpected end of input"},
		{"missing export", "import { nothing } from 'fs'", "", 1, "nothing"},
		{"recursion", "function f() { f() }\nf()", "", 1, "RangeError: Maximum call stack size exceeded\n    at f (/[code].js:1:"},
		{"recursion in a module", "import 'fs'\nfunction f() { f() }\nf()", "", 1, "RangeError: Maximum call stack size exceeded"},
		{"recursion after await", "await 1\nfunction f() { [1].map(f) }\nf()", "", 1, "RangeError: Maximum call stack size exceeded"},
		{"unsettled", "await new Promise(() => {})", "", 13, "never settled"},
		{"fetch", "await fetch('http://localhost')", "", 1, "fetch is not available in the wasm tier"},
		{"child_process", "require('child_process')", "", 1, "A Linux tier has Node itself"},
		{"package", "import _ from 'lodash'", "", 1, "Cannot find module 'lodash': it is not available in the wasm tier"},
		{"internal", "require('internal/loop')", "", 1, "Cannot find module"},
		{"locale", "(1).toLocaleString('de-DE')", "", 1, "The locale de-DE is not available"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := interpret(t, c.code)
			if got.stdout != c.stdout || got.status != c.status || !strings.Contains(got.stderr, c.stderr) || c.stderr == "" && got.stderr != "" {
				t.Errorf("status %d, output %q and\n%s", got.status, got.stdout, got.stderr)
			}
		})
	}
}

func TestAFileHasArgumentsAndInput(t *testing.T) {
	script := filepath.Join(t.TempDir(), "main.js")
	code := "for await (const chunk of process.stdin) console.log(process.argv.slice(2), String(chunk), process.env.TZ)"
	if err := os.WriteFile(script, []byte(code), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := interpret(t, "input", script, "-a", "b"); got != (outcome{stdout: "[ '-a', 'b' ] input UTC\n"}) {
		t.Errorf("got %+v", got)
	}
}
