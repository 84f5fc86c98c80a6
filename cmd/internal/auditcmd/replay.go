package auditcmd

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/cmd/internal/trial"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/audit"
)

// Replay returns "cordon policy replay".
func Replay(open func() (*audit.Log, error)) *cobra.Command {
	var s selection
	var file string
	var asJSON, check bool
	cmd := &cobra.Command{
		Use:   "replay [DRAFT]",
		Short: "Show which recorded calls and connections a policy would decide differently",
		Long: `Decide the recorded calls and connections again by DRAFT, by default the policy in
force, within the system's ceiling. List those whose action, tier, image or grants
would differ. Nothing runs, hooks included.`,
		Example: `  cordon policy replay draft.yaml --since 7d
  cordon policy replay draft.yaml --check`,
		Args: cobra.MaximumNArgs(1),
		RunE: opener(open).with(func(cmd *cobra.Command, log *audit.Log, args []string) error {
			if len(args) == 1 {
				if file != "" {
					return errors.New("name the draft once, with or without --policy")
				}
				file = args[0]
			}
			if file == "" && (len(args) == 1 || cmd.Flags().Changed("policy")) {
				return errors.New("the draft's name is empty")
			}
			draft, err := loadLayers(file)
			if err != nil {
				return err
			}
			f, err := s.filter(log, nil)
			if err != nil {
				return err
			}
			c, err := trial.Replay{Draft: draft}.Run(cmd.Context(), log, f)
			if err != nil {
				return err
			}
			if asJSON {
				err = display.WriteJSON(cmd.OutOrStdout(), c)
			} else {
				printReplay(cmd.OutOrStdout(), c)
			}
			if err == nil && check && c.Different > 0 {
				exit(1)
			}
			return err
		}),
	}
	s.addPeriodFlags(cmd)
	cmd.Flags().StringVar(&file, "policy", "", "the draft's `FILE`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the differences as JSON")
	cmd.Flags().BoolVar(&check, "check", false, "exit with status 1 if anything would differ")
	return cmd
}

func printReplay(w io.Writer, c api.PolicyReplay) {
	for _, d := range c.Differences {
		fmt.Fprintf(w, "%s: %s\n  was  %s\n  now  %s\n", display.Count(d.Count, string(d.Kind)), escape(trial.Change(d.Old, d.New)), escape(source(d.Old)), escape(source(d.New)))
		listed := 0
		for _, e := range d.Examples {
			fmt.Fprintf(w, "  %5dx %s  (record %d)\n", e.Count, shorten(e.What, maxSummary), e.Seq)
			listed += e.Count
		}
		if listed < d.Count {
			fmt.Fprintf(w, "  and %d more\n", d.Count-listed)
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "Of %s and %s, %d would be decided differently.\n", display.Count(c.Calls, "call"), display.Count(c.Connections, "connection"), c.Different)
	if c.Overruled > 0 {
		fmt.Fprintf(w, "Left out: %s that a brake, a hook or a scope decided.\n", display.Count(c.Overruled, "call"))
	}
	if c.Unjudged > 0 {
		fmt.Fprintf(w, "Not judged: %s that the log does not hold whole.\n", display.Count(c.Unjudged, "record"))
	}
	if c.Masked > 0 {
		fmt.Fprintf(w, "Judged with %s in the place of a secret: %s.\n", audit.Placeholder, display.Count(c.Masked, "call"))
	}
}

func source(o api.Ruling) string {
	if o.Line == 0 {
		return o.Rule
	}
	return fmt.Sprintf("%s  (%s:%d)", o.Rule, o.File, o.Line)
}
