package model_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/cmd/internal/model"
	"github.com/cordon-run/cordon/cmd/internal/model/modeltest"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
)

type reply = modeltest.Reply

const key = "sk-the-key-of-the-tests"

func TestEndpoints(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", key)
	t.Setenv("ANTHROPIC_API_KEY", "")
	for given, want := range map[model.Endpoint]string{
		{API: "openai"}: "https://api.openai.com/v1/",
		{API: "openai", URL: "http://localhost:8080"}:                        "http://localhost:8080/v1/",
		{API: "openai", URL: "https://a.test/api/v2/chat/completions"}:       "https://a.test/api/v2/",
		{API: "anthropic", URL: "http://a.test/v1/messages"}:                 "http://a.test/",
		{API: "openai", URL: "http://a.test"}:                                "unencrypted",
		{API: "anthropic"}:                                                   "ANTHROPIC_API_KEY",
		{API: "openai", URL: "https://a.test", KeyEnv: "CORDON_NO_SUCH_KEY"}: "key is missing",
		{API: "openai", URL: "https://me:" + key + "@a.test"}:                "no user",
		{API: "openai", URL: "localhost:8080"}:                               "no URL",
		{API: "gemini"}:                                                      "choose openai or anthropic",
	} {
		e, err := given.Complete()
		if err == nil && e.URL != want || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key)) {
			t.Errorf("%+v gave %s and %v, want %s", given, e.URL, err, want)
		}
	}
}

func TestErrorsRetriesAndStops(t *testing.T) {
	bin, err := sandboxtest.Binaries()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TEST_KEY", key)
	fine := reply{Text: "Fine."}
	for name, c := range map[string]struct {
		replies []reply
		want    string
		// The last request has these, and lacks those.
		has, lacks string
	}{
		"success":        {[]reply{fine}, "Fine. done 100 10", "json_schema", "cache_control"},
		"rate limit":     {[]reply{{Status: 429}, {Status: 529}, {Status: 500}, fine}, "Fine. done", "", ""},
		"down":           {[]reply{{Status: 503}, {Status: 503}, {Status: 503}, {Status: 503, Text: "away"}}, "status 503: away", "", ""},
		"not to retry":   {[]reply{{Status: 500, Header: http.Header{"X-Should-Retry": {"false"}}}}, "status 500", "", ""},
		"wrong key":      {[]reply{{Status: 401, Text: key + " is wrong"}}, "status 401: [key] is wrong", "", ""},
		"echoed key":     {[]reply{{Text: "It is " + key}}, "It is [key] done", "", ""},
		"bad request":    {[]reply{{Status: 400, Text: "too long"}}, "status 400: too long", "", ""},
		"a proxy's page": {[]reply{{Status: 404, Raw: "<h1>Lost</h1>"}}, "status 404: <h1>Lost", "", ""},
		"redirect":       {[]reply{{Status: 307, Header: http.Header{"Location": {"/elsewhere"}}}}, "error", "", ""},
		"other JSON":     {[]reply{{Raw: `{"hello": 1}`}}, "check --model-api", "", ""},
		"no JSON":        {[]reply{{Raw: "hello"}}, "error", "", ""},
		"too long":       {[]reply{{Raw: strings.Repeat(" ", 4<<20+1), Header: http.Header{"X-Should-Retry": {"false"}}}}, "over 4 MiB", "", ""},
		"cut off":        {[]reply{{Text: "Fi", Stop: model.CutShort}}, "Fi length", "", ""},
		"refusal":        {[]reply{{Stop: model.Withholds}}, " refusal", "", ""},
		"no schemas":     {[]reply{{Status: 400, Text: "json_schema is not supported"}, fine}, "Fine. done", "", "json_schema"},
		"newer limit":    {[]reply{{Status: 400, Text: "use max_completion_tokens"}, fine}, "Fine. done", `tokens":9`, ""},
		"always thinks":  {[]reply{{Status: 400, Text: "thinking and reasoning_effort cannot be set"}, fine}, "Fine. done", "json_schema", `"disabled"`},
	} {
		for _, api := range []model.API{model.Anthropic, model.OpenAI} {
			t.Run(name+" from "+string(api), func(t *testing.T) {
				var server *modeltest.Server
				server = modeltest.Start(t, func(modeltest.Request) reply { return c.replies[min(len(server.Requests()), len(c.replies))-1] })
				endpoint, err := model.Endpoint{API: api, Name: "m", URL: server.URL, KeyEnv: "TEST_KEY"}.Complete()
				if err != nil {
					t.Fatal(err)
				}
				a, err := model.Client{Endpoint: endpoint, Path: bin + "/" + model.Program}.Ask(t.Context(), model.Request{
					System: "s", Messages: []model.Message{{Text: "t"}}, MaxTokens: 9, NoThinking: true, Schema: []byte(`{"type":"object"}`),
				})
				got := fmt.Sprint(a.Text, " ", a.Stop, " ", a.InputTokens, a.OutputTokens)
				if err != nil {
					got = "error: " + err.Error()
				}
				sent := server.Requests()
				if !strings.Contains(got, c.want) || len(sent) != len(c.replies) {
					t.Fatalf("got %q after %d requests, want %q after %d", got, len(sent), c.want, len(c.replies))
				}
				last := sent[len(sent)-1]
				if auth := last.Header.Get("Authorization"); auth != "Bearer "+key || api == model.Anthropic && last.Header.Get("X-Api-Key") != key {
					t.Errorf("the key was sent as %q", auth)
				}
				if !strings.Contains(last.Body, c.has) || c.lacks != "" && strings.Contains(last.Body, c.lacks) {
					t.Errorf("%s should have %q, and not %q", last.Body, c.has, c.lacks)
				}
			})
		}
	}
}
