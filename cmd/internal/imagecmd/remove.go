package imagecmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/pull"
	"github.com/cordon-run/cordon/images/vm"
)

func (c commands) remove() *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME...",
		Aliases: []string{"remove"},
		Short:   "Remove images and their snapshots",
		Long: `Remove images and their snapshots. A part that another image has stays. So does
one that a sandbox is using, until the next "cordon image prune".`,
		Args: func(_ *cobra.Command, names []string) error {
			if len(names) == 0 {
				return errors.New(`name the images to remove (see "cordon image ls")`)
			}
			return nil
		},
		ValidArgsFunction: c.completeNames,
		RunE: c.withStore(func(cmd *cobra.Command, store *vm.Store, names []string) error {
			ctx := c.ctx()
			var errs []error
			for _, name := range names {
				freed, err := removeEither(ctx, store, name)
				if errs = append(errs, err); err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "Removed %s. %s\n", name, report(freed))
				}
			}
			return errors.Join(errs...)
		}),
	}
}

// removeEither takes a bare word for a VM image's name if there is one.
func removeEither(ctx context.Context, store *vm.Store, name string) (vm.Freed, error) {
	if !oci.IsReference(name) {
		if freed, err := store.Remove(ctx, name); !errors.Is(err, vm.ErrUnknown) || name == vm.Base {
			return freed, err
		}
	}
	freed, err := oci.Open(store.Dir()).Remove(ctx, name)
	if errors.Is(err, oci.ErrUnknown) { // Its advice is to get the image.
		err = fmt.Errorf(`%w: %q (see "cordon image ls")`, vm.ErrUnknown, name)
	}
	return vm.Freed(freed), err
}

func (c commands) prune() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove what no image needs",
		Long: `Remove the parts that no image has, what killed builds and pulls left, and the
snapshots that have been unused for a week. Images stay, as does all that is in
use.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.withStore(func(cmd *cobra.Command, store *vm.Store, _ []string) error {
			ctx := c.ctx()
			freed, err := store.Prune(ctx, all)
			more, failure := oci.Open(store.Dir()).Prune(ctx)
			freed.Bytes, freed.InUse = freed.Bytes+more.Bytes, freed.InUse+more.InUse
			if err = errors.Join(err, failure); err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), report(freed))
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "remove every snapshot that is not in use")
	return cmd
}

func report(freed vm.Freed) string {
	text := "Freed " + pull.Size(freed.Bytes) + "."
	if freed.InUse > 0 {
		text += ` Some files are in use; "cordon image prune" will remove them afterwards.`
	}
	return text
}
