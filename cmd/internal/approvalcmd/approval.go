// Package approvalcmd is "cordon approval".
package approvalcmd

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// Command returns the command.
func Command() *cobra.Command {
	return connect.Group(&cobra.Command{
		Use:   "approval",
		Short: "Answer for the calls and connections that the policy asks about",
		Long:  "An approval is bound to one exact call in one session. Only an admin answers it.\n\n" + connect.Where,
		Example: `  cordon approval ls
  cordon approval show ap_7hq2xk4mw3ty
  cordon approval allow ap_7hq2xk4mw3ty --scope session
  cordon approval deny ap_7hq2xk4mw3ty --reason 'Deploy from CI.'`,
	}, listCommand(), showCommand(), allowCommand(), denyCommand())
}

// choice adds a flag whose default is its first value.
func choice(cmd *cobra.Command, name, usage string, values ...string) (read func() (string, error)) {
	value := cmd.Flags().String(name, values[0], usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return func() (string, error) {
		if !slices.Contains(values, *value) {
			return "", fmt.Errorf("--%s %q: choose one of %q", name, *value, values)
		}
		return *value, nil
	}
}

func listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: "List the approvals that are pending, oldest first", Args: connect.Takes(0, 0)}
	readState := choice(cmd, "state", "list those in `STATE`: pending, granted, denied or expired", "pending", "granted", "denied", "expired")
	all := cmd.Flags().BoolP("all", "a", false, "list those in any state")
	session := cmd.Flags().String("session", "", "list only those of `SESSION`")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array")
	cmd.MarkFlagsMutuallyExclusive("state", "all")
	cmd.RunE = connect.Run(func(ctx context.Context, link *connect.Link, _ []string) error {
		state, err := readState()
		if err != nil {
			return err
		} else if *all {
			state = ""
		}
		approvals, err := link.Approvals(ctx, *session, supervisor.Outcome(state))
		if err != nil {
			return err
		} else if *asJSON {
			return display.JSON(approvals)
		}
		names, err := sessionNames(ctx, link)
		if err != nil {
			return err
		}
		var rows [][]string
		for _, a := range approvals {
			rows = append(rows, []string{a.ID, names.of(a.Session), stateOf(a), display.When(a.CreatedAt), brief(a)})
		}
		return display.Table("ID SESSION STATE ASKED WHAT", rows)
	})
	return cmd
}

// names holds sessions by their ids.
type names map[string]api.Session

func sessionNames(ctx context.Context, link *connect.Link) (names, error) {
	sessions, err := link.Sessions(ctx)
	n := names{}
	for _, s := range sessions {
		n[s.ID] = s
	}
	return n, err
}

// of names the owner too, since one agent can give its session the name of another's.
func (n names) of(id string) string {
	s, known := n[id]
	if !known {
		return id
	} else if s.Name != "" {
		id = s.Name
	}
	return id + " (" + s.Owner + ")"
}

func showCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show exactly what an approval is for", Args: connect.Takes(1, 1)}
	asJSON := cmd.Flags().Bool("json", false, "print it as JSON")
	cmd.RunE = connect.Run(func(ctx context.Context, link *connect.Link, args []string) error {
		a, err := link.Approval(ctx, args[0])
		if err != nil {
			return err
		} else if *asJSON {
			return display.JSON(a)
		}
		session, err := link.Session(ctx, a.Session)
		if err != nil {
			return err
		}
		var offer string
		if a.State == supervisor.Pending {
			offer = link.RuleFor(a.ID)
		}
		_, err = fmt.Print(describe(a, session, offer))
		return err
	})
	return cmd
}

func allowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "allow ID...",
		Short: "Grant approvals",
		Long: `Grant approvals. A call that is waiting goes on; any other runs when it is sent again.

  once     the call runs one time
  session  the same call runs whenever this session sends it
  rule     a rule that allows such calls is added to the policy's file`,
	}
	readScope := choice(cmd, "scope", "how far the grant holds, as a `SCOPE`: once, session or rule", "once", "session", "rule")
	return answering(cmd, "record `TEXT` with the grant", func(ctx context.Context, link *connect.Link, id, reason string) (api.ApprovalRecord, error) {
		scope, err := readScope()
		if err != nil {
			return api.ApprovalRecord{}, err
		}
		return link.Allow(ctx, id, api.Grant{Scope: supervisor.ApprovalScope(scope), Reason: reason})
	})
}

func denyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "deny ID...", Short: "Refuse approvals, or take back grants that are not used up"}
	return answering(cmd, "tell the model `TEXT`", func(ctx context.Context, link *connect.Link, id, reason string) (api.ApprovalRecord, error) {
		return link.Deny(ctx, id, api.Denial{Reason: reason})
	})
}

func answering(cmd *cobra.Command, reasonUsage string, answer func(ctx context.Context, link *connect.Link, id, reason string) (api.ApprovalRecord, error)) *cobra.Command {
	reason := cmd.Flags().String("reason", "", reasonUsage)
	asJSON := cmd.Flags().Bool("json", false, "print each approval as a line of JSON")
	cmd.Args = connect.Takes(1, math.MaxInt)
	cmd.RunE = connect.Run(connect.Each(func(ctx context.Context, link *connect.Link, id string) error {
		a, err := answer(ctx, link, id, *reason)
		if err != nil {
			return err
		} else if *asJSON {
			return display.JSON(a)
		}
		cli.Say("%s", display.Line(fmt.Sprintf("%s is %s: %s", a.ID, stateOf(a), brief(a))))
		if a.Rule != "" {
			cli.Say("The policy now allows %s", display.Line(a.Rule))
		}
		return nil
	}))
	return cmd
}
