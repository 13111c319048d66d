package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
)

// knownHostsMark tells a file that muster may replace from the operator's own.
const knownHostsMark = "# Written by muster, which replaces this file.\n"

func (s *session) knownHostsCommand() *cobra.Command {
	command := &cobra.Command{Use: "known-hosts", Short: "Print the nodes' SSH host keys", Args: cobra.NoArgs,
		Long: "Print a known_hosts file from the keys that the agents have reported, so that SSH need not trust a first connection."}
	query := api.InventoryQuery{Format: "known-hosts"}
	partialFlag(command, &query.AllowPartial)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return s.write(s.client().Inventory(command.Context(), query))
	}
	return command
}

func (s *session) sshConfigCommand() *cobra.Command {
	command := &cobra.Command{Use: "ssh-config", Short: "Print an SSH config with an entry for each node", Args: cobra.NoArgs}
	query := api.InventoryQuery{Format: "ssh-config"}
	partialFlag(command, &query.AllowPartial)
	knownHostsFlag(command, &query.KnownHosts)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := s.saveKnownHosts(command.Context(), &query); err != nil {
			return err
		}
		return s.write(s.client().Inventory(command.Context(), query))
	}
	return command
}

// saveKnownHosts writes the file that a query names, if any, and makes its path absolute.
func (s *session) saveKnownHosts(ctx context.Context, query *api.InventoryQuery) (err error) {
	if query.KnownHosts == "" {
		return nil
	}
	if query.KnownHosts, err = filepath.Abs(query.KnownHosts); err != nil {
		return err
	}
	if old, _ := os.ReadFile(query.KnownHosts); len(old) > 0 && !bytes.HasPrefix(old, []byte(knownHostsMark)) {
		return fmt.Errorf("%s is not muster's, and would be replaced: name a new file", query.KnownHosts)
	}
	keys, err := s.client().Inventory(ctx, api.InventoryQuery{Format: "known-hosts", AllowPartial: query.AllowPartial, InventoryOptions: query.InventoryOptions})
	if err != nil {
		return err
	}
	return renameio.WriteFile(query.KnownHosts, append([]byte(knownHostsMark), keys...), 0o644)
}
