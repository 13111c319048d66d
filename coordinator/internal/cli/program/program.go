// Package program is what muster and muster-inventory share: finding and calling the daemon, signals, and how an error ends them.
package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/version"
	"github.com/muster/muster/pkg/client"
)

// Exit is an error that ends the program with this status, and no message.
type Exit int

func (e Exit) Error() string { return fmt.Sprint("exit status ", int(e)) }

// Run runs the command line, and returns the exit status.
func Run(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	root.Version, root.SilenceUsage, root.SilenceErrors = version.Version, true, true
	chooseStateDir(root)
	err := root.ExecuteContext(ctx)
	if status, silent := errors.AsType[Exit](err); silent {
		return int(status)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "muster:", Printable(err.Error()))
		return 1
	}
	return 0
}

// Printable keeps a message's lines and their indentation, and lets nothing in it steer the terminal.
func Printable(message string) string {
	lines := strings.Split(strings.TrimSpace(message), "\n")
	for i, line := range lines {
		lines[i] = line[:len(line)-len(strings.TrimLeft(line, " "))] + text.Line(line, 2000)
	}
	return strings.Join(lines, "\n")
}

// Client returns a client of the daemon that a running command is meant for.
func Client(command *cobra.Command) *client.Client { return client.New(StateDir(command)) }

// Call sends a running command's request to its daemon.
func Call[In, Out any](command *cobra.Command, route api.Route[In, Out], in In) (Out, error) {
	return route.Call(command.Context(), Client(command), in)
}

// Print calls a route that answers with a document, and prints that as it came.
func Print[In any](command *cobra.Command, route api.Route[In, []byte], in In) error {
	document, err := Call(command, route, in)
	if err == nil {
		_, err = command.OutOrStdout().Write(document)
	}
	return err
}

// SystemClusters is where muster@.service keeps each cluster's state.
const SystemClusters = "/var/lib/muster"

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
			*stateDir, err = findCluster(name, slices.Compact([]string{ownClusters(), SystemClusters}))
		}
		return err
	}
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
