// Command cordon-fleet is cordon-full with NATS, its client and its server, which
// one machine has no need of. cordon hands over to it; people need not run it.
package main

import (
	"os"

	"github.com/cordon-run/cordon/cmd/internal/fleetcmd"
	"github.com/cordon-run/cordon/cmd/internal/full"
	"github.com/cordon-run/cordon/cmd/internal/servecmd"
)

func main() { os.Exit(full.Main(servecmd.Command(fleetcmd.JoinAsFront), fleetcmd.Command())) }
