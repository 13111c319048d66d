// Package listing is the commands that print an inventory, in any form.
package listing

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/internal/cluster"
)

// StyleFlag adds --style.
func StyleFlag(command *cobra.Command, style *string) {
	command.Flags().StringVar(style, "style", os.Getenv("MUSTER_STYLE"),
		"whose groups and variables: "+strings.Join(cluster.Styles(), ", ")+"; also MUSTER_STYLE (default: the file's inventory.style, or tripleo)")
}

func partialFlag(command *cobra.Command, allow *bool) {
	preset, _ := strconv.ParseBool(os.Getenv("MUSTER_ALLOW_PARTIAL")) // anything but true keeps the safe default
	command.Flags().BoolVar(allow, "allow-partial", preset, "leave out nodes that have not reported, instead of failing; also MUSTER_ALLOW_PARTIAL=true")
}

func knownHostsFlag(command *cobra.Command, path *string) {
	command.Flags().StringVar(path, "known-hosts", os.Getenv("MUSTER_KNOWN_HOSTS"),
		"replace this file with the nodes' host keys, and accept only those; also MUSTER_KNOWN_HOSTS")
}

// InventoryCommand is "muster inventory".
func InventoryCommand() *cobra.Command {
	command := &cobra.Command{Use: "inventory", Short: "Print or write the Ansible inventory", Args: cobra.NoArgs,
		Long: "Print the Ansible inventory. The program muster-inventory is this command alone, and ansible-playbook -i takes it as it is."}
	var q api.InventoryQuery
	flags := command.Flags()
	flags.Bool("list", false, "print it all as JSON, as Ansible asks of a script; the default")
	flags.StringVar(&q.Host, "host", "", "print one host's variables as JSON")
	flags.StringVar(&q.Format, "format", "", "print a file that Ansible reads: json, yaml or ini")
	dir := flags.String("write", "", "write TripleO's file for each worker and master role into this directory")
	StyleFlag(command, &q.Style)
	partialFlag(command, &q.AllowPartial)
	knownHostsFlag(command, &q.KnownHosts)
	command.MarkFlagsMutuallyExclusive("list", "host", "format", "write")
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case flags.Changed("host") && q.Host == "":
			return errors.New("--host needs a node's name")
		case flags.Changed("write") && flags.Changed("style") && q.Style != cluster.StyleTripleO:
			return errors.New("--write gives TripleO's files, which have no other style: use --format")
		case !flags.Changed("format"):
			q.Format = "list"
		}
		if err := saveKnownHosts(command, &q); err != nil {
			return err
		} else if flags.Changed("write") {
			return writeInventory(command, *dir, q)
		}
		return printInventory(command, q)
	}
	return command
}

func printInventory(command *cobra.Command, q api.InventoryQuery) error {
	document, err := program.Call(command, api.Inventory, q)
	if err != nil {
		return err
	}
	if inventory.MayHoldSecret(document) {
		if err := program.KeepPrivate(command.OutOrStdout()); err != nil {
			return fmt.Errorf("the inventory holds a secret, and others could read the file: %w; write to a file of your own", err)
		}
	}
	_, err = command.OutOrStdout().Write(document)
	return err
}

func writeInventory(command *cobra.Command, dir string, q api.InventoryQuery) error {
	q.Format = "files"
	answer, err := program.Call(command, api.Inventory, q)
	if err != nil {
		return err
	}
	var files map[string][]byte
	if err := json.Unmarshal(answer, &files); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(dir, name)
		if err := writePrivately(path, files[name]); err != nil {
			return err
		}
		fmt.Fprintln(command.OutOrStdout(), path)
	}
	// Ansible reads the whole directory, so a removed role's file would bring its hosts back.
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if _, written := files[name]; !written && (strings.HasSuffix(name, "_openshift_worker.yml") || strings.HasSuffix(name, "_openshift_master.yml")) {
			command.PrintErrf("warning: %q belongs to no role of this cluster; remove it if it is left over\n", filepath.Join(dir, name))
		}
	}
	if len(files) == 0 {
		command.PrintErrln("warning: the cluster has no worker or master role, so there is no file to write")
	}
	return err
}

// writePrivately is for the operator's variables, which may hold secrets.
func writePrivately(path string, document []byte) error {
	// A file that is replaced passes on its mode.
	if inventory.MayHoldSecret(document) {
		if err := os.Chmod(path, 0o600); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return renameio.WriteFile(path, document, 0o600)
}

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
