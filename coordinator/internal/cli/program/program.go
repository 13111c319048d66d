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

// ErrChanges ends "plan --detailed-exitcode" with status 2, and no message.
var ErrChanges = errors.New("there are changes")

// Run runs the command line, and returns the exit status.
func Run(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	root.Version, root.SilenceUsage, root.SilenceErrors = version.Version, true, true
	chooseStateDir(root)
	err := root.ExecuteContext(ctx)
	if errors.Is(err, ErrChanges) {
		return 2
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
