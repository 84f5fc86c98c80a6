package tool

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var project = map[string]string{
	"main.py":                   "value = 'local'\n",
	"local.cjs":                 "exports.value = 'local';\n",
	"local.mjs":                 "export const value = 'module';\n",
	"node_modules/dep/index.js": "module.exports = 'dep';\n",
	"go.mod":                    "module example.test/m\n\ngo 1.21\n",
	"lib.go":                    "package lib\n",
	"internal/p/p.go":           "package p\n\nconst Value = \"local\"\n",
	"local.h":                   "#define VALUE \"local\"\n",
	"Local.pm":                  "package Local; sub value { 'local' } 1;\n",
	"local.rb":                  "VALUE = 'local'\n",
}

func filesIn(t *testing.T, dir string) []string {
	t.Helper()
	var names []string
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		names = append(names, path)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

// runCode runs code in a folder that has files, and checks that nothing is left.
func runCode(t *testing.T, files map[string]string, code RunCode, env ...string) (output string, status int) {
	t.Helper()
	base := t.TempDir()
	work, tmp := filepath.Join(base, "my work:1"), filepath.Join(base, "tmp dir")
	for _, dir := range []string{work, tmp} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for name, content := range files {
		path := filepath.Join(work, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	before := filesIn(t, base)
	cmd := exec.Command("/bin/sh", "-c", code.Script())
	cmd.Dir, cmd.Stdin = work, strings.NewReader(code.Code)
	// Node would otherwise keep its own cache in TMPDIR.
	cmd.Env = append(append(cmd.Environ(), "TMPDIR="+tmp, "NODE_DISABLE_COMPILE_CACHE=1"), env...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	if after := filesIn(t, base); !slices.Equal(before, after) {
		t.Errorf("files were left behind: %q", after)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func TestRunCode(t *testing.T) {
	for _, c := range []struct {
		name, language, code, want string
		status                     int
	}{
		{"python", "Python3", "import sys, main\nprint(main.value, repr(sys.stdin.read()))\nsys.exit(3)", "local ''\n", 3},
		{"python traceback", "py", "def f():\n    return 1 / 0\nf()", "    return 1 / 0\n", 1},
		{"python multiprocessing", "python", `import multiprocessing as m
def square(x): return x * x
if __name__ == "__main__":
    with m.get_context("spawn").Pool(1) as p: print(p.map(square, [2, 3]))`, "[4, 9]", 0},
		{"commonjs", "js", `sloppy = require('./local.cjs').value;
import('./local.mjs').then(m => {
  console.log(sloppy, require('dep'), m.value, require.main === module, require('fs').readFileSync(0).length);
  process.exitCode = 3;
});`, "local dep module true 0\n", 3},
		{"es module", "node", `import dep from 'dep';
import fs from 'node:fs';
const { value } = await import('./local.mjs');
console.log(dep, value, require('./local.cjs').value, fs.readFileSync(0).length);
process.exit(3);`, "dep module local 0\n", 3},
		{"es module children", "javascript", `import { Worker } from 'worker_threads';
import { fork } from 'child_process';
new Worker('./local.mjs').on('exit', a => fork('./local.mjs').on('exit', b => console.log('exits', a, b)));`, "exits 0 0", 0},
		{"javascript throw", "js", "\nthrow new Error('boom')", ":2\nthrow new Error('boom')", 1},
		{"javascript syntax", "js", "let = = 1", "SyntaxError", 1},
		{"typescript", "ts", "import dep from 'dep';\nconst n: number = 3;\nconsole.log(dep, n); process.exit(n);", "dep 3\n", 3},
		{"typescript syntax", "ts", "const n: = 3;", "SyntaxError", 1},
		{"bash", "bash", "a=(x y); cat; echo ${a[1]} $(ls *.h); exit 3", "y local.h\n", 3},
		{"sh", "sh", "cat\necho \"after '$#'\"\nkill -TERM $$", "after '0'\n", 143},
		{"go", "golang", `package main
import ("fmt"; "os"; "example.test/m/internal/p")
func main() { fmt.Println(p.Value); os.Exit(3) }`, "local\n", 3},
		{"go syntax", "go", "package main\nfunc main() { nope() }", "undefined: nope", 1},
		{"c", "c", `#include <math.h>
#include <stdio.h>
#include "local.h"
int main(int n, char **v) { printf("%s %g %d\n", VALUE, cbrt(8.0 * n), getchar()); return 3; }`, "local 2 -1\n", 3},
		{"c syntax", "c", "int main( {", "error", 1},
		{"cpp", "c++", "#include <cstdio>\nint main() { auto f = [] { return 3; }; std::puts(\"hi\"); return f(); }", "hi\n", 3},
		{"rust", "rust", `fn main() { let n = 3; println!("n={n}"); std::process::exit(n) }`, "n=3\n", 3},
		{"ruby", "ruby", "require 'local'\nputs VALUE + STDIN.read\nexit 3", "local\n", 3},
		{"perl", "perl", `use Local; print Local::value(), <STDIN>, "\n"; exit 3`, "local\n", 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			got, status := runCode(t, project, RunCode{Language: c.language, Code: c.code})
			// These may be absent. A machine that builds Cordon has the others.
			optional := slices.Contains([]string{"ts", "rust", "ruby"}, c.language)
			if optional && status == 127 && strings.HasPrefix(got, "RunCode: cannot run ") {
				t.Log(got)
				return
			}
			if status != c.status || !strings.Contains(got, c.want) {
				t.Errorf("exit %d, want %d with %q:\n%s", status, c.status, c.want, got)
			}
		})
	}
}

func TestRunCodeGoOutsideAModule(t *testing.T) {
	if got, status := runCode(t, nil, RunCode{Language: "go", Code: "package main\nfunc main() { println(42) }"}); got != "42\n" || status != 0 {
		t.Errorf("exit %d: %s", status, got)
	}
}

func TestRunCodeNamesAMissingInterpreter(t *testing.T) {
	got, status := runCode(t, nil, RunCode{Language: "python"}, "PATH=/nonexistent")
	if status != 127 || !strings.Contains(got, "no program on PATH is named python3 or python") {
		t.Errorf("exit %d: %s", status, got)
	}
}
