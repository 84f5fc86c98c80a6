package policycmd

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor/policy"
)

func (c commands) explain() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain CALL|HOST",
		Short: "Show what the policy decides for a call or a host, and why",
		Long: `Show what the policy, within the machine's ceiling, decides for a call or a host.
Nothing runs, hooks included. The current folder stands for the workspace, and a
host's port is by default 443. The exit status is 0 whatever the verdict.`,
		Example: `  cordon policy explain 'Bash(make && git push)'
  cordon policy explain --policy draft.yaml --json 'Read(.env)'
  cordon policy explain db.internal:5432`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one call or host, in quotes, as in: cordon policy explain 'Bash(git push)'")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	file := fileFlag(cmd, "use")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the decision as JSON, as a result holds it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, ceiling, err := c.find(file.String())
		if err != nil {
			return err
		}
		classifier, err := layered(p, ceiling)
		if err != nil {
			return err
		}
		d, err := decideText(classifier, args[0])
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(cmd.OutOrStdout(), d)
		}
		printDecision(cmd.OutOrStdout(), d, isHost(args[0]))
		return nil
	}
	return cmd
}

// decideText judges a call or a host as a session in the current folder would.
func decideText(c *policy.Classifier, text string) (policy.Decision, error) {
	if isHost(text) {
		host, port, err := netpolicy.ParseTarget(text)
		if err != nil {
			return policy.Decision{}, notHost(err)
		}
		v := c.DecideHost(host, port)
		d := policy.Decision{Action: policy.Action(v.Action), Rule: v.Rule, Reason: v.Reason, Tier: c.Effective().Tier, File: c.Effective().File}
		for _, layer := range c.Layers() {
			if layer.Egress != nil && layer.Egress.Verdict(host, port) == v {
				d.File, d.Line = layer.File, layer.EgressLine(v)
			}
		}
		return d, nil
	}
	call, err := policy.ParseCall(text)
	if err != nil {
		return policy.Decision{}, err
	}
	if dir, err := os.Getwd(); err == nil {
		call.Roots = []string{dir}
	}
	call.Home = os.Getenv("HOME")
	return c.Decide(call), nil
}

func printDecision(w io.Writer, d policy.Decision, host bool) {
	field := func(name, value string) {
		if value != "" {
			printLine(w, "  %-7s %s", name, value)
		}
	}
	printLine(w, "%s", d.Action)
	field("rule", d.Rule)
	field("from", cmp.Or(location(d.File, d.Line), "the built-in policy"))
	field("reason", d.Reason)
	for _, part := range d.Parts {
		field("part", part.Text)
	}
	if d.Action != policy.Deny && !host {
		field("tier", string(d.Tier))
		field("image", d.Image)
		field("limits", formatLimits(d.Limits))
		field("grants", strings.Join(d.Grants, ", "))
	}
}

func formatLimits(l policy.Limits) string {
	var set []string
	for _, s := range limitSettings(l) {
		if s.value != "" {
			set = append(set, s.key+" "+s.value)
		}
	}
	return strings.Join(set, ", ")
}
