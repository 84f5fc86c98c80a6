package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/supervisor"
)

func artifactCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "artifact", Short: "Publish files for comment, and read what calls produced"}
	cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(&cobra.Command{
		Use:     "cat ID",
		Short:   "Print a file or the long output that a call produced",
		Long:    "Print a file or the long output that a call produced. One that this machine lacks is looked for on the server in $CORDON_URL.",
		Example: `  cordon artifact cat "$(cordon run --json -- make | jq -r .stdout.artifact)" | less`,
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return WithSupervisor(TierOptions{}, func(sup *supervisor.Supervisor) error {
				f, err := sup.OpenArtifact(args[0])
				if err != nil && extras != nil && extras.PrintArtifact != nil {
					return extras.PrintArtifact(args[0], err)
				} else if err != nil {
					return err
				}
				defer f.Close()
				_, err = io.Copy(os.Stdout, f)
				return err
			})
		},
	})
	if extras != nil {
		cmd.AddCommand(extras.ArtifactCommands...)
	}
	return cmd
}
