package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// Program reads a Request as a line of JSON, and prints an Answer. If it fails, it says
// why on standard error. It ends when its input does, and so with whoever asked.
const Program = "cordon-model"

// A Client asks one model.
type Client struct {
	// Endpoint is complete, and Path is that of Program.
	Endpoint Endpoint
	Path     string
}

// Ask returns nothing that has the key in it, whatever the server sends back.
func (c Client) Ask(ctx context.Context, r Request) (a Answer, err error) {
	r.Endpoint = c.Endpoint
	var answer, complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, c.Path)
	cmd.Stdout, cmd.Stderr = &answer, &complaint
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return a, err
	}
	if err := errors.Join(json.NewEncoder(input).Encode(r), cmd.Wait()); ctx.Err() != nil {
		return a, context.Cause(ctx)
	} else if err != nil {
		return a, fmt.Errorf("%.1000s", cmp.Or(strings.TrimSpace(c.mask(complaint.String())), err.Error()))
	}
	err = json.Unmarshal([]byte(c.mask(answer.String())), &a)
	return a, err
}

// shortestKey leaves alone the stand-ins that local servers are given, such as "x" or "none".
const shortestKey = 8

func (c Client) mask(text string) string {
	if key := c.Endpoint.Key(); len(key) >= shortestKey {
		return strings.ReplaceAll(text, key, "[key]")
	}
	return text
}
