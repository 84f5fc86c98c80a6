// Command cordon runs AI agents' tool calls in sandboxes.
package main

import (
	"os"

	"github.com/cordon-run/cordon/cmd/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], nil)) }
