// Command muster is the coordinator: the daemon that makes a cluster's servers, and the commands that talk to it.
package main

import (
	"os"

	"github.com/muster/muster/coordinator/internal/cli"
)

func main() { os.Exit(cli.Main()) }
