package policycmd

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/cmd/internal/trial"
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
		classifier, err := trial.Layers{Own: p, Ceiling: ceiling}.Classifier()
		if err != nil {
			return err
		}
		dir, _ := os.Getwd() // Without it, a path is judged as the sandbox names it.
		d, err := trial.Explain(classifier, args[0], dir)
		if err != nil {
			return err
		}
		if asJSON {
			return display.WriteJSON(cmd.OutOrStdout(), d)
		}
		printDecision(cmd.OutOrStdout(), d, trial.IsHost(args[0]))
		return nil
	}
	return cmd
}

func printDecision(w io.Writer, d policy.Decision, host bool) {
	field := func(name, value string) {
		if value != "" {
			printLine(w, "  %-7s %s", name, value)
		}
	}
	printLine(w, "%s", d.Action)
	field("rule", d.Rule)
	field("from", cmp.Or(trial.Location(d.File, d.Line), "the built-in policy"))
	field("reason", d.Reason)
	for _, part := range d.Parts {
		field("part", part.Text)
	}
	if d.Action != policy.Deny && !host {
		field("tier", string(d.Tier))
		field("image", d.Image)
		field("limits", trial.FormatLimits(d.Limits))
		field("grants", strings.Join(d.Grants, ", "))
	}
}
