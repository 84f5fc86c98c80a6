// Package modeltest is a scripted model on loopback. It speaks Anthropic's Messages
// and OpenAI's Chat Completions, and fails the test on a request that they would refuse.
package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/cordon-run/cordon/cmd/internal/model"
)

// Each Reply reports these as its use.
const (
	inputTokens  = 100
	outputTokens = 10
)

// A Request is what either API was sent.
type Request struct {
	*http.Request
	API    model.API
	Body   string
	System string
	// Text is all that the user has said, and Results are those of all calls so far.
	Text      string
	Results   []string
	Tools     int
	MaxTokens int
}

// A Reply is the model's or, with a Status, the server's error.
type Reply struct {
	Text  string
	Calls []model.Call
	// Stop is by default the usual one.
	Stop   model.Stop
	Status int
	Header http.Header
	// Raw, if set, is the whole body.
	Raw string
}

// A Server answers by its script.
type Server struct {
	URL string

	mu       sync.Mutex
	requests []Request
}

// Start starts one that ends with the test.
func Start(t testing.TB, script func(Request) Reply) *Server {
	s := new(Server)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, raw *http.Request) {
		body, err := io.ReadAll(raw.Body)
		if err != nil {
			return // Its sender was killed.
		}
		r := Request{Request: raw, Body: string(body)}
		if err := r.parse(); err != nil {
			t.Errorf("the model was sent a bad request: %v\n%s", err, body)
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		s.mu.Lock()
		s.requests = append(s.requests, r)
		s.mu.Unlock()
		script(r).write(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Requests returns those so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// A content is text, or a list of blocks.
type content []block

type block struct {
	Type, Text, ID string
	ToolUseID      string `json:"tool_use_id"`
	Content        content
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) text() (text string) {
	for _, b := range c {
		text += b.Text
	}
	return text
}

type request struct {
	Model     string
	MaxTokens int `json:"max_tokens"`
	NewLimit  int `json:"max_completion_tokens"`
	System    content
	Tools     []struct {
		Schema   struct{ Type string } `json:"input_schema"`
		Function struct{ Parameters struct{ Type string } }
	}
	Messages []struct {
		Role       string
		Content    content
		ToolCallID string  `json:"tool_call_id"`
		ToolCalls  []block `json:"tool_calls"`
	}
}

func (r *Request) parse() error {
	var in request
	if err := json.Unmarshal([]byte(r.Body), &in); err != nil {
		return err
	}
	r.API = map[string]model.API{"/v1/messages": model.Anthropic, "/v1/chat/completions": model.OpenAI}[r.URL.Path]
	r.System, r.Tools, r.MaxTokens = in.System.text(), len(in.Tools), cmp.Or(in.MaxTokens, in.NewLimit)
	if r.API == "" || in.Model == "" || r.MaxTokens == 0 || r.API == model.Anthropic && r.Header.Get("Anthropic-Version") == "" {
		return fmt.Errorf("%s lacks its route, version, model or limit", r.URL.Path)
	}
	for _, tool := range in.Tools {
		if map[model.API]string{model.Anthropic: tool.Schema.Type, model.OpenAI: tool.Function.Parameters.Type}[r.API] != "object" {
			return fmt.Errorf("a tool's schema is not that of an object")
		}
	}
	var open []string
	for _, m := range in.Messages {
		if m.Role == "tool" {
			m.Content = content{{Type: "tool_result", ToolUseID: m.ToolCallID, Content: m.Content}}
		}
		for _, b := range append(m.Content, m.ToolCalls...) {
			switch {
			case b.Type == "tool_use" || b.Type == "function":
				open = append(open, b.ID)
			case b.Type == "tool_result" && len(open) > 0 && open[0] == b.ToolUseID:
				open, r.Results = open[1:], append(r.Results, b.Content.text())
			case b.Type != "text" || len(open) > 0:
				return fmt.Errorf("a %s comes where the results of %q should", b.Type, open)
			case m.Role == "system":
				r.System += b.Text
			case m.Role == "user":
				r.Text += b.Text
			}
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the calls %q have no result", open)
	}
	return nil
}
