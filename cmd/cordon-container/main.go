// Command cordon-container is cordon with the container tier, and without the rest
// of what makes cordon-full slow to start. cordon hands over to it; people need not run it.
package main

import (
	"os"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/container"
)

func main() { os.Exit(cli.Main(os.Args[1:], &cli.Extras{Backends: backends})) }

func backends(o cli.TierOptions) []sandbox.Backend {
	return []sandbox.Backend{container.New(container.Options{Runtime: o.Runtime})}
}
