package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/internal/join"
)

func joinCommand() *cobra.Command {
	command := &cobra.Command{Use: "join", Short: "Join a cluster as an adopted server, with a join file on standard input", Args: cobra.NoArgs,
		Long: "Read what muster adopt printed, store it as /etc/muster/agent.json, enable and start muster-agent.service, " +
			"and wait until the coordinator lets the agent in. Under --root it only stores the file."}
	root := nodeRootFlag(command)
	addresses := command.Flags().StringSlice("address", nil, "with --root, the process node's loopback addresses, the primary first")
	force := command.Flags().Bool("force", false, "join although the server has another name, or belongs to a cluster already")
	timeout := command.Flags().Duration("timeout", time.Minute, "how long to wait; the agent keeps trying after that")
	command.RunE = func(command *cobra.Command, _ []string) error {
		dir, err := filepath.Abs(*root)
		if err != nil {
			return err
		} else if (dir == "/") != (len(*addresses) == 0) {
			return errors.New("--root and --address come together, for a process node; a server reads its own interfaces")
		} else if *timeout <= 0 {
			return errors.New("--timeout must be more than 0")
		}
		o := join.Options{Root: dir, Force: *force}
		for _, written := range *addresses {
			address, err := netip.ParseAddr(written)
			if err != nil || !address.IsLoopback() {
				return fmt.Errorf("cannot use --address %q: give a loopback address, such as 127.10.1.50", written)
			}
			o.Addresses = append(o.Addresses, address)
		}
		// Nothing has changed yet, so an interrupt may simply end the read.
		release := context.AfterFunc(command.Context(), func() { os.Exit(1) })
		config, err := join.Read(command.InOrStdin(), o)
		release()
		if err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}

		ctx, cancel := context.WithTimeout(command.Context(), *timeout)
		defer cancel()
		if err := join.Install(ctx, config, dir); err != nil {
			return err
		} else if dir != "/" {
			_, err := fmt.Fprintf(command.OutOrStdout(), "%s joins once you start it: muster-agent run --root %s\n", config.Node, dir)
			return err
		}
		role, err := join.Await(ctx, config.Identity(), dir)
		if err == nil {
			_, err = fmt.Fprintf(command.OutOrStdout(), "%s has joined role %s.\n", config.Node, role)
		}
		return err
	}
	return command
}
