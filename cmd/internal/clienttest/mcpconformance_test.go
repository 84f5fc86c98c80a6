package clienttest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/cmd/internal/testclients"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// generic lists the scenarios that need no tool, resource or prompt of the suite's own.
var generic = map[string][]string{
	"2025-11-25": {
		"server-initialize", "server-session-lifecycle", "logging-set-level", "ping", "completion-complete", "tools-list",
		"server-sse-multiple-streams", "resources-list", "prompts-list", "dns-rebinding-protection",
	},
	"2026-07-28": {
		"server-stateless", "completion-complete", "tools-list", "server-sse-multiple-streams", "resources-list", "sep-2164-resource-not-found",
		"prompts-list", "dns-rebinding-protection", "caching", "http-header-validation", "input-required-result-unsupported-methods",
	},
}

// excused are checks of server-stateless: four that call the suite's own tools,
// and two for servers that announce changes to their lists.
var excused = map[string]string{
	"sep-2575-server-rejects-undeclared-capability":              "Not testable",
	"sep-2575-missing-capability-http-400":                       "Not testable",
	"sep-2575-http-server-no-independent-requests-on-stream":     "Not testable",
	"sep-2575-server-no-log-without-loglevel":                    "Not testable",
	"sep-2575-server-sends-prompts-list-changed-on-subscription": "SKIPPED",
	"sep-2575-server-sends-tools-list-changed-on-subscription":   "SKIPPED",
}

func TestMCPConformance(t *testing.T) {
	t.Parallel()
	for revision, scenarios := range generic {
		t.Run(revision, func(t *testing.T) {
			u := newUser(t)
			node, suite := testclients.Program(t, "node"), testclients.NodeModules(t)+"/@modelcontextprotocol/conformance/dist/index.js"
			server, err := url.Parse(u.serve())
			u.must(err)
			// With a resource to list and read, no check is left out.
			client, err := api.NewClient(api.Config{URL: server.String(), Token: adminToken})
			u.must(err)
			defer client.Close()
			_, err = client.NewSession(u.ctx, api.NewSession{Terms: api.Terms{Name: "mcp"}})
			u.must(err)
			_, err = client.Do(u.ctx, "mcp", supervisor.Call{Name: "Write", Input: []byte(`{"file_path": "out/a", "content": "a"}`)}, api.CallOptions{})
			u.must(err)

			// The suite cannot send a token. Host and Origin reach the server as it sends them.
			proxy := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL.Scheme, r.Out.URL.Host = server.Scheme, server.Host
				if r.Out.Body != nil { // net/http closes it once the answer begins.
					body, _ := io.ReadAll(r.Out.Body)
					r.Out.Body = io.NopCloser(bytes.NewReader(body))
				}
				r.Out.Header.Set("Authorization", "Bearer "+adminToken)
			}})
			defer proxy.Close()
			// One run of all is quicker than one for each. It fails for those that need fixtures.
			out, _ := u.command(node, suite, "server", "--url", proxy.URL+"/mcp", "--suite", "all", "--spec-version", revision, "--output-dir", u.home+"/results").CombinedOutput()

			for _, scenario := range scenarios {
				files, _ := filepath.Glob(u.home + "/results/server-" + scenario + "-2*/checks.json")
				if len(files) != 1 {
					t.Fatalf("%s has the results %v:\n%s", scenario, files, out)
				}
				data, err := os.ReadFile(files[0])
				u.must(err)
				type check struct{ ID, Status, ErrorMessage string }
				var checks []check
				u.must(json.Unmarshal(data, &checks))
				if !slices.ContainsFunc(checks, func(c check) bool { return c.Status == "SUCCESS" }) {
					t.Errorf("%s: no check passed", scenario)
				}
				for _, c := range checks {
					if why := excused[c.ID]; c.Status != "SUCCESS" && c.Status != "INFO" && (why == "" || !strings.Contains(c.Status+c.ErrorMessage, why)) {
						t.Errorf("%s: %+v", scenario, c)
					}
				}
			}
		})
	}
}
