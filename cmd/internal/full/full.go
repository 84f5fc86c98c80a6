// Package full is cordon with every tier, and the commands whose libraries are slow to start.
package full

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/approvalcmd"
	"github.com/cordon-run/cordon/cmd/internal/artifactcmd"
	"github.com/cordon-run/cordon/cmd/internal/auditcmd"
	"github.com/cordon-run/cordon/cmd/internal/benchcmd"
	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/cmd/internal/hookcmd"
	"github.com/cordon-run/cordon/cmd/internal/imagecmd"
	"github.com/cordon-run/cordon/cmd/internal/local"
	"github.com/cordon-run/cordon/cmd/internal/mcpcmd"
	"github.com/cordon-run/cordon/cmd/internal/policycmd"
	"github.com/cordon-run/cordon/cmd/internal/servecmd"
	"github.com/cordon-run/cordon/cmd/internal/sessioncmd"
	"github.com/cordon-run/cordon/cmd/internal/setupcmd"
	"github.com/cordon-run/cordon/cmd/internal/tokencmd"
	"github.com/cordon-run/cordon/cmd/internal/watchcmd"
	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/pull"
	"github.com/cordon-run/cordon/images/vm"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/container"
	"github.com/cordon-run/cordon/sandbox/microvm"
	"github.com/cordon-run/cordon/supervisor/audit"
)

// Main runs the command line, with the two commands that a fleet changes, and returns the exit status.
func Main(serve, worker *cobra.Command) int {
	return cli.Main(os.Args[1:], &cli.Extras{
		Backends:         backends,
		Pull:             pullImage,
		PrintArtifact:    connect.PrintArtifact,
		ArtifactCommands: artifactcmd.Commands(),
		Shelf:            local.Shelf,
		Commands: []*cobra.Command{
			policycmd.Command(recordChange, auditcmd.Replay(connect.ReadAudit), auditcmd.Suggest(connect.ReadAudit)),
			auditcmd.Command(connect.ReadAudit),
			hookcmd.Command(),
			setupcmd.Command(),
			imagecmd.Command(openImages, cli.Interruptible),
			serve,
			worker,
			servecmd.ConsoleCommand(),
			sessioncmd.Command(),
			approvalcmd.Command(),
			tokencmd.Command(),
			benchcmd.Command(),
			mcpcmd.Command(),
			watchcmd.Command(),
		},
	})
}

func backends(o cli.TierOptions) []sandbox.Backend {
	return []sandbox.Backend{
		container.New(container.Options{Runtime: o.Runtime}),
		microvm.New(microvm.Options{VMM: microvm.VMM(o.VMM), Emulate: o.Emulate, ColdBoot: o.ColdBoot, Progress: cli.Progress}),
	}
}

func pullImage(ctx context.Context, images, image string) error {
	_, err := pull.Pull(ctx, oci.Open(images), image, pull.Options{Progress: cli.Progress})
	return err
}

func openImages() (*vm.Store, error) {
	dir, err := cli.ImagesDir()
	return vm.Open(dir), err
}

func recordChange(c policycmd.Change) error {
	log, err := cli.OpenAudit()
	if err != nil {
		return err
	}
	change := &audit.PolicyChange{File: c.File, Summary: c.Summary, Old: c.OldHash, New: c.NewHash}
	return errors.Join(log.Append(audit.Record{Policy: c.NewHash, PolicyChange: change}), log.Close())
}
