package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
)

func (s *session) inventoryCommand() *cobra.Command {
	command := &cobra.Command{Use: "inventory", Short: "Print or write the Ansible inventory", Args: cobra.NoArgs}
	var query api.InventoryQuery
	flags := command.Flags()
	flags.Bool("list", false, "print it all as JSON, as Ansible asks of a script; the default")
	flags.StringVar(&query.Host, "host", "", "print one host's variables as JSON")
	flags.StringVar(&query.Format, "format", "json", "json or yaml")
	dir := flags.String("write", "", "write <Role>_openshift_worker.yml for each worker role into this directory")
	flags.BoolVar(&query.AllowPartial, "allow-partial", false, "leave out nodes that have not reported, instead of failing")
	style := flags.String("style", "tripleo", "whose variable names to use: tripleo")
	command.MarkFlagsMutuallyExclusive("list", "host", "format", "write")
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case *style != "tripleo":
			return fmt.Errorf("there is no inventory style %q: use tripleo", *style)
		case flags.Changed("host") && query.Host == "":
			return errors.New("--host needs a node's name")
		case flags.Changed("write"):
			return s.writeInventory(command.Context(), *dir, query.AllowPartial)
		}
		return s.write(s.client().Inventory(command.Context(), query))
	}
	return command
}

func (s *session) writeInventory(ctx context.Context, dir string, allowPartial bool) error {
	files, err := s.client().WorkerFiles(ctx, allowPartial)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(dir, name)
		if err := renameio.WriteFile(path, files[name], 0o644); err != nil {
			return err
		}
		fmt.Fprintln(s.out, path)
	}
	// Ansible reads the whole directory, so a removed role's file would bring its hosts back.
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if _, written := files[entry.Name()]; !written && strings.HasSuffix(entry.Name(), "_openshift_worker.yml") {
			fmt.Fprintf(s.err, "warning: %q belongs to no worker role of this cluster; remove it if it is left over\n", filepath.Join(dir, entry.Name()))
		}
	}
	if len(files) == 0 {
		fmt.Fprintln(s.err, "warning: the cluster has no worker role, so there is no file to write")
	}
	return err
}

func (s *session) dnsCommand() *cobra.Command {
	command := &cobra.Command{Use: "dns", Short: "Print the API and etcd names, with the SRV records, for a name server", Args: cobra.NoArgs}
	format := command.Flags().String("format", "zone", "zone or dnsmasq")
	path := command.Flags().String("write", "", "replace this file, instead of printing")
	command.RunE = func(command *cobra.Command, _ []string) error {
		records, err := s.client().DNS(command.Context(), *format)
		if err != nil || *path == "" {
			return s.write(records, err)
		}
		return renameio.WriteFile(*path, records, 0o644)
	}
	return command
}
