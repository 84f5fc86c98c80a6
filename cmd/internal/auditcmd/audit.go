// Package auditcmd is "cordon audit", and the commands under "cordon policy" that read the log.
package auditcmd

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/supervisor/audit"
)

// An opener gives a command the log, which the command closes.
type opener func() (*audit.Log, error)

// Command returns "cordon audit". It calls open only when a subcommand needs the log.
func Command(open func() (*audit.Log, error)) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Read and verify the record of calls, decisions and changes",
		Long: `Every call, decision, approval, connection, apply and policy change is recorded
in $CORDON_HOME/audit.db, in a hash chain and with secrets masked.`,
		Example: `  cordon audit ls --action deny --since 2h
  cordon audit show 42
  cordon audit tail -f
  cordon audit verify`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(list(open), show(open), tail(open), export(open), verify(open))
	return cmd
}

func (open opener) with(run func(*cobra.Command, *audit.Log, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		log, err := open()
		if err != nil {
			return err
		}
		err = run(cmd, log, args)
		if closing := log.Close(); closing != nil {
			err = errors.Join(err, closing)
		}
		return err
	}
}

// exit ends Cordon with status 1 after a check that came out badly. An error would
// give 125, which says that the check could not be made.
var exit = os.Exit
