package policycmd

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/cmd/internal/trial"
	"github.com/cordon-run/cordon/supervisor/policy"
)

type checkReport struct {
	OK       bool              `json:"ok"`
	File     string            `json:"file,omitempty"`
	Ceiling  string            `json:"ceiling,omitempty"`
	Rules    int               `json:"rules"`
	Tests    int               `json:"tests"`
	Errors   policy.FileErrors `json:"errors"`
	Warnings []policy.Warning  `json:"warnings"`
}

func (c commands) check() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a policy, and run its tests",
		Long: `Check a policy, by default your own, and run its tests. Warn of rules that have
no effect, and of what the machine's ceiling overrides. The exit status is 1 if
the policy would not load; warnings leave it 0.`,
		Args: cobra.MaximumNArgs(1),
	}
	file := fileFlag(cmd, "check")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			if *file != "" {
				return errors.New("name the policy once, with or without --policy")
			}
			if err := file.Set(args[0]); err != nil {
				return err
			}
		}
		report, err := c.examine(file.String())
		if err != nil {
			return err
		}
		if asJSON {
			err = display.WriteJSON(cmd.OutOrStdout(), report)
		} else {
			report.print(cmd.OutOrStdout(), cmd.ErrOrStderr())
		}
		if err == nil && !report.OK {
			c.exit(1)
		}
		return err
	}
	return cmd
}

func (c commands) examine(named string) (checkReport, error) {
	report := checkReport{File: named, Errors: policy.FileErrors{}, Warnings: []policy.Warning{}}
	p, ceiling, err := c.find(named)
	if errors.As(err, &report.Errors) {
		return report, nil
	} else if err != nil {
		return report, err
	}
	report.OK, report.File, report.Rules, report.Tests = true, p.File, len(p.Rules), len(p.Tests)
	if ceiling != nil && ceiling.File != p.File {
		report.Ceiling = ceiling.File
	}
	report.Warnings = append(append(report.Warnings, trial.Warnings(p, ceiling)...), trial.FileWarnings(p)...)
	return report, nil
}

func (r checkReport) print(stdout, stderr io.Writer) {
	for _, fault := range r.Errors {
		printLine(stderr, "%v", fault)
	}
	for _, w := range r.Warnings {
		printWarning(stderr, w)
	}
	switch {
	case !r.OK:
	case r.File == "":
		printLine(stdout, `You have no policy file, so the built-in one applies. "cordon policy init" writes one.`)
	default:
		printLine(stdout, "%s is valid: %s, %s passed, %s.", r.File, display.Count(r.Rules, "rule"), display.Count(r.Tests, "test"), display.Count(len(r.Warnings), "warning"))
	}
	if r.Ceiling != "" {
		printLine(stdout, "It applies within the ceiling %s.", r.Ceiling)
	}
}

func printWarning(to io.Writer, w policy.Warning) {
	text := fmt.Sprintf("warning: %s: %s", w.Rule, w.Message)
	if w.File != "" {
		text = trial.Location(w.File, w.Line) + ": " + text
	}
	printLine(to, "%s", text)
}
