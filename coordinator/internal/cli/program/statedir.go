package program

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/text"
)

// systemClusters is where muster@.service keeps each cluster's state.
const systemClusters = "/var/lib/muster"

var (
	clusterName = text.NewPattern(`^[A-Za-z0-9][\w.-]{0,62}$`)
	// clusterless commands work however many clusters there are.
	clusterless = []string{"init", "validate", "schema", "import", "demo", "man", "help", "completion", cobra.ShellCompRequestCmd}
)

// StateDir returns the state directory of the cluster that a running command is meant for.
func StateDir(command *cobra.Command) string { return command.Flag("state-dir").Value.String() }

// chooseStateDir adds the flags that say which cluster is meant, and fills in --state-dir before a command runs.
func chooseStateDir(root *cobra.Command) {
	flags := root.PersistentFlags()
	stateDir := flags.String("state-dir", "", "the cluster's state directory; also MUSTER_STATE_DIR")
	named := flags.String("cluster", "", "which cluster, where this machine has several; also MUSTER_CLUSTER")
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) (err error) {
		for command.HasParent() && command.Parent() != root {
			command = command.Parent()
		}
		name := cmp.Or(*named, os.Getenv("MUSTER_CLUSTER"))
		*stateDir = cmp.Or(*stateDir, os.Getenv("MUSTER_STATE_DIR"))
		switch {
		case slices.Contains(clusterless, command.Name()):
		case *stateDir != "":
			if name != "" && name != filepath.Base(*stateDir) {
				fmt.Fprintf(os.Stderr, "Using %s, not the cluster %q: --state-dir and MUSTER_STATE_DIR come first.\n", *stateDir, name)
			}
		case name != "" && !clusterName.MatchString(name):
			err = fmt.Errorf("%q is not a cluster's name: for a path, use --state-dir", name)
		case command.Name() == "serve":
			*stateDir = filepath.Join(ownClusters(), cmp.Or(name, "default"))
		default:
			*stateDir, err = findCluster(name, slices.Compact([]string{ownClusters(), systemClusters}))
		}
		return err
	}
}

// ownClusters is where this user's "muster serve" keeps state.
func ownClusters() string {
	if home, err := os.UserHomeDir(); err == nil && os.Geteuid() != 0 {
		return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "muster")
	}
	return systemClusters
}

// findCluster returns the one state directory in bases that has this name, or any name if that is empty.
// With none it returns where the first base would have it.
func findCluster(name string, bases []string) (string, error) {
	var open, closed []string
	for _, base := range bases {
		entries, _ := os.ReadDir(base) // most machines lack one base or the other
		for _, entry := range entries {
			dir := filepath.Join(base, entry.Name())
			if info, err := os.Stat(dir); err != nil || !info.IsDir() || !clusterName.MatchString(entry.Name()) || (name != "" && name != entry.Name()) {
				continue
			}
			if unix.Access(dir, unix.X_OK) == nil {
				open = append(open, dir)
			} else {
				closed = append(closed, dir)
			}
		}
	}
	if len(open) == 0 {
		open = closed // the client then says how to get in
	}
	switch len(open) {
	case 0:
		return filepath.Join(bases[0], cmp.Or(name, "default")), nil
	case 1:
		return open[0], nil
	}
	return "", fmt.Errorf("there are several clusters here (%s): choose one with --cluster NAME or --state-dir", strings.Join(open, ", "))
}
