// Command cordon-full is cordon with the tiers and commands whose libraries are
// slow to start. cordon hands over to it; people need not run it.
package main

import (
	"os"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/full"
	"github.com/cordon-run/cordon/cmd/internal/servecmd"
)

func main() {
	os.Exit(full.Main(servecmd.Command(nil), cli.InFleetProgram("worker", servecmd.WorkerSummary)))
}
