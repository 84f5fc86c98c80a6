// Package policycmd is "cordon policy".
package policycmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/supervisor/policy"
)

// A Change is an edit that was made to a policy file.
type Change struct {
	File, Summary string
	// OldHash is empty if there was no file, or it did not load.
	OldHash, NewHash string
}

type commands struct {
	record func(Change) error
	find   func(named string) (policy.Policy, *policy.Policy, error)
	// exit ends the program after a check that found faults, which is no failure of Cordon's.
	exit func(status int)
}

// Command returns "cordon policy". It calls record after each change to a file.
func Command(record func(Change) error, extra ...*cobra.Command) *cobra.Command {
	return commands{record, policy.Find, os.Exit}.root(extra...)
}

func (c commands) root(extra ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Write, test and explain the policy that decides which calls run",
		Long: `A policy gives each call an action: allow, ask or deny. It is the file named by
--policy, else your own, ~/.config/cordon/policy.yaml. It can only narrow the
machine's ceiling, ` + policy.CeilingFile + `.`,
		Example: `  cordon policy init careful
  cordon policy deny 'Bash(git push *)' --reason 'Pushes go through review.'
  cordon policy explain 'Bash(git -C . push)'
  cordon policy check`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(c.initialize(), c.check(), c.explain(), c.add(policy.Allow), c.add(policy.Ask), c.add(policy.Deny), c.remove(), c.importSettings(), schemaCommand())
	cmd.AddCommand(extra...)
	return cmd
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema of the policy file, for editors",
		Long: `Print a JSON Schema of the policy file. Save it beside the policy, and begin the
policy with this line to have an editor complete and check it:

  # yaml-language-server: $schema=policy.schema.json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), policy.Schema())
			return err
		},
	}
}

// A fileName is a flag that refuses "", so that an unset variable does not select the user's own policy.
type fileName string

func (f *fileName) String() string { return string(*f) }
func (f *fileName) Type() string   { return "string" }

func (f *fileName) Set(name string) error {
	if *f = fileName(name); name == "" {
		return errors.New("the policy file's name is empty")
	}
	return nil
}

func fileFlag(cmd *cobra.Command, verb string) *fileName {
	f := new(fileName)
	cmd.Flags().Var(f, "policy", verb+" the policy in `FILE` (default your own)")
	return f
}

// printLine writes one line. It may quote files that others wrote, which must not steer the terminal.
func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return '?'
		}
		return r
	}, fmt.Sprintf(format, args...)))
}
