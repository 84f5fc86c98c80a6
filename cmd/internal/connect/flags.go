package connect

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/supervisor/policy"
)

// Where is for the help of the commands that use a Link.
const Where = `With $CORDON_URL and $CORDON_TOKEN, these commands are clients of that server.
Without, they need none, and work on all that is in $CORDON_HOME, or on the
fleet whose front runs there.`

// Group gives a command its subcommands.
func Group(cmd *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(subcommands...)
	return cmd
}

// Takes wants from least to most arguments, and answers any others with the usage.
func Takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		}
		return nil
	}
}

// Millis is a flag for a length of time, which the API takes in milliseconds.
type Millis struct{ MS *int64 }

// Type implements pflag.Value, as do String and Set.
func (Millis) Type() string { return "DURATION" }

func (m Millis) String() string {
	if *m.MS == 0 {
		return ""
	}
	return (time.Duration(*m.MS) * time.Millisecond).String()
}

// Set takes what a policy does, such as 90s or 7d.
func (m Millis) Set(text string) error {
	d, err := policy.ParseDuration(text)
	if err == nil && (d < time.Millisecond || d > 3650*24*time.Hour) {
		return errors.New("write a time from 1ms to 3650d")
	}
	*m.MS = d.Milliseconds()
	return err
}
