package trial

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/cmd/internal/auditview"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const maxExamples = 10

// A Replay decides recorded calls and connections again.
type Replay struct {
	Draft Layers
	// Against, if set, is decided by too, and stands for what was recorded.
	Against *Layers
}

// A comparison is a Replay at work.
type comparison struct {
	api.PolicyReplay
	draft, against *judge
	// groups holds places in Differences.
	groups map[string]int
}

// Run compares what f selects.
func (r Replay) Run(ctx context.Context, log *audit.Log, f audit.Filter) (api.PolicyReplay, error) {
	c := &comparison{PolicyReplay: api.PolicyReplay{Against: "log", Differences: []api.ReplayDifference{}}, draft: newJudge(log, r.Draft), groups: map[string]int{}}
	if r.Against != nil {
		c.Against, c.against = "saved", newJudge(log, *r.Against)
		c.against.flags = c.draft.flags
	}
	for e, err := range log.Records(f) {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = c.take(e)
		}
		if err != nil {
			return api.PolicyReplay{}, err
		}
	}
	slices.SortStableFunc(c.Differences, func(a, b api.ReplayDifference) int { return b.Count - a.Count })
	return c.PolicyReplay, nil
}

func (c *comparison) take(e audit.Entry) error {
	if e.Result != nil {
		if delete(c.draft.grants, e.Ref); c.against != nil {
			delete(c.against.grants, e.Ref)
		}
	}
	if !auditview.IsAttempt(e.Connection) && (e.Call == nil || e.Call.Probe) {
		return nil
	}
	if Incomplete(e) {
		c.Unjudged++
		return nil
	}
	what, now, err := c.draft.decide(e)
	was := recorded(e)
	if err == nil && c.against != nil {
		_, was, err = c.against.decide(e)
	}
	switch {
	case err != nil:
		return err
	case e.Call == nil:
		c.Connections++
	case e.Call.By != "":
		c.Overruled++
		return nil
	default:
		c.Calls++
		if slices.Contains(e.Masked, "call.input.script") || slices.Contains(e.Masked, "call.input.args") || slices.Contains(e.Masked, "call.input.path") {
			c.Masked++
		}
	}
	c.add(e, what, was, now)
	return nil
}

func recorded(e audit.Entry) api.Ruling {
	if e.Call != nil {
		return RulingOf(e.Call.Decision)
	}
	return api.Ruling{Action: string(e.Connection.Action), Rule: e.Connection.Rule}
}

// RulingOf returns the part of a decision that is compared.
func RulingOf(d policy.Decision) api.Ruling {
	return api.Ruling{Action: string(d.Action), Tier: string(d.Tier), Image: d.Image, Grants: slices.Sorted(slices.Values(d.Grants)), Rule: d.Rule, File: d.File, Line: d.Line}
}

// Incomplete says that the log does not have all that a record's decision rested on.
func Incomplete(e audit.Entry) bool {
	return slices.ContainsFunc(slices.Concat(e.Cut, e.NotUTF8), func(field string) bool {
		return strings.HasPrefix(field, "call.input") || strings.HasPrefix(field, "call.original") || field == "connection.host"
	})
}

func (c *comparison) add(e audit.Entry, what string, was, now api.Ruling) {
	change := Change(was, now)
	if change == "" {
		return
	}
	key := fmt.Sprintf("%q", []string{string(e.Kind), change, was.Rule, now.Rule})
	if _, known := c.groups[key]; !known {
		c.groups[key], c.Differences = len(c.Differences), append(c.Differences, api.ReplayDifference{Kind: e.Kind, Old: was, New: now})
	}
	d := &c.Differences[c.groups[key]]
	c.Different++
	d.Count++
	if i := slices.IndexFunc(d.Examples, func(e api.ReplayExample) bool { return e.What == what }); i >= 0 {
		d.Examples[i].Count++
	} else if len(d.Examples) < maxExamples {
		d.Examples = append(d.Examples, api.ReplayExample{What: what, Count: 1, Seq: e.Seq})
	}
}

// Change says how two rulings differ, or is empty.
func Change(was, now api.Ruling) string {
	var changes []string
	note := func(what, from, to string) {
		if from != to {
			changes = append(changes, fmt.Sprintf("%s%s -> %s", what, cmp.Or(from, "none"), cmp.Or(to, "none")))
		}
	}
	note("", was.Action, now.Action)
	if was.Action != "deny" && now.Action != "deny" {
		note("tier ", was.Tier, now.Tier)
		note("image ", was.Image, now.Image)
		note("grants ", strings.Join(was.Grants, " "), strings.Join(now.Grants, " "))
	}
	return strings.Join(changes, ", ")
}
