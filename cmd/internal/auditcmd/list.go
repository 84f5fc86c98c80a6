package auditcmd

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/audit"
)

// pollEvery is how often "tail -f" looks for new records.
const pollEvery = 200 * time.Millisecond

// A listing is what ls and tail have in common.
type listing struct {
	selection
	last   uint
	asJSON bool
}

func (l *listing) addFlags(cmd *cobra.Command, last uint, lastUsage string) {
	l.selection.addFlags(cmd)
	cmd.Flags().UintVarP(&l.last, "lines", "n", last, lastUsage)
	cmd.Flags().BoolVar(&l.asJSON, "json", false, "print each record whole, as a line of JSON")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
}

func list(open opener) *cobra.Command {
	var l listing
	cmd := &cobra.Command{
		Use:     "ls [TEXT]",
		Aliases: []string{"list"},
		Short:   "List records, each call with its result",
		Long: `List the last records that match, oldest first. TEXT is looked for literally, in
upper or lower case. A call with the status no_result is still running, or was
interrupted.`,
		Example: `  cordon audit ls --session last
  cordon audit ls --action deny --since 7d -n 0
  cordon audit ls 'git push'`,
		RunE: open.with(func(cmd *cobra.Command, log *audit.Log, args []string) error {
			f, err := l.filter(log, args)
			if err != nil {
				return err
			}
			f.Join = f.Kind != audit.KindResult
			if l.last > 0 {
				if f.After, err = startOfLast(log, f, l.last); err != nil {
					return err
				}
			}
			if f.After > 0 && !l.asJSON {
				defer fmt.Fprintf(cmd.ErrOrStderr(), "These are the last %d. -n 0 lists all.\n", l.last)
			}
			last, err := l.print(cmd.OutOrStdout(), log, f, true)
			if err == nil && last == f.After && !l.asJSON {
				fmt.Fprintln(cmd.ErrOrStderr(), "No record matches.")
			}
			return err
		}),
	}
	l.addFlags(cmd, 50, "list the last `N`, or with 0 all")
	return cmd
}

func tail(open opener) *cobra.Command {
	var l listing
	var follow bool
	cmd := &cobra.Command{
		Use:   "tail [TEXT]",
		Short: "Print the newest records, and with -f those that follow",
		Long: `Print records as they were written: a call when it is decided, and its result
when it ends.`,
		Example: `  cordon audit tail -f --action deny`,
		RunE: open.with(func(cmd *cobra.Command, log *audit.Log, args []string) error {
			f, err := l.filter(log, args)
			if err != nil {
				return err
			}
			if f.After, err = startOfLast(log, f, l.last); err != nil {
				return err
			}
			for heading := true; ; {
				// With a bound, what did not match need not be looked at again.
				head, err := log.Head()
				if err != nil {
					return err
				}
				f.Before = head.Seq + 1
				last, err := l.print(cmd.OutOrStdout(), log, f, heading)
				if err != nil || !follow {
					return err
				}
				heading, f.After = heading && last == f.After, head.Seq
				select {
				case <-cmd.Context().Done():
					return nil
				case <-time.After(pollEvery):
				}
			}
		}),
	}
	l.addFlags(cmd, 10, "start with the last `N`")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "wait for more")
	return cmd
}

// startOfLast returns the number of the record before the last n that match, or 0.
func startOfLast(log *audit.Log, f audit.Filter, n uint) (int64, error) {
	f.Newest = true
	for e, err := range log.Records(f) {
		if err != nil || n == 0 {
			return e.Seq, err
		}
		n--
	}
	return 0, nil
}

// print returns the number of the last record that it printed, or else f.After.
func (l *listing) print(w io.Writer, log *audit.Log, f audit.Filter, heading bool) (int64, error) {
	last := f.After
	for e, err := range log.Records(f) {
		switch {
		case err != nil:
		case l.asJSON:
			err = display.WriteJSON(w, e)
		default:
			if heading && last == f.After {
				printHeading(w)
			}
			err = printRow(w, e, f.Join)
		}
		if err != nil {
			return last, err
		}
		last = e.Seq
	}
	return last, nil
}
