// Package program is what muster and muster-inventory share: finding and calling the daemon, signals, and how an error ends them.
package program

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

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
	chooseCluster(root)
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
func Client(command *cobra.Command) *client.Client {
	if remote, found := command.Context().Value(remoteKey{}).(*client.Client); found {
		return remote
	}
	return client.New(StateDir(command))
}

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
