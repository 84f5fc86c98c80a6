// Package imagecmd is "cordon image".
package imagecmd

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/images/oci"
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
		Short: "Get, build and manage the images that sandboxes run in",
		Long: `An OCI image, such as python:3.13, comes from a registry or a file, and runs in
every Linux tier. It is pulled on first use.

A VM image is a guest kernel and a root file system, made from Debian's packages.
The image "base" has bash, coreutils, git, curl, make and python3, and is built
on first use. A recipe adds packages to it, or brings another kernel.

Images are kept in $CORDON_IMAGES, by default $CORDON_HOME/images.`,
		Example: `  cordon image pull python:3.13
  docker save app:dev | cordon image import -
  cordon image build node.yaml
  cordon run --tier microvm --image node -- npm test`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	c := commands{open, ctx}
	cmd.AddCommand(c.pull(), c.importFiles(), c.build(), c.list(), c.remove(), c.prune())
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
	// Offer those that can be read.
	built, _ := store.List()
	pulled, _ := oci.Open(store.Dir()).List()
	var names []cobra.Completion
	for _, info := range built {
		names = append(names, info.Name)
	}
	for _, info := range pulled {
		names = append(names, oci.Familiar(info.Name))
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, prefix) || slices.Contains(given, name)
	}), cobra.ShellCompDirectiveNoFileComp
}
