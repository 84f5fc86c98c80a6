// Package tokencmd is "cordon token".
package tokencmd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/api"
)

// Command returns the command.
func Command() *cobra.Command {
	return connect.Group(&cobra.Command{
		Use:   "token",
		Short: "Issue and revoke the tokens of a server's clients",
		Long: `An agent makes sessions, and sees only its own. A commenter reads published
artifacts and comments on them. A viewer reads all, and changes nothing. An admin
also answers approvals, edits the policy and issues tokens.

` + connect.Where,
		Example: `  CORDON_TOKEN=$(cordon token new builder) my-agent
  E2B_API_KEY=$(cordon token new app --e2b) my-app
  cordon token new dashboard --role viewer --lifetime 30d
  cordon token rm builder`,
	}, newCommand(), listCommand(), removeCommand())
}

func newCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "new NAME", Short: "Issue a token, and print its secret, which is never shown again", Args: connect.Takes(1, 1)}
	var n api.NewToken
	roles := []string{string(api.Agent), string(api.Commenter), string(api.Viewer), string(api.Admin)}
	role := cmd.Flags().String("role", roles[0], "what it may do, as a `ROLE`: agent, commenter, viewer or admin")
	cmd.Flags().Var(connect.Millis{MS: &n.LifetimeMS}, "lifetime", "let it expire after this long (default never)")
	cmd.Flags().BoolVar(&n.E2B, "e2b", false, "give it the form that E2B's SDKs accept as E2B_API_KEY")
	asJSON := cmd.Flags().Bool("json", false, "print the token as JSON")
	_ = cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(roles, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	cmd.RunE = connect.Run(func(ctx context.Context, link *connect.Link, args []string) error {
		if !slices.Contains(roles, *role) {
			return fmt.Errorf("--role %q: choose agent, commenter, viewer or admin", *role)
		}
		n.Name, n.Role = args[0], api.Role(*role)
		token, err := link.NewToken(ctx, n)
		if err != nil {
			return err
		} else if *asJSON {
			return display.JSON(token)
		}
		_, err = fmt.Println(display.Line(token.Secret))
		return err
	})
	return cmd
}

func listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: "List the tokens that were issued", Args: connect.Takes(0, 0)}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array")
	cmd.RunE = connect.Run(func(ctx context.Context, link *connect.Link, _ []string) error {
		tokens, err := link.Tokens(ctx)
		if err != nil {
			return err
		} else if *asJSON {
			return display.JSON(tokens)
		}
		var rows [][]string
		for _, t := range tokens {
			rows = append(rows, []string{t.Name, string(t.Role), display.When(t.CreatedAt), cmp.Or(display.When(t.ExpiresAt), "never")})
		}
		return display.Table("NAME ROLE ISSUED EXPIRES", rows)
	})
	return cmd
}

func removeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME...",
		Aliases: []string{"remove"},
		Short:   "Revoke tokens",
		Long:    "Revoke tokens, and end their open requests. Their sessions stay, and belong to the next token of the same name.",
		Args:    connect.Takes(1, math.MaxInt),
		RunE: connect.Run(connect.Each(func(ctx context.Context, link *connect.Link, name string) error {
			return link.RemoveToken(ctx, name)
		})),
	}
}
