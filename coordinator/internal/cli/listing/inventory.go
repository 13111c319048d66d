// Package listing is the commands that print an inventory, in any form.
package listing

import (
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
		return program.Print(command, api.Inventory, q)
	}
	return command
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
		// The operator's variables may hold secrets.
		if err := renameio.WriteFile(path, files[name], 0o600); err != nil {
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
