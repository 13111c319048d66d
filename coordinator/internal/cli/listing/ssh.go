package listing

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/pkg/client"
)

// knownHostsMark tells a file that muster may replace from the operator's own.
const knownHostsMark = "# Written by muster, which replaces this file.\n"

// KnownHostsCommand is "muster known-hosts". It reads stateDir when it runs.
func KnownHostsCommand(stateDir *string) *cobra.Command {
	command := &cobra.Command{Use: "known-hosts", Short: "Print the nodes' SSH host keys", Args: cobra.NoArgs,
		Long: "Print a known_hosts file from the keys that the agents have reported, so that SSH need not trust a first connection."}
	q := api.InventoryQuery{Format: "known-hosts"}
	partialFlag(command, &q.AllowPartial)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return printAnswer(command.Context(), *stateDir, q)
	}
	return command
}

// SSHConfigCommand is "muster ssh-config". It reads stateDir when it runs.
func SSHConfigCommand(stateDir *string) *cobra.Command {
	command := &cobra.Command{Use: "ssh-config", Short: "Print an SSH config with an entry for each node", Args: cobra.NoArgs}
	q := api.InventoryQuery{Format: "ssh-config"}
	partialFlag(command, &q.AllowPartial)
	knownHostsFlag(command, &q.KnownHosts)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := saveKnownHosts(command.Context(), *stateDir, &q); err != nil {
			return err
		}
		return printAnswer(command.Context(), *stateDir, q)
	}
	return command
}

// saveKnownHosts writes the file that a query names, if any, and makes its path absolute.
func saveKnownHosts(ctx context.Context, stateDir string, q *api.InventoryQuery) (err error) {
	if q.KnownHosts == "" {
		return nil
	}
	if q.KnownHosts, err = filepath.Abs(q.KnownHosts); err != nil {
		return err
	}
	if old, _ := os.ReadFile(q.KnownHosts); len(old) > 0 && !bytes.HasPrefix(old, []byte(knownHostsMark)) {
		return fmt.Errorf("%s is not muster's, and would be replaced: name a new file", q.KnownHosts)
	}
	keys, err := api.Inventory.Call(ctx, client.New(stateDir), api.InventoryQuery{Format: "known-hosts", AllowPartial: q.AllowPartial, InventoryOptions: q.InventoryOptions})
	if err != nil {
		return err
	}
	return renameio.WriteFile(q.KnownHosts, append([]byte(knownHostsMark), keys...), 0o644)
}
