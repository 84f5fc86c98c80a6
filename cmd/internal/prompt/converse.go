package prompt

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon-run/cordon/supervisor"
)

// converse shows a question, and reads lines until one answers it.
func (p *Prompter) converse(ctx context.Context, q question) (a supervisor.Approval, err error) {
	p.drawing.Lock()
	defer p.drawing.Unlock()
	p.screen.Lock()
	defer p.screen.Unlock()
	d, err := p.open()
	if err != nil {
		return a, err
	}
	defer d.end()

	choices := map[string]supervisor.ApprovalScope{"y": supervisor.Once, "yes": supervisor.Once}
	menu, keys := "  y  allow once\n", "y"
	if q.connection || !p.oneCall {
		choices["s"], choices["session"] = supervisor.ForSession, supervisor.ForSession
		menu, keys = menu+"  s  allow for this session\n", keys+"/s"
	}
	if rule, err := q.rule(); err == nil && rule != "" {
		choices["a"], choices["always"] = supervisor.ByRule, supervisor.ByRule
		menu, keys = menu+"  a  always allow "+Visible(rule)+"\n", keys+"/a"
	}
	fmt.Fprint(d, "\n", q.text, menu, "  n  deny\n")
	typed, err := d.settle(ctx)
	if len(p.typed) < maxTyped {
		p.typed = append(p.typed, typed...)
	}
	for err == nil {
		fmt.Fprintf(d, "Allow? [%s/n] ", keys)
		var line string
		line, err = d.readLine(ctx)
		line = strings.ToLower(line)
		if line == "n" || line == "no" {
			return supervisor.Approval{Outcome: supervisor.Refused}, nil
		}
		if reach, ok := choices[line]; ok && (reach != supervisor.ByRule || q.save == nil || d.save(q)) {
			return supervisor.Approval{Outcome: supervisor.Granted, Scope: reach}, nil
		}
	}
	if fmt.Fprintln(d); errors.Is(err, context.DeadlineExceeded) {
		fmt.Fprintln(d, "cordon: The question has expired.")
	}
	return a, err
}

func (d *dialog) save(q question) bool {
	rule, revision, err := q.save()
	if err != nil {
		fmt.Fprintf(d, "cordon: %s\n", Visible(err.Error()))
	} else if revision.Changed {
		fmt.Fprintf(d, "cordon: Saved %s: allow %s\n", Visible(revision.Policy.File), Visible(rule))
	}
	return err == nil
}
