// Command cordon-full is cordon with the tiers and commands whose libraries are
// slow to start. cordon hands over to it; people need not run it.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/imagecmd"
	"github.com/cordon-run/cordon/images/vm"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/microvm"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], &cli.Extras{
		Backends: backends,
		Commands: []*cobra.Command{imagecmd.Command(openImages, cli.Interruptible)},
	}))
}

func backends(o cli.TierOptions) []sandbox.Backend {
	return []sandbox.Backend{
		microvm.New(microvm.Options{VMM: microvm.VMM(o.VMM), Emulate: o.Emulate, ColdBoot: o.ColdBoot, Progress: cli.Progress}),
	}
}

func openImages() (*vm.Store, error) {
	dir, err := cli.ImagesDir()
	return vm.Open(dir), err
}
