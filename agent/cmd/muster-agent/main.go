// Command muster-agent runs on every node: it enrols, gossips the node's facts and brings the node up.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/internal/state"
	"github.com/muster/muster/internal/manual"
	"github.com/muster/muster/internal/version"
)

var commands = []func() *cobra.Command{runCommand, statusCommand, factsCommand, membersCommand, joinCommand, redirectCommand, applyCommand, manual.Command}

// exitClone is the status after which muster-agent.service does not restart the agent.
const exitClone = 78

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
		if errors.Is(err, state.ErrClone) {
			os.Exit(exitClone)
		}
		os.Exit(1)
	}
}
