package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/internal/node"
)

func redirectCommand() *cobra.Command {
	command := &cobra.Command{Use: "redirect HOST:PORT", Short: "Look for the coordinator at another address, and tell the other nodes",
		Args: cobra.ExactArgs(1),
		Long: "Have the running agent try an address at which the coordinator was restored, and wait until its uplink opens. It accepts only\n" +
			"its own cluster's certificate there. Gossip then takes the address to the other nodes, so run this on just one."}
	root := nodeRootFlag(command)
	timeout := command.Flags().Duration("timeout", time.Minute, "how long to wait; the agent keeps trying after that")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *timeout <= 0 || args[0] == "" {
			return errors.New("give HOST:PORT, and a --timeout of more than 0")
		}
		ctx, cancel := context.WithTimeout(command.Context(), *timeout)
		defer cancel()
		address, err := node.Redirect(ctx, *root, args[0])
		if err == nil {
			_, err = fmt.Fprintf(command.OutOrStdout(), "The uplink is open, at %s.\n", address)
		}
		return err
	}
	return command
}
