package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor"
)

const moduleSource = `#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
	const char *verb = argc > 1 ? argv[1] : "";
	if (!strcmp(verb, "spin")) for (volatile int i = 0;; i = !i);
	if (!strcmp(verb, "trap")) __builtin_trap();
	if (!strcmp(verb, "grow")) for (char *volatile p;;) memset(p = malloc(1 << 20), 1, 1 << 20);
	if (!strcmp(verb, "say")) return printf("[%s]\n", argv[2]), 3;
	FILE *from = argc > 2 && strcmp(argv[2], "-") ? fopen(argv[2], "r") : stdin, *to = argc > 3 ? fopen(argv[3], "w") : stdout;
	if (!from || !to) return perror("open"), 1;
	for (int c; (c = getc(from)) != EOF;) putc(c, to);
	return 0;
}`

// withModule puts m.wasm in the workspace and in the home folder.
func withModule(u *user) *user {
	u.write(map[string]string{"../m.c": moduleSource})
	u.ok("cd ..; clang --target=wasm32-wasi -O1 -o m.wasm m.c; cp m.wasm project")
	return u
}

func wasm(args ...string) string {
	quoted, _ := json.Marshal(args)
	return `{"name":"Wasm","input":{"module":"m.wasm","args":` + string(quoted) + `}}`
}

func runCode(language, code string) string {
	quoted, _ := json.Marshal(code)
	return `{"name":"RunCode","input":{"language":"` + language + `","code":` + string(quoted) + `}}`
}

func TestRunAModule(t *testing.T) {
	u := withModule(newUser(t, "clang"))
	u.write(map[string]string{"f": "text\n", "script": "#!/bin/sh\n"})
	const run = "cordon run --tier wasm "
	if r := u.sh(run + "-- m.wasm say 'a b'"); r.stdout != "[a b]\n" || r.status != 3 {
		t.Errorf("got %+v", r)
	}
	u.prints("echo piped | "+run+"-i -- m.wasm copy", "piped\n")
	u.prints("echo piped | "+run+"-i --empty -- m.wasm copy", "piped\n")
	u.prints(run+"-- ../m.wasm copy f", "text\n")
	u.prints(run+"-- m.wasm copy f g; ls g 2>/dev/null || "+run+"--apply -- m.wasm copy f g; cat g", "text\n")
	u.fails(run+"-- m.wasm copy ../m.c", 1, "open")
	u.fails(run+"--timeout 1s -- m.wasm spin", 124, "Timed out")
	u.fails(run+"--memory 64MiB -- m.wasm grow", 137, "memory")
	u.fails(run+"-- m.wasm trap", 134, "unreachable")
	u.fails(run+"-- script", 126, "script")
	u.fails(run+"-- missing.wasm", 127, "missing.wasm")
	u.fails(run+"--allow api.test -- m.wasm", 125, "no network")
	u.fails("cordon run -- m.wasm", 127, "--tier wasm")
	u.fails(run+"-c true", 125, "no shell")
	u.prints("ls "+u.state+"/sessions", "")
}

func TestModulesAndBashShareTheWorkspace(t *testing.T) {
	share := func(u *user, tier string) {
		withModule(u).policy("rules: [{deny: Read(.env)}]")
		u.write(map[string]string{"f": "host\n", ".env": "DUMMY=1"})
		r := u.calls(tier+"--apply",
			wasm("copy", "f", "first"),
			bash("cat first; ! cat second; echo bash > f; ln -s .en$(echo v) link"),
			wasm("copy", "f", "second"),
			wasm("copy", "/workspace/f", "first"),
			bash("cat first second"),
			wasm("copy", ".env"),
			wasm("copy", "link"))
		u.expect(r[1], supervisor.OK, "host\n")
		u.expect(r[4], supervisor.OK, "bash\nbash\n")
		u.expect(r[5], supervisor.Failed, "open")
		u.expect(r[6], supervisor.Failed, "open")
		if r[0].Tier != "wasm" || r[2].Tier != "wasm" || r[1].Tier != r[4].Tier || r[1].Tier == "wasm" {
			u.Errorf("got %+v", r)
		}
		u.prints("cat first second", "bash\nbash\n")
	}
	inEachLinuxTier(t, share, "clang")
	t.Run("wasm", func(t *testing.T) { share(newUser(t, "clang"), "--tier wasm ") })
}

func TestInterpretersAndDeclaredTools(t *testing.T) {
	u := withModule(newUser(t, "clang"))
	u.env = append(u.env, "CORDON_IMAGES="+sandboxtest.Images())
	u.write(map[string]string{"f": "20"})
	u.policy(`tier: wasm
rules: [{deny: Tool(Forbidden)}]
wasm:
  interpreters:
    parrot: {module: ~/m.wasm, args: [say, "{code}"]}
  tools:
    Echo: {module: ~/m.wasm, description: Echoes., schema: {type: object, required: [text], properties: {text: {type: string}}}}
    Forbidden: {module: ~/m.wasm, description: Never runs., schema: {type: object}}`)
	r := u.calls("--apply",
		runCode("js", `const fs = require("fs"); fs.writeFileSync("g", String(22 + +fs.readFileSync("f", "utf8"))); console.log({done: true})`),
		runCode("parrot", "$(not a shell)"),
		runCode("python", "print(1)"),
		`{"name":"Echo","input":{"text":"hello"}}`,
		`{"name":"Echo","input":{"text":7}}`,
		`{"name":"Forbidden","input":{}}`,
		`{"name":"Nothing","input":{}}`,
		`{"name":"Bash","tier":"wasm","input":{"command":"true"}}`)
	u.expect(r[0], supervisor.OK, "{ done: true }")
	u.expect(r[1], supervisor.Failed, "[$(not a shell)]")
	u.expect(r[2], supervisor.Error, "javascript, parrot")
	u.expect(r[3], supervisor.OK, `{"text":"hello"}`)
	u.expect(r[4], supervisor.Error, "text")
	u.expect(r[5], supervisor.Denied)
	u.expect(r[6], supervisor.Error, "Echo")
	u.expect(r[7], supervisor.Error, "needs Linux")
	u.prints("cat g", "42")

	u.policy("")
	asked := strings.Replace(runCode("javascript", "console.log(6 * 7)"), `"input"`, `"tier":"wasm","input"`, 1)
	if r := u.calls("", asked)[0]; r.Tier != "wasm" || r.Content != "42\n" {
		t.Errorf("got %+v", r)
	}
}

func TestPathRulesHoldInAModulesOwnFolders(t *testing.T) {
	u := withModule(newUser(t, "clang"))
	u.write(map[string]string{"lib/open": "shown", "lib/key.pem": "DUMMY"})
	u.policy(`tier: wasm
rules: [{deny: Read(*.pem)}]
wasm:
  tools:
    Open: {module: ~/m.wasm, args: [copy, /data/open], folders: {/data: ~/project/lib}}
    Key: {module: ~/m.wasm, args: [copy, /data/key.pem], folders: {/data: ~/project/lib}}
    Above: {module: ~/m.wasm, args: [copy, /data/project/lib/key.pem], folders: {/data: ~/}}`)
	for _, mode := range []string{"", "--snapshot", "--write-through"} {
		r := u.calls(mode, `{"name":"Open"}`, `{"name":"Key"}`, `{"name":"Above"}`, bash("true"), `{"name":"Key"}`)
		u.expect(r[0], supervisor.OK, "shown")
		for _, refused := range []supervisor.Result{r[1], r[2], r[4]} {
			u.expect(refused, supervisor.Failed, "No such file")
		}
	}
}
