// Package imagecmd is "cordon image".
package imagecmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/images/vm"
)

type commands struct {
	open func() (*vm.Store, error)
	ctx  func() context.Context
}

// Command returns "cordon image". It calls open and ctx only when a subcommand needs them.
func Command(open func() (*vm.Store, error), ctx func() context.Context) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "image",
		Short: "Build and manage the kernels and root file systems that microVMs boot",
		Long: `An image is a guest kernel and a root file system, made from Debian's packages.
The image "base" has bash, coreutils, git, curl, make and python3, and is built
on first use. A recipe adds packages to it, or brings another kernel.

Images are kept in $CORDON_IMAGES, by default $CORDON_HOME/images.`,
		Example: `  cordon image build
  cordon image build node.yaml
  cordon run --tier microvm --image node -- npm test`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	c := commands{open, ctx}
	cmd.AddCommand(c.build(), c.list(), c.remove(), c.prune())
	return cmd
}

func (c commands) withStore(run func(*cobra.Command, *vm.Store, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		store, err := c.open()
		if err != nil {
			return err
		}
		return run(cmd, store, args)
	}
}

func (c commands) completeNames(_ *cobra.Command, given []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	store, err := c.open()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	infos, _ := store.List() // Offer those that can be read.
	var names []cobra.Completion
	for _, info := range infos {
		if strings.HasPrefix(info.Name, prefix) && !slices.Contains(given, info.Name) {
			names = append(names, info.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func size(bytes int64) string {
	switch {
	case bytes == 0:
		return "0 B"
	case bytes < 1<<20:
		return fmt.Sprintf("%.0f KiB", float64(bytes)/(1<<10))
	case bytes < 1<<30:
		return fmt.Sprintf("%.0f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
}
