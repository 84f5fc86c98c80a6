package auditcmd

import (
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// Suggest returns "cordon policy suggest".
func Suggest(open func() (*audit.Log, error)) *cobra.Command {
	var s selection
	var file string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Print the rules that would have covered a recorded run",
		Long: `Print, as YAML, the allow rules and egress entries that the policy lacks for a
recorded session, by default the last. With them, the session would have needed
neither "default: allow" nor report mode. What a deny or an ask rule or the ceiling
stops is listed in comments, and nothing is suggested for it.

An agent chose these calls. Read the rules before you add them.`,
		Example: `  cordon policy suggest
  cordon policy suggest --since 7d --policy team.yaml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: opener(open).with(func(cmd *cobra.Command, log *audit.Log, _ []string) error {
			current, err := loadLayers(file)
			if err != nil {
				return err
			}
			if s.session == "" && s.since == "" {
				s.session = "last"
			}
			f, err := s.filter(log, nil)
			if err != nil {
				return err
			}
			c, err := cover(log, f, current)
			if err != nil {
				return err
			}
			if asJSON {
				return display.WriteJSON(cmd.OutOrStdout(), c)
			}
			c.print(cmd.OutOrStdout(), current.Own.Default)
			return nil
		}),
	}
	s.addPeriodFlags(cmd)
	cmd.Flags().StringVar(&file, "policy", "", "the policy `FILE` to add to (default the one in force)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// print quotes as Go does, all of whose escapes YAML shares.
func (c *coverage) print(w io.Writer, fallback policy.Action) {
	of := ""
	if c.Session != "" {
		of = " of session " + escape(c.Session)
	}
	fmt.Fprintf(w, "# For %s and %s%s.\n", display.Count(c.Calls, "call"), display.Count(c.Connections, "connection"), of)
	if len(c.Rules)+len(c.Egress) == 0 {
		fmt.Fprintln(w, "# There is nothing to add.")
	}
	if len(c.Rules) > 0 {
		if fallback == policy.Allow {
			fmt.Fprintln(w, "# The policy's default is allow. These rules matter once it is ask or deny.")
		}
		fmt.Fprintln(w, "rules:")
	}
	for _, rule := range c.Rules {
		fmt.Fprintf(w, "  - allow: %s\n", strconv.Quote(rule))
	}
	if len(c.Egress) > 0 {
		fmt.Fprintln(w, "egress:\n  allow:")
	}
	for _, entry := range c.Egress {
		fmt.Fprintf(w, "    - %s\n", strconv.Quote(entry))
	}
	if len(c.Uncovered) > 0 {
		fmt.Fprintln(w, "# Not covered:")
	}
	for _, u := range c.Uncovered {
		fmt.Fprintf(w, "#   %s: %s\n", shorten(u.What, maxSummary), escape(u.Why))
	}
}
