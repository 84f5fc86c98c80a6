// This is an agent loop on Anthropic's Messages API, with Cordon's own tools.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/cordon-run/cordon/supervisor/api"
)

const maxTurns = 50

// A message keeps its blocks as they are: they only go between the model and Cordon.
type message struct {
	Role    string            `json:"role"`
	Content []json.RawMessage `json:"content"`
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type request struct {
	Model     string          `json:"model"`
	MaxTokens int             `json:"max_tokens"`
	Tools     json.RawMessage `json:"tools"`
	Messages  []message       `json:"messages"`
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: agent TASK")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, task string) error {
	cordon, err := api.NewClient(api.Config{}) // $CORDON_URL and $CORDON_TOKEN
	if err != nil {
		return err
	}
	session, err := cordon.NewSession(ctx, api.NewSession{})
	if err != nil {
		return err
	}
	log.Println("session", session.ID)
	tools, err := cordon.Tools(ctx, "anthropic", false)
	if err != nil {
		return err
	}

	first, _ := json.Marshal(block{"text", task + "\n\nThe project is in /workspace."}) // Text always encodes.
	r := request{cmp.Or(os.Getenv("MODEL"), "claude-sonnet-5"), 16000, tools, []message{{"user", []json.RawMessage{first}}}}
	for range maxTurns {
		reply, err := askModel(ctx, r)
		if err != nil {
			return err
		}
		answers := message{Role: "user"}
		for _, raw := range reply.Content {
			var b block
			if err := json.Unmarshal(raw, &b); err != nil {
				return err
			}
			switch b.Type {
			case "text":
				log.Println(b.Text)
			case "tool_use":
				answer, err := cordon.Reply(ctx, session.ID, raw, api.CallOptions{Wait: 2 * time.Minute})
				if err != nil {
					return err
				}
				answers.Content = append(answers.Content, answer)
			}
		}
		if len(answers.Content) == 0 {
			return cordon.Diff(ctx, session.ID, os.Stdout)
		}
		r.Messages = append(r.Messages, reply, answers)
	}
	return fmt.Errorf("the model was not done after %d turns", maxTurns)
}

// askModel stands for a model's SDK. It refuses a reply that was cut off, whose last call may be too.
func askModel(ctx context.Context, r request) (message, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return message{}, err
	}
	url := cmp.Or(os.Getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com") + "/v1/messages"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return message{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Anthropic-Version", "2023-06-01")
	req.Header.Set("X-Api-Key", os.Getenv("ANTHROPIC_API_KEY"))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return message{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(resp.Body) // The status is enough to go on.
		return message{}, fmt.Errorf("the model answered %s: %s", resp.Status, text)
	}
	var reply struct {
		message
		StopReason string `json:"stop_reason"`
	}
	if err = json.NewDecoder(resp.Body).Decode(&reply); err == nil && reply.StopReason == "max_tokens" {
		err = fmt.Errorf("the model's reply was cut off at %d tokens", r.MaxTokens)
	}
	return reply.message, err
}
