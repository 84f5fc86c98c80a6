// Command cordon-model makes one request of a language model for "cordon watch".
// People need not run it. Package model has what it reads and prints.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/cmd/internal/model"
)

// retries follow a lost connection and the statuses 408, 409, 429 and 5xx. The SDKs wait as Retry-After says.
const retries = 3

// maxAnswer bounds a response's body.
const maxAnswer = 4 << 20

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	var r model.Request
	if err := json.NewDecoder(os.Stdin).Decode(&r); err != nil {
		return fmt.Errorf("read a request from cordon watch: %w", err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // However it ends, no one waits any more.
		os.Exit(1)
	}()
	ask := askOpenAI
	if r.Endpoint.API == model.Anthropic {
		ask = askAnthropic
	}
	for c := (call{Request: r}); ; {
		answer, err := ask(context.Background(), c)
		if refused, ok := errors.AsType[*statusError](err); ok && c.yield(refused) {
			continue
		} else if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return fmt.Errorf("the model's answer is over %d MiB, the most that is read", maxAnswer>>20)
		} else if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(answer)
	}
}

// A call is a request, as far as its server has let it be.
type call struct {
	model.Request
	// newLimit is for OpenAI's own models, which no longer take the max_tokens that all other servers know.
	newLimit bool
}

// yield gives up what a refusal names, and reports whether there was anything to give up.
func (c *call) yield(e *statusError) bool {
	names := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(e.message), word) })
	}
	switch {
	case e.status != http.StatusBadRequest && e.status != http.StatusUnprocessableEntity:
		return false
	case !c.newLimit && names("max_completion_tokens"):
		c.newLimit = true
	case c.NoThinking && names("reasoning", "thinking"):
		c.NoThinking = false
	case c.Schema != nil && names("response_format", "output_config", "output format", "json_schema", "structured output"):
		c.Schema = nil
	default:
		return false
	}
	return true
}

// A statusError is an answer that is no success.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the model's server answered with status %d: %s", e.status, e.message)
}

// client follows no redirect, which would take the key along.
var client = &http.Client{Transport: bounded{}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

type bounded struct{}

func (bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxAnswer)
	}
	return resp, err
}
