package imagecmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/pull"
	"github.com/cordon-run/cordon/images/vm"
)

func (c commands) list() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the images",
		Long: `List the VM images, and then the OCI images. A size counts files that other
images may share. An incomplete VM image is rebuilt when it is next used, and an
incomplete OCI image must be pulled or imported again.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.withStore(func(cmd *cobra.Command, store *vm.Store, _ []string) error {
			built, err := store.List()
			pulled, failure := oci.Open(store.Dir()).List()
			err = errors.Join(err, failure)
			out := cmd.OutOrStdout()
			switch none := len(built)+len(pulled) == 0; {
			case none && err != nil:
				return err
			case asJSON:
				return errors.Join(err, printJSON(out, built, pulled))
			case none:
				fmt.Fprintln(cmd.ErrOrStderr(), `There are no images. "cordon image pull" gets one, and "cordon image build" builds base.`)
				return nil
			}
			return errors.Join(err, printTables(out, built, pulled))
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array, with each image's recipe or settings")
	return cmd
}

func printJSON(w io.Writer, built []vm.Info, pulled []oci.Info) error {
	type vmRow struct {
		Kind string `json:"kind"`
		vm.Info
	}
	type ociRow struct {
		Kind string `json:"kind"`
		oci.Info
	}
	rows := []any{}
	for _, info := range built {
		rows = append(rows, vmRow{"vm", info})
	}
	for _, info := range pulled {
		rows = append(rows, ociRow{"oci", info})
	}
	return json.NewEncoder(w).Encode(rows)
}

func printTables(w io.Writer, built []vm.Info, pulled []oci.Info) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(built) > 0 {
		fmt.Fprintln(table, "NAME\tID\tKERNEL\tSIZE\tSNAPSHOTS\tAGE")
	}
	for _, info := range built {
		made := "-"
		if !info.Built.IsZero() {
			made = age(time.Since(info.Built))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n",
			info.Name, cmp.Or(info.ID, "incomplete"), cmp.Or(info.KernelRelease, "-"), pull.Size(info.Size), pull.Size(info.DerivedSize), made)
	}
	if len(built) > 0 && len(pulled) > 0 {
		fmt.Fprintln(table)
	}
	if len(pulled) > 0 {
		fmt.Fprintln(table, "NAME\tID\tPLATFORM\tSIZE\tAGE")
	}
	for _, info := range pulled {
		fmt.Fprintf(table, "%s\t%.12s\t%s\t%s\t%s\n", oci.Familiar(info.Name),
			cmp.Or(strings.TrimPrefix(info.ID, "sha256:"), "incomplete"), cmp.Or(info.Platform, "-"), pull.Size(info.Size), age(time.Since(info.Added)))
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
