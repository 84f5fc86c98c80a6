package auditcmd

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/audit"
)

func verify(open opener) *cobra.Command {
	var heads []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check that no record was changed, removed or inserted",
		Long: `Check the log's hash chain, or that of an exported FILE ("-" is standard input).
The exit status is 1 if it is damaged.

Whoever can write the log can also rewrite the whole chain. To catch that, keep
the head that this prints where they cannot write, and give it to --head later.`,
		Example: `  cordon audit verify
  cordon audit verify --head "$(cat /mnt/safe/head)"
  cordon audit verify audit.jsonl`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			kept := make([]audit.Head, len(heads))
			for i, text := range heads {
				if kept[i], err = audit.ParseHead(text); err != nil {
					return fmt.Errorf("--head: %w", err)
				}
			}
			report, err := check(cmd, open, args, kept)
			if err != nil {
				return err
			}
			return printReport(cmd, report, asJSON)
		},
	}
	cmd.Flags().StringArrayVar(&heads, "head", nil, "also check that the chain has this `SEQ:HASH`, from an earlier verify")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

func check(cmd *cobra.Command, open opener, args []string, kept []audit.Head) (audit.Report, error) {
	if len(args) == 0 {
		log, err := open()
		if errors.Is(err, audit.ErrDamaged) {
			return audit.Report{Problems: []string{err.Error()}}, nil
		} else if err != nil {
			return audit.Report{}, err
		}
		report, err := log.Verify(kept...)
		return report, errors.Join(err, log.Close())
	}
	if args[0] == "-" {
		return audit.VerifyExport(cmd.InOrStdin(), kept...)
	}
	f, err := os.Open(args[0])
	if err != nil {
		return audit.Report{}, err
	}
	defer f.Close()
	return audit.VerifyExport(f, kept...)
}

// A verdict is a report as --json prints it.
type verdict struct {
	OK       bool     `json:"ok"`
	Records  int64    `json:"records"`
	First    int64    `json:"first"`
	Head     string   `json:"head"`
	Problems []string `json:"problems"`
}

func printReport(cmd *cobra.Command, r audit.Report, asJSON bool) (err error) {
	w := cmd.OutOrStdout()
	if r.More > 0 {
		r.Problems = append(r.Problems, fmt.Sprintf("and %d more", r.More))
	}
	switch {
	case asJSON:
		err = display.WriteJSON(w, verdict{len(r.Problems) == 0, r.Records, r.First, r.Head.String(), append([]string{}, r.Problems...)})
	case len(r.Problems) > 0:
		for _, problem := range r.Problems {
			fmt.Fprintln(w, escape(problem))
		}
	case r.Records == 0:
		fmt.Fprintln(w, "There are no records.")
	default:
		fmt.Fprintf(w, "The chain is whole: %s, from %d to %d.\nhead %s\n", display.Count(r.Records, "record"), r.First, r.Head.Seq, r.Head)
	}
	if err == nil && len(r.Problems) > 0 {
		exit(1)
	}
	return err
}
