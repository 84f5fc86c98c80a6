// Package artifactcmd has the subcommands of "cordon artifact" for published artifacts.
package artifactcmd

import (
	"context"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/supervisor/published"
)

// Commands returns them.
func Commands() []*cobra.Command {
	return append([]*cobra.Command{publishCommand(), listCommand(), getCommand(), versionsCommand(), diffCommand(), setCommand(), removeCommand()}, threadCommands()...)
}

// A work is what a command does with the artifact that its first argument names, and the other arguments.
type work func(ctx context.Context, link *connect.Link, id string, args []string) error

func (w work) run(cmd *cobra.Command, least, most int) *cobra.Command {
	cmd.Args = connect.Takes(least, most)
	cmd.RunE = connect.Run(func(ctx context.Context, link *connect.Link, args []string) error {
		id, err := link.PublishedID(args[0])
		if err != nil {
			return err
		}
		return w(ctx, link, id, args[1:])
	})
	return cmd
}

// table prints items as JSON, or a row for each.
func table[T any](asJSON bool, items []T, heading string, row func(T) []string) error {
	if asJSON {
		return display.JSON(items)
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return display.Table(heading, rows)
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

func listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: "List the published artifacts", Args: connect.Takes(0, 0)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = connect.Run(func(ctx context.Context, link *connect.Link, _ []string) error {
		all, err := link.AllPublished(ctx)
		if err != nil {
			return err
		}
		return table(*asJSON, all, "ID NAME VERSION PUBLISHED OPEN WAITING", func(a published.Artifact) []string {
			return []string{a.ID, a.Name, strconv.Itoa(a.Newest.Number), display.When(a.Newest.CreatedAt), strconv.Itoa(a.OpenThreads), strconv.Itoa(a.Waiting)}
		})
	})
	return cmd
}

func getCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "get ID", Short: "Print the newest version"}
	version := cmd.Flags().Uint16("version", 0, "print version `N` instead")
	return work(func(ctx context.Context, link *connect.Link, id string, _ []string) error {
		return display.Content(func(w io.Writer) error { return link.PublishedContent(ctx, id, int(*version), w) })
	}).run(cmd, 1, 1)
}

func versionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "versions ID", Short: "List the versions"}
	asJSON := jsonFlag(cmd)
	return work(func(ctx context.Context, link *connect.Link, id string, _ []string) error {
		all, err := link.Versions(ctx, id)
		if err != nil {
			return err
		}
		return table(*asJSON, all, "VERSION BY PUBLISHED SIZE NOTE", func(v published.Version) []string {
			return []string{strconv.Itoa(v.Number), v.Author.String(), display.When(v.CreatedAt), policy.FormatSize(v.Size), v.Note}
		})
	}).run(cmd, 1, 1)
}

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "diff ID [FROM [TO]]", Short: "Compare two versions, by default the newest with the one before"}
	return work(func(ctx context.Context, link *connect.Link, id string, args []string) (err error) {
		var versions [2]int
		for i, arg := range args {
			if versions[i], err = strconv.Atoi(arg); err != nil || versions[i] < 1 {
				return fmt.Errorf("%q is not a version's number", arg)
			}
		}
		return display.Content(func(w io.Writer) error { return link.PublishedDiff(ctx, id, versions[0], versions[1], w) })
	}).run(cmd, 1, 3)
}

func setCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "set ID --read-only[=false]", Short: "Say whether agents may publish further versions"}
	readOnly := cmd.Flags().Bool("read-only", false, "let no agent publish a version")
	_ = cmd.MarkFlagRequired("read-only") // The flag exists.
	return work(func(ctx context.Context, link *connect.Link, id string, _ []string) error {
		_, err := link.ChangePublished(ctx, id, published.Change{Editable: new(!*readOnly)})
		return err
	}).run(cmd, 1, 1)
}

func removeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rm ID...", Aliases: []string{"remove"}, Short: "Remove published artifacts, with their versions and comments", Args: connect.Takes(1, math.MaxInt),
		RunE: connect.Run(connect.Each(func(ctx context.Context, link *connect.Link, ref string) error {
			id, err := link.PublishedID(ref)
			if err != nil {
				return err
			}
			return link.RemovePublished(ctx, id)
		})),
	}
}
