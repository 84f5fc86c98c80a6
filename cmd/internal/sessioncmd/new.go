package sessioncmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/api"
)

const defaultIdle, defaultLifetime = " (default 30m, or the server's)", " (default 24h, or the server's)"

// addTerms takes the words for the defaults.
func addTerms(cmd *cobra.Command, idle, lifetime string) *api.Terms {
	t, f := new(api.Terms), cmd.Flags()
	f.SortFlags = false
	f.StringVar(&t.Name, "name", "", "let `NAME` stand for the session's id")
	f.Var(connect.Millis{MS: &t.IdleTimeoutMS}, "idle-timeout", "end its processes after this long with no command"+idle)
	f.Var(connect.Millis{MS: &t.LifetimeMS}, "lifetime", "take commands for this long"+lifetime)
	return t
}

func printSession(s api.Session, asJSON bool) error {
	if asJSON {
		return display.JSON(s)
	}
	_, err := fmt.Println(display.Line(s.ID))
	return err
}

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new",
		Short: "Make a session, and print its id",
		Long: `Make a session, and print its id.

On a server, folders are the server's, and the flags can only narrow its policy.`,
		Example: `  cordon session new --name fix --allow preset:npm
  id=$(cordon session new --empty --image python:3.13 --lifetime 2h)`,
		Args: connect.Takes(0, 0),
	}
	terms := addTerms(cmd, defaultIdle, defaultLifetime)
	asJSON := cmd.Flags().Bool("json", false, "print the session as JSON")
	flags := cli.AddSessionFlags(cmd)
	cmd.RunE = connect.Run(func(ctx context.Context, link *connect.Link, _ []string) error {
		n, err := describe(ctx, link, cmd, flags)
		if err != nil {
			return err
		}
		n.Terms = *terms
		return link.Anew(func(c *api.Client) error {
			s, err := c.NewSession(ctx, n)
			if err != nil {
				return err
			}
			if n.Workspace == "" && s.Workspace != "" {
				cli.Say("The workspace is the server's own: %s", display.Line(workspaceOf(s)))
			}
			return printSession(s, *asJSON)
		})
	})
	return cmd
}

func describe(ctx context.Context, link *connect.Link, cmd *cobra.Command, flags *cli.SessionFlags) (n api.NewSession, err error) {
	f := cmd.Flags()
	n.Empty, _ = f.GetBool("empty") // It is a session flag.
	var serversOwn bool
	if link.Remote() && !n.Empty && !f.Changed("workspace") {
		info, err := link.Info(ctx)
		if err != nil {
			return n, err
		}
		if serversOwn = info.Workspace != "" && !sharedHere(info.Shares); serversOwn {
			_ = f.Set("workspace", info.Workspace) // So that Spec does not judge the current folder.
		}
	}
	if n.Session, err = flags.Spec(); err != nil {
		return n, err
	}
	if serversOwn {
		n.Workspace = ""
	}
	files := slices.DeleteFunc(append([]string{n.PolicyFile}, n.ScopeFiles...), func(file string) bool { return file == "" })
	if link.Remote() {
		return n, connect.EnclosePolicy(&n.Session, files)
	}
	for _, file := range files {
		// A descriptor's path would mean another file in the keeper.
		passing := slices.ContainsFunc([]string{"/dev/fd/", "/dev/stdin", "/proc/self/"}, func(prefix string) bool { return strings.HasPrefix(file, prefix) })
		if info, err := os.Stat(file); passing || err == nil && !info.Mode().IsRegular() {
			return n, fmt.Errorf("a session reads its policy again for as long as it lasts, so %s will not do; save the policy in a file", file)
		}
	}
	return n, nil
}

// sharedHere reports whether the current folder is in one of a server's.
func sharedHere(shares []api.Share) bool {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return err == nil && slices.ContainsFunc(shares, func(share api.Share) bool {
		rel, err := filepath.Rel(share.Path, dir)
		return err == nil && filepath.IsLocal(rel)
	})
}

func forkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "fork SESSION [CHECKPOINT]",
		Short:   "Make a session with a copy of another's changes, and print its id",
		Example: "  cordon session fork fix --name other-way",
		Args:    connect.Takes(1, 2),
	}
	terms := addTerms(cmd, defaultIdle, defaultLifetime)
	asJSON := cmd.Flags().Bool("json", false, "print the session as JSON")
	cmd.RunE = inSession(func(ctx context.Context, c *api.Client, session string, rest []string) error {
		s, err := c.Fork(ctx, session, api.Fork{Terms: *terms, Checkpoint: optional(rest)})
		if err != nil {
			return err
		}
		return printSession(s, *asJSON)
	})
	return cmd
}

func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
