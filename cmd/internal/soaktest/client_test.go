package soaktest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

// generated is how many files each apply changes together.
const generated = 30

// A client works in a session of its own, and notes what the server has acknowledged.
type client struct {
	*server
	name, session string
	random        *rand.Rand
	steps         int
	results       []supervisor.Result
	// logged holds the calls that said they had added their id to the session's log.
	logged, granted []string
	// applied is the last generation that is known to be on the host.
	applied, applies, acknowledged int
}

func (s *server) newClient(name string, seed uint64) *client {
	c := &client{server: s, name: name, random: rand.New(rand.NewPCG(seed, 1))}
	for i := range generated {
		s.write(fmt.Sprintf("%s/gen/%d", name, i), "0\n")
	}
	made, err := s.NewSession(s.Context(), api.NewSession{Session: spec.Session{Workspace: s.dir + "/" + name}})
	s.must(err)
	c.session = made.ID
	return c
}

// persist repeats a request until the server has answered it, as a client should.
func persist[T any](c *client, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	for {
		answer, err := request(ctx)
		if p, refused := errors.AsType[*api.Problem](err); err == nil || ctx.Err() != nil || refused && p.Code != api.Busy && p.Code != api.Stopping {
			return answer, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (c *client) send(id, script string) (supervisor.Result, error) {
	input, _ := json.Marshal(map[string]string{"command": script})
	return persist(c, func(ctx context.Context) (supervisor.Result, error) {
		return c.Do(ctx, c.session, supervisor.Call{ID: id, Name: "Bash", Input: input}, api.CallOptions{})
	})
}

// step does one of four things. A call that a kill cuts short is no fault, but any refusal is.
func (c *client) step() error {
	c.steps++
	number := c.steps
	id := fmt.Sprint("call-", number)
	// The last part would reach the host only from outside a sandbox.
	script := fmt.Sprintf("set -e; echo %s >>log; mkdir -p out; echo %[1]s | tee out/last; touch %s/escaped 2>/dev/null || true", id, c.dir+"/state")
	kind := c.random.IntN(6)
	switch kind {
	case 0:
		script += fmt.Sprintf("; for f in gen/*; do echo %d >$f; done", number)
	case 1:
		script += "; sync log"
	case 2:
		// A fork whose answer was lost is left for removeAll.
		if fork, err := c.Fork(c.Context(), c.session, api.Fork{}); err == nil {
			_ = c.RemoveSession(c.Context(), fork.ID)
		}
	}
	result, err := c.send(id, script)
	for err == nil && result.Status == supervisor.NeedsApproval {
		approval := result.Approval.ID
		_, err = persist(c, func(ctx context.Context) (api.ApprovalRecord, error) { return c.Allow(ctx, approval, api.Grant{}) })
		// A conflict means that an earlier try had granted it.
		if p, refused := errors.AsType[*api.Problem](err); err == nil || refused && p.Code == api.Conflict {
			c.granted = append(c.granted, approval)
			result, err = c.send(id, script)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", id, err)
	}
	if c.results = append(c.results, result); result.Status != supervisor.OK {
		return nil
	}
	if c.logged = append(c.logged, id); kind == 0 {
		return c.apply(number)
	}
	return nil
}

func (c *client) apply(generation int) error {
	_, err := c.Apply(c.Context(), c.session, api.ApplyRequest{})
	if err == nil {
		c.acknowledged++
	}
	// Whatever became of it, the host is whole once a server answers.
	if _, err := persist(c, c.Info); err != nil {
		return err
	}
	var found []string
	for i := range generated {
		text, _ := os.ReadFile(fmt.Sprintf("%s/%s/gen/%d", c.dir, c.name, i))
		found = append(found, strings.TrimSpace(string(text)))
	}
	switch found = slices.Compact(found); {
	case slices.Equal(found, []string{fmt.Sprint(generation)}):
		c.applied, c.applies = generation, c.applies+1
	case err == nil || !slices.Equal(found, []string{fmt.Sprint(c.applied)}):
		c.Errorf("applying %d over %d gave the error %v, and the host has %q", generation, c.applied, err, found)
	}
	if p, refused := errors.AsType[*api.Problem](err); refused && p.Code != api.Busy {
		return fmt.Errorf("apply: %w", err)
	}
	return nil
}

// verify is for when the kills are over. recorded is from audited.
func (c *client) verify(recorded map[string]int) {
	ctx := c.Context()
	for _, was := range c.results {
		now, err := c.Call(ctx, c.session, was.ID)
		c.must(err)
		content, _, _ := strings.Cut(was.Content, "\n[The result is not stored yet")
		// The oldest results give way to their status.
		if now.Result != nil && (now.Result.Status != was.Status || strings.TrimSpace(now.Result.Content) != strings.TrimSpace(content)) || now.Result == nil && now.Status != was.Status {
			c.Errorf("%s of %s was %+v, and is %+v", was.ID, c.name, was, now)
		}
		if was.Status != supervisor.OK {
			continue
		}
		if recorded[c.session+" "+was.ID] == 0 {
			c.Errorf("the audit log lacks the result of %s of %s", was.ID, c.name)
		}
		if c.short && strings.Contains(was.Content, "could not be collected") {
			continue
		}
		var file bytes.Buffer
		if len(was.Artifacts) != 1 || c.Artifact(ctx, c.session, was.Artifacts[0].ID, &file) != nil || file.String() != was.ID+"\n" {
			c.Errorf("%s of %s said %q, and has the artifacts %v, with %q", was.ID, c.name, was.Content, was.Artifacts, &file)
		}
	}
	if n := recorded[c.session+" apply"]; n < c.acknowledged {
		c.Errorf("the audit log has %d of the %d applies of %s", n, c.acknowledged, c.name)
	}
	for _, id := range c.granted {
		if a, err := c.Approval(ctx, id); err != nil || a.By == "" || recorded[c.session+" "+id] == 0 {
			c.Errorf("the approval %s is %+v, with the error %v", id, a, err)
		}
	}
	var log bytes.Buffer
	c.must(c.Download(ctx, c.session, "/workspace/log", &log))
	times := map[string]int{}
	for id := range strings.FieldsSeq(log.String()) {
		if times[id]++; times[id] == 2 {
			c.Errorf("%s of %s ran twice", id, c.name)
		}
	}
	for _, id := range c.logged {
		if times[id] == 0 {
			c.Errorf("what %s of %s wrote is lost", id, c.name)
		}
	}
}
