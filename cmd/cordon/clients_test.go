package main

import (
	"encoding/json"
	"net/http"
	"net/http/cgi"
	"os"
	"testing"

	"github.com/cordon-run/cordon/supervisor"
)

// serveRepository serves /git/repo, which has the file f.
func (n *internet) serveRepository() {
	root := n.u.home + "/served"
	n.u.ok("mkdir -p " + root + "; cd " + root + "; git init -q repo; cd repo; echo committed > f; git add f; git commit -qm first; git config http.receivepack true")
	backend := &cgi.Handler{Path: "/usr/bin/git", Args: []string{"http-backend"}, Root: "/git", Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	n.Handle("/git/", backend)
}

// serveRegistries serves one package for each of npm, pip and go. Downloads are on cdn.test.
func (n *internet) serveRegistries() {
	root := n.u.home + "/registry"
	n.u.write(map[string]string{
		"../source/package/package.json":                `{"name": "answer", "version": "1.0.0"}`,
		"../source/package/index.js":                    "module.exports = 42",
		"../source/answer.py":                           "VALUE = 42",
		"../source/answer-1.0.dist-info/METADATA":       "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n",
		"../source/answer-1.0.dist-info/WHEEL":          "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"../source/answer-1.0.dist-info/RECORD":         "",
		"../source/mod.test/answer@v1.0.0/go.mod":       "module mod.test/answer\n",
		"../source/mod.test/answer@v1.0.0/answer.go":    "package answer\n\nconst Value = 42\n",
		"../registry/go/mod.test/answer/@v/list":        "v1.0.0\n",
		"../registry/go/mod.test/answer/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"../registry/go/mod.test/answer/@v/v1.0.0.mod":  "module mod.test/answer\n",
		"../registry/simple/answer/index.html":          n.fill(`<a href="https://cdn.test:HTTPS/answer-1.0-py3-none-any.whl">answer</a>`),
	})
	n.u.ok(`cd ../source; tar czf ../registry/answer.tgz package
/usr/bin/python3 -m zipfile -c ../registry/answer-1.0-py3-none-any.whl answer.py answer-1.0.dist-info
/usr/bin/python3 -c 'import glob, zipfile
with zipfile.ZipFile("../registry/go/mod.test/answer/@v/v1.0.0.zip", "w") as z: [z.write(f) for f in glob.glob("mod.test/*/*")]'`)
	n.Handle("/", http.FileServerFS(os.DirFS(root)))
	n.HandleFunc("/npm/answer", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		n.u.must(json.NewEncoder(w).Encode(json.RawMessage(n.fill(`{"name": "answer", "dist-tags": {"latest": "1.0.0"},
			"versions": {"1.0.0": {"name": "answer", "version": "1.0.0", "dist": {"tarball": "https://cdn.test:HTTPS/answer.tgz"}}}}`))))
	})
}

func TestPackageManagersThroughTheGateway(t *testing.T) {
	const allow = `  allow: ["reg.test:HTTPS", "cdn.test:HTTPS", "git.test:HTTPS"]` + "\n"
	const ownTrust = "--env SSL_CERT_FILE=/workspace/upstream.pem --env NODE_EXTRA_CA_CERTS=/workspace/upstream.pem " +
		"--env PIP_CERT=/workspace/upstream.pem --env GIT_SSL_CAINFO=/workspace/upstream.pem"
	for name, c := range map[string]struct{ policy, flags string }{
		"untouched": {allow, ownTrust},
		"inspected": {allow + `  http: [{host: reg.test, allow: [GET]}, {host: cdn.test, allow: [GET]}, {host: git.test, deny: [DELETE]}]`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, "npm", "node", "go", "git")
			n := newInternet(u)
			n.serveRegistries()
			n.serveRepository()
			n.policy(c.policy)
			u.write(map[string]string{"package.json": `{"dependencies": {"answer": "1"}}`, "go.mod": "module app.test\n"})
			for _, r := range u.calls(c.flags,
				n.bash(`npm install --registry https://reg.test:HTTPS/npm/ --no-audit --no-update-notifier && node -p '"got " + require("answer")'`),
				n.bash(`/usr/bin/python3 -m pip install -q --disable-pip-version-check -i https://reg.test:HTTPS/simple -t /tmp/py answer &&
					PYTHONPATH=/tmp/py /usr/bin/python3 -c 'import answer; print("got", answer.VALUE)'`),
				n.bash(`GOPROXY=https://reg.test:HTTPS/go GONOSUMDB=mod.test GOFLAGS=-mod=mod go get mod.test/answer@v1.0.0 &&
					sed -n 's/const Value =/got/p' "$(go list -m -f {{.Dir}} mod.test/answer)/answer.go"`),
				n.bash(`cd /tmp && git clone -q https://git.test:HTTPS/git/repo && cd repo && git commit -q --allow-empty -m 'got 42' &&
					git push -q origin HEAD:pushed && git log -1 --format=%s origin/pushed`),
			) {
				u.expect(r, supervisor.OK, "got 42")
				u.blocks(r)
			}
			u.prints("git -C ../served/repo log -1 --format=%s pushed", "got 42\n")
		})
	}
}
