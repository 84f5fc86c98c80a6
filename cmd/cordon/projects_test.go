package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox/sandboxtest"
)

// asOutside runs a project's tests in a sandbox and on the host, as they are
// and after breakIt has made one fail.
func (u *user) asOutside(command, passed, breakIt string) {
	u.Helper()
	for _, pass := range []bool{true, false} {
		inside, outside := u.sh("cordon run -- "+command), u.sh(command)
		if inside.status != outside.status || (inside.status == 0) != pass || pass && !strings.Contains(inside.stdout, passed) {
			u.Errorf("inside: %+v\noutside: %+v", inside, outside)
		}
		u.ok(breakIt)
	}
}

func TestGoProject(t *testing.T) {
	u := newUser(t, "go")
	// The standard library is built once for all tests.
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	u.must(err)
	u.env = append(u.env, "GOCACHE="+strings.TrimSpace(string(cache)), "GOFLAGS=-mod=mod", "GONOSUMDB=*", "GOTOOLCHAIN=local")
	u.write(map[string]string{
		"../dep/example.test/dep@v1.0.0/go.mod":    "module example.test/dep\n",
		"../dep/example.test/dep@v1.0.0/dep.go":    "package dep\n\nconst Answer = 42\n",
		"../proxy/example.test/dep/@v/v1.0.0.mod":  "module example.test/dep\n",
		"../proxy/example.test/dep/@v/v1.0.0.info": `{"Version":"v1.0.0"}`,
		"go.mod": "module example.test/app\n\ngo 1.22\n\nrequire example.test/dep v1.0.0\n",
		"app_test.go": `package app

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"example.test/dep"
)

func TestApp(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	if _, err := http.Get(server.URL); err != nil || dep.Answer != 42 {
		t.Fatal(err)
	}
}
`})
	u.ok(`(cd ../dep; python3 -c 'import glob, zipfile
with zipfile.ZipFile("../proxy/example.test/dep/@v/v1.0.0.zip", "w") as z:
    for name in glob.glob("*/*/*"): z.write(name)'); GOPROXY=file://$HOME/proxy go test; rm -r ../proxy`)

	// With the host's caches, only the project's own packages are compiled.
	if built := u.ok("cordon run -c 'go test -x 2>&1' | grep -o '/compile .* -p [^ ]*' | sed 's/.* //' || true"); strings.Contains(built, "net/http") || strings.Contains(built, "/dep") {
		t.Errorf("compiled again: %s", built)
	}
	const vets = "go vet -x ./... 2>&1 | grep -c 'vet.cfg$'"
	r := u.calls("", bash(vets), `{"name":"Bash","input":{"command":"`+vets+`"},"changes":true}`)
	if r[0].Stdout.Text == "0\n" || r[1].Stdout.Text != "0\n" || len(r[1].Changes) > 0 {
		t.Errorf("got %+v and %+v", r[0], r[1])
	}
	const compiles = "cordon run --cache go -c 'go test -x 2>&1' | grep -c '/compile ' || true"
	if first, second := u.ok(compiles), u.ok(compiles); first == "0\n" || second != "0\n" {
		t.Errorf("the runs compiled %q and %q packages", first, second)
	}
	u.asOutside("go test ./...", "ok  \texample.test/app", "sed -i s/42/43/ app_test.go")
}

func TestPythonProject(t *testing.T) {
	u := newUser(t)
	if r := u.sh("python3 -c 'import ensurepip, pytest'"); r.status != 0 {
		sandboxtest.Skip(t, "the system's Python needs venv and pytest: "+r.stderr)
	}
	u.write(map[string]string{"src/calc.py": "def double(n): return 2 * n\n", "test_calc.py": `import multiprocessing, sqlite3, sys, calc

def test_double(tmp_path):
    assert sys.prefix.endswith(".venv")
    sqlite3.connect(tmp_path / "db").execute("create table t (n)")
    with multiprocessing.Pool(2) as pool:
        assert pool.map(calc.double, [1, 2]) == [2, 4]
`})
	// An entry point and an editable install, with the host's paths in them as pip writes them.
	u.ok(`python3 -m venv --system-site-packages .venv; echo $PWD/src > $(echo .venv/lib/*/site-packages)/calc.pth
		printf '#!%s\nimport pytest\nif __name__ == "__main__": raise SystemExit(pytest.main())' $PWD/.venv/bin/python > .venv/bin/pytest
		chmod +x .venv/bin/pytest`)
	u.prints(". .venv/bin/activate; cordon run -c 'pip --version' | grep -c project/.venv", "1\n")
	u.asOutside(".venv/bin/pytest -q", "1 passed", "sed -i 's/2 \\*/30 */' src/calc.py")
}

func TestNodeProject(t *testing.T) {
	u := newUser(t, "node", "npm")
	u.write(map[string]string{
		"package.json":        `{"name":"app","version":"1.0.0","scripts":{"test":"node --test"}}`,
		"../dep/package.json": `{"name":"dep","version":"1.0.0"}`,
		"../dep/index.js":     "exports.answer = 42\n",
		"app.test.js": `const assert = require("node:assert"), http = require("node:http");
require("node:test")("serves", async () => {
  const server = http.createServer((_, res) => res.end(String(require("dep").answer))).listen(0, "127.0.0.1");
  await new Promise((ready) => server.on("listening", ready));
  const text = await (await fetch("http://127.0.0.1:" + server.address().port)).text();
  server.closeAllConnections();
  server.close();
  assert.equal(text, "42");
});
`})
	const offline = " --offline --no-audit --no-fund --no-update-notifier"
	u.ok("npm pack ../dep" + offline + "; npm install dep-1.0.0.tgz" + offline)
	u.ok("cordon run -c 'npm ci" + offline + " && npm uninstall dep" + offline + " && [ ! -e node_modules/dep ]'")
	u.asOutside("npm test"+offline, "pass 1", "sed -i s/42/43/ app.test.js")
}

func TestCProject(t *testing.T) {
	u := newUser(t, "make", "cc")
	u.write(map[string]string{
		"Makefile": "test: check\n\tLD_LIBRARY_PATH=. ./check\ncheck: check.c libsum.so\n\tcc -pthread -o $@ $< -L. -lsum\n" +
			"libsum.so: sum.c\n\tcc -shared -fPIC -o $@ $<\n",
		"sum.c": "int sum(int a, int b) { return a + b; }\n",
		"check.c": `#include <pthread.h>
#include <stdio.h>
int sum(int, int);
static void *run(void *out) { *(int *)out = sum(40, 2); return NULL; }
int main(void) {
  pthread_t t;
  int got = 0;
  if (pthread_create(&t, NULL, run, &got) || pthread_join(t, NULL) || got != 42) return 1;
  return puts("passed") < 0;
}
`})
	u.asOutside("make -j2 test", "passed", "sed -i s/+/-/ sum.c; rm -f libsum.so")
	u.ok("tar cf ../x.tar --owner 123 sum.c; cordon run --mount ../x.tar:/x.tar -c 'tar xf /x.tar && cp -a . /tmp/copy'")
}
