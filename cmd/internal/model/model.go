// Package model asks a language model, by way of the program cordon-model. The vendors'
// SDKs are in that one alone: they would add 30 MB and milliseconds to every other command.
package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"
)

// An API is a vendor's wire format.
type API string

// OpenAI stands for any server with its Chat Completions route.
const (
	Anthropic API = "anthropic"
	OpenAI    API = "openai"
)

// An Endpoint says which model to ask, and where.
type Endpoint struct {
	API  API    `json:"api"`
	Name string `json:"name"`
	URL  string `json:"url"`
	// KeyEnv names the variable that holds the key, if there is one.
	KeyEnv string `json:"key_env"`
}

// Key reads it.
func (e Endpoint) Key() string { return strings.TrimSpace(os.Getenv(e.KeyEnv)) }

// Complete fills in the vendor's own URL and variable, and checks the rest.
func (e Endpoint) Complete() (Endpoint, error) {
	usual, known := map[API]Endpoint{
		Anthropic: {URL: "https://api.anthropic.com", KeyEnv: "ANTHROPIC_API_KEY"},
		OpenAI:    {URL: "https://api.openai.com/v1", KeyEnv: "OPENAI_API_KEY"},
	}[e.API]
	if !known {
		return e, fmt.Errorf("--model-api %q: choose openai or anthropic", e.API)
	}
	needsKey := e.KeyEnv != "" || e.URL == ""
	if e.URL == "" {
		e.URL = usual.URL
	}
	if e.KeyEnv == "" {
		e.KeyEnv = usual.KeyEnv
	}
	u, err := url.Parse(strings.TrimSpace(e.URL))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return e, errors.New("--model-url is no URL; write it like http://127.0.0.1:8080/v1")
	case u.User != nil || u.RawQuery != "":
		return e, fmt.Errorf("--model-url may have no user and no query; a key goes in $%s", usual.KeyEnv)
	case needsKey && e.Key() == "":
		return e, errors.New("the model's key is missing: the variable that --model-key-env names is empty, which by default is " + usual.KeyEnv)
	case u.Scheme == "http" && e.Key() != "" && e.KeyEnv == usual.KeyEnv && !onLoopback(u.Hostname()):
		return e, fmt.Errorf("$%s would go to %s unencrypted; use https, unset it, or name another variable with --model-key-env", e.KeyEnv, u.Host)
	}
	// People copy the address with more or less of its path.
	u.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions"), "/messages")
	if e.API == Anthropic {
		u.Path = strings.TrimSuffix(u.Path, "/v1")
	} else if u.Path == "" {
		u.Path = "/v1"
	}
	e.URL = u.String() + "/"
	return e, nil
}

func onLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// A Request is for one answer. It never asks for prompt caching.
type Request struct {
	Endpoint  Endpoint  `json:"endpoint"`
	System    string    `json:"system"`
	Messages  []Message `json:"messages"`
	Tools     []Tool    `json:"tools,omitempty"`
	MaxTokens int64     `json:"max_tokens"`
	// NoThinking and Schema, which is that of the answer's JSON, are dropped if the server refuses them by name.
	NoThinking bool            `json:"no_thinking,omitempty"`
	Schema     json.RawMessage `json:"schema,omitempty"`
}

// A Message has one of these.
type Message struct {
	// Text is the user's.
	Text string `json:"text,omitempty"`
	// Said is an earlier Answer's.
	Said    json.RawMessage `json:"said,omitempty"`
	Results []Result        `json:"results,omitempty"`
}

// A Tool is one that the model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// A Call is the model's use of a Tool, or of any other. Its Input may not be JSON.
type Call struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Input string `json:"input"`
}

// A Result answers a Call.
type Result struct {
	ID     string `json:"id"`
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitempty"`
}

// A Stop is why an answer ended. Any other is in the vendor's own words.
type Stop string

// Paused answers go on if they are sent back.
const (
	Done      Stop = "done"
	ForTools  Stop = "tools"
	Paused    Stop = "paused"
	CutShort  Stop = "length"
	Withholds Stop = "refusal"
)

// An Answer is what the model said.
type Answer struct {
	Text  string `json:"text"`
	Calls []Call `json:"calls,omitempty"`
	Stop  Stop   `json:"stop"`
	// Said is the whole message in the vendor's format, thinking included.
	Said         json.RawMessage `json:"said,omitempty"`
	InputTokens  int64           `json:"input_tokens"`
	OutputTokens int64           `json:"output_tokens"`
}
