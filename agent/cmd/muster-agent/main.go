// Command muster-agent runs on every node: it enrols, gossips the node's facts and brings the node up.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/version"
)

var commands = []func() *cobra.Command{runCommand, statusCommand, factsCommand, membersCommand}

func main() {
	root := &cobra.Command{
		Use:           "muster-agent",
		Short:         "muster's agent, which runs on every node",
		Version:       version.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	for _, command := range commands {
		root.AddCommand(command())
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "muster-agent:", err)
		os.Exit(1)
	}
}
