package listing

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
)

// knownHostsMark tells a file that muster may replace from the operator's own.
const knownHostsMark = "# Written by muster, which replaces this file.\n"

// KnownHostsCommand is "muster known-hosts".
func KnownHostsCommand() *cobra.Command {
	command := &cobra.Command{Use: "known-hosts", Short: "Print the nodes' SSH host keys", Args: cobra.NoArgs,
		Long: "Print a known_hosts file from the keys that the agents have reported, so that SSH need not trust a first connection."}
	q := api.InventoryQuery{Format: "known-hosts"}
	partialFlag(command, &q.AllowPartial)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return program.Print(command, api.Inventory, q)
	}
	return command
}

// SSHConfigCommand is "muster ssh-config".
func SSHConfigCommand() *cobra.Command {
	command := &cobra.Command{Use: "ssh-config", Short: "Print an SSH config with an entry for each node", Args: cobra.NoArgs}
	q := api.InventoryQuery{Format: "ssh-config"}
	partialFlag(command, &q.AllowPartial)
	knownHostsFlag(command, &q.KnownHosts)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := saveKnownHosts(command, &q); err != nil {
			return err
		}
		return program.Print(command, api.Inventory, q)
	}
	return command
}

// saveKnownHosts writes the file that a query names, if any, and makes its path absolute.
func saveKnownHosts(command *cobra.Command, q *api.InventoryQuery) (err error) {
	if q.KnownHosts == "" {
		return nil
	}
	q.KnownHosts, err = filepath.Abs(q.KnownHosts)
	if err != nil {
		return err
	}
	if old, _ := os.ReadFile(q.KnownHosts); len(old) > 0 && !bytes.HasPrefix(old, []byte(knownHostsMark)) {
		return fmt.Errorf("%s is not muster's, and would be replaced: name a new file", q.KnownHosts)
	}
	query := api.InventoryQuery{Format: "known-hosts", AllowPartial: q.AllowPartial, InventoryOptions: q.InventoryOptions}
	keys, err := program.Call(command, api.Inventory, query)
	if err != nil {
		return err
	}
	return renameio.WriteFile(q.KnownHosts, append([]byte(knownHostsMark), keys...), 0o644)
}
