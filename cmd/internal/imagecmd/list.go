package imagecmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/images/vm"
)

func (c commands) list() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the images",
		Long: `List the images. A size counts the kernel and the root file system, which
other images may share. An incomplete image is rebuilt when it is next used.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.withStore(func(cmd *cobra.Command, store *vm.Store, _ []string) error {
			infos, err := store.List()
			switch {
			case len(infos) == 0 && err != nil:
				return err
			case asJSON:
				return errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(append([]vm.Info{}, infos...)))
			case len(infos) == 0:
				fmt.Fprintln(cmd.ErrOrStderr(), `There are no images. "cordon image build" builds base, as does its first use.`)
				return nil
			}
			return errors.Join(err, printTable(cmd.OutOrStdout(), infos))
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array, with each image's recipe")
	return cmd
}

func printTable(w io.Writer, infos []vm.Info) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tID\tKERNEL\tSIZE\tSNAPSHOTS\tAGE")
	for _, info := range infos {
		built := "-"
		if !info.Built.IsZero() {
			built = age(time.Since(info.Built))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n",
			info.Name, cmp.Or(info.ID, "incomplete"), cmp.Or(info.KernelRelease, "-"), size(info.Size), size(info.DerivedSize), built)
	}
	return table.Flush()
}

func age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Hour:
		return fmt.Sprintf("%dm", max(d, 0)/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}
