// Command muster-inventory is "muster inventory" as a script for Ansible. Without the daemon's libraries it starts in half the time.
package main

import (
	"os"

	"github.com/muster/muster/coordinator/internal/cli/listing"
	"github.com/muster/muster/coordinator/internal/cli/program"
)

func main() {
	command := listing.InventoryCommand()
	command.Use = "muster-inventory"
	os.Exit(program.Run(command))
}
