package sessioncmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/vfs"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff SESSION",
		Short: "Print a session's changes, as a patch for git apply",
		Args:  connect.Takes(1, 1),
	}
	names := cmd.Flags().Bool("name-only", false, "list the changed paths")
	kinds := cmd.Flags().Bool("name-status", false, "list them, each after added, modified or deleted")
	asJSON := cmd.Flags().Bool("json", false, "list them as a JSON array")
	cmd.MarkFlagsMutuallyExclusive("name-only", "name-status", "json")
	cmd.RunE = inSession(func(ctx context.Context, c *api.Client, session string, _ []string) error {
		if !*names && !*kinds && !*asJSON {
			return display.Content(func(w io.Writer) error { return c.Diff(ctx, session, w) })
		}
		changes, err := c.Changes(ctx, session)
		if err != nil {
			return err
		} else if *asJSON {
			return display.JSON(changes)
		}
		var list strings.Builder
		for _, change := range changes {
			if *kinds {
				list.WriteString(display.Line(string(change.Kind)) + "\t")
			}
			list.WriteString(display.Path(change.Path) + "\n")
		}
		_, err = fmt.Print(list.String())
		return err
	})
	return cmd
}

// adviceForRun ends the refusal to apply an empty workspace.
const adviceForRun = "use --diff or --out"

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply SESSION",
		Short: "Write a session's changes to the host folder",
		Long:  "Write a session's changes to the host folder: all, or none if the host has changed one of the same paths. The session goes on.",
		Args:  connect.Takes(1, 1),
	}
	include := cmd.Flags().StringArray("include", nil, "also apply `PATH`, which would be held back (a git hook, git config)")
	reviewed := cmd.Flags().String("reviewed", "", "end the session's processes, and apply only if its diff still has this `SHA256`")
	asJSON := cmd.Flags().Bool("json", false, "print what was done as JSON")
	cmd.RunE = inSession(func(ctx context.Context, c *api.Client, session string, _ []string) error {
		digest, _, _ := strings.Cut(*reviewed, " ") // sha256sum adds a name.
		if digest == "" && cmd.Flags().Changed("reviewed") {
			return errors.New("--reviewed is empty; give the SHA-256 of what cordon session diff printed")
		}
		done, err := c.Apply(ctx, session, api.ApplyRequest{Include: *include, Reviewed: digest})
		switch p, refused := errors.AsType[*api.Problem](err); {
		case refused && len(p.Paths) > 0:
			return conflict(p.Paths)
		case refused && strings.HasSuffix(p.Detail, adviceForRun):
			return errors.New(strings.TrimSuffix(p.Detail, adviceForRun) + "use cordon session diff or download")
		case err != nil:
			return err
		case *asJSON:
			return display.JSON(done)
		}
		for _, note := range cli.DescribeApplied(vfs.Applied{Changes: done.Changes, Held: done.Held, Repository: done.Repository}) {
			cli.Say("%s", strings.Replace(note, "with --apply-include PATH", "with --include PATH", 1))
		}
		return nil
	})
	return cmd
}

// conflict does not advise the patch: it is against the host's present files, and would undo their edits.
func conflict(paths []string) error {
	var list strings.Builder
	for _, path := range paths {
		list.WriteString("  " + display.Path(path) + "\n")
	}
	return fmt.Errorf("nothing was applied, as the host has changed %s that the session changed too:\n%s"+
		"The session keeps its changes. Make each path the same on both sides, and apply again: cordon session download and upload carry a file",
		cli.Count(len(paths), "path"), &list)
}

func checkpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "checkpoint SESSION [NAME]",
		Short: "Keep the workspace as it is now, or list or remove checkpoints",
		Example: `  cordon session checkpoint fix before-upgrade   # prints its id
  cordon session checkpoint fix --list
  cordon session checkpoint fix --rm before-upgrade`,
		Args: connect.Takes(1, 2),
	}
	list := cmd.Flags().BoolP("list", "l", false, "list the session's checkpoints, oldest first")
	remove := cmd.Flags().Bool("rm", false, "remove the checkpoint of this name or id")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("list", "rm")
	cmd.RunE = inSession(func(ctx context.Context, c *api.Client, session string, rest []string) error {
		switch {
		case *list && len(rest) > 0:
			return errors.New("--list takes no name")
		case *list:
			return listCheckpoints(ctx, c, session, *asJSON)
		case *remove && len(rest) == 0:
			return errors.New("--rm needs a checkpoint's name or id; --list shows them")
		case *remove:
			return c.RemoveCheckpoint(ctx, session, rest[0])
		}
		made, err := c.Checkpoint(ctx, session, optional(rest))
		if err != nil {
			return err
		} else if *asJSON {
			return display.JSON(made)
		}
		_, err = fmt.Println(display.Line(made.ID))
		return err
	})
	return cmd
}

func listCheckpoints(ctx context.Context, c *api.Client, session string, asJSON bool) error {
	all, err := c.Checkpoints(ctx, session)
	if err != nil {
		return err
	} else if asJSON {
		return display.JSON(all)
	}
	var rows [][]string
	for _, checkpoint := range all {
		rows = append(rows, []string{checkpoint.ID, display.When(checkpoint.CreatedAt), checkpoint.Name})
	}
	return display.Table("ID MADE NAME", rows)
}

func rollbackCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rollback SESSION CHECKPOINT",
		Short: "Return the workspace to a checkpoint",
		Long: `Return the workspace to a checkpoint, or with "start" undo every change. The session's
processes end. Its checkpoints stay, later ones too, and the host folder is not touched.`,
		Example: "  cordon session rollback fix before-upgrade",
		Args:    connect.Takes(2, 2),
		RunE: inSession(func(ctx context.Context, c *api.Client, session string, rest []string) error {
			return c.Rollback(ctx, session, rest[0])
		}),
	}
}
