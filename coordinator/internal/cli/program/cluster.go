package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// SystemClusters is where muster@.service keeps each cluster's state.
const SystemClusters = "/var/lib/muster"

var (
	clusterName = text.NewPattern(`^[A-Za-z0-9][\w.-]{0,62}$`)
	// clusterless commands work however many clusters there are.
	clusterless = []string{"init", "validate", "schema", "import", "demo", "man", "help", "completion", cobra.ShellCompRequestCmd}
	// onlyLocal commands work on a state directory itself.
	onlyLocal = []string{"serve", "restore"}
)

// StateDir returns the state directory of the cluster that a running command is meant for.
func StateDir(command *cobra.Command) string { return command.Flag("state-dir").Value.String() }

// ContextFile returns the one that a running command uses, or nothing if its daemon is on this machine.
func ContextFile(command *cobra.Command) string {
	if command.Context().Value(remoteKey{}) == nil {
		return ""
	}
	return command.Flag("context").Value.String()
}

// remoteKey has the client of a command that uses a context file.
type remoteKey struct{}

// choice is the flags that say which cluster is meant.
type choice struct{ context, stateDir, cluster string }

// chooseCluster adds those flags, and fills in --context or --state-dir before a command runs.
func chooseCluster(root *cobra.Command) {
	var c choice
	flags := root.PersistentFlags()
	flags.StringVar(&c.stateDir, "state-dir", "", "the cluster's state directory; also MUSTER_STATE_DIR")
	flags.StringVar(&c.cluster, "cluster", "", "which cluster, where this machine has several; also MUSTER_CLUSTER")
	flags.StringVar(&c.context, "context", "", "a file from muster access add, to use a coordinator on another machine; also MUSTER_CONTEXT")
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		top := command
		for top.HasParent() && top.Parent() != root {
			top = top.Parent()
		}
		local := c.stateDir != "" || c.cluster != "" || slices.Contains(onlyLocal, top.Name())
		switch {
		case slices.Contains(clusterless, top.Name()):
			return nil
		case flags.Changed("context") && c.context == "": // an empty variable in a script must not choose this machine's cluster
			return errors.New("--context is empty: give it a file, or leave it out")
		case c.context != "" && local:
			return errors.New("--context is for a coordinator on another machine, and goes with none of --state-dir, --cluster, serve and restore")
		case !local:
			c.context = cmp.Or(c.context, os.Getenv("MUSTER_CONTEXT"))
		}
		if c.context != "" {
			return useContext(command, c.context)
		}
		return c.findStateDir(top.Name())
	}
}

func useContext(command *cobra.Command, path string) error {
	file, err := client.LoadContext(path)
	if err != nil {
		return err
	}
	remote, err := client.NewRemote(file)
	command.SetContext(context.WithValue(command.Context(), remoteKey{}, remote))
	return err
}

func (c *choice) findStateDir(command string) (err error) {
	name := cmp.Or(c.cluster, os.Getenv("MUSTER_CLUSTER"))
	c.stateDir = cmp.Or(c.stateDir, os.Getenv("MUSTER_STATE_DIR"))
	switch {
	case c.stateDir != "":
		if name != "" && name != filepath.Base(c.stateDir) {
			fmt.Fprintf(os.Stderr, "Using %s, not the cluster %q: --state-dir and MUSTER_STATE_DIR come first.\n", c.stateDir, name)
		}
	case name != "" && !clusterName.MatchString(name):
		err = fmt.Errorf("%q is not a cluster's name: for a path, use --state-dir", name)
	case command == "serve":
		c.stateDir = filepath.Join(ownClusters(), cmp.Or(name, "default"))
	default:
		c.stateDir, err = findCluster(name, slices.Compact([]string{ownClusters(), SystemClusters}))
	}
	return err
}

// ownClusters is where this user's "muster serve" keeps state.
func ownClusters() string {
	if home, err := os.UserHomeDir(); err == nil && os.Geteuid() != 0 {
		return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "muster")
	}
	return SystemClusters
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
