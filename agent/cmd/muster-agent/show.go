package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent/internal/node"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/internal/text"
)

// showCommand prints one part of what the running agent knows.
func showCommand[T any](use, short string, part func(node.Snapshot) T, table func(io.Writer, T)) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	root, format := nodeRootFlag(command), output.Flag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		snapshot, err := node.Ask(command.Context(), *root)
		if err != nil {
			return err
		}
		return output.Print(command.OutOrStdout(), *format, part(snapshot), table)
	}
	return command
}

func statusCommand() *cobra.Command {
	return showCommand("status", "Show this node's uplink, steps and units", func(s node.Snapshot) node.Status { return s.Status },
		func(w io.Writer, s node.Status) {
			fmt.Fprintf(w, "node\t%s, generation %d\nrole\t%s\nstate\t%s\nuplink\t%s\n", s.Node, s.Generation, s.Role, s.State, text.Line(s.Uplink, 500))
			fmt.Fprintf(w, "agent\t%s\n", s.AgentVersion)
			if upgrade := s.Upgrade.Doing + s.Upgrade.Failure; upgrade != "" {
				fmt.Fprintf(w, "upgrade\t%s\n", text.Line(upgrade, 500))
			}
			for _, step := range s.Steps {
				fmt.Fprintf(w, "step %s\t%s\n", step.Name, text.Line(string(step.State)+"  "+step.Message, 500))
			}
			for _, unit := range s.Units {
				fmt.Fprintf(w, "unit %s\t%s\n", text.Line(unit.Name, 256), unit.State)
			}
			if s.Drift != nil {
				for _, d := range s.Drift.Found {
					fmt.Fprintf(w, "drift\t%s\n", text.Line(d.String(), 500))
				}
			}
		})
}

func factsCommand() *cobra.Command {
	return showCommand("facts", "Show what this node tells the cluster", func(s node.Snapshot) node.Facts { return s.Facts },
		func(w io.Writer, f node.Facts) {
			for _, network := range slices.Sorted(maps.Keys(f.Addresses)) {
				fmt.Fprintf(w, "network %s\t%s\n", network, f.Addresses[network])
			}
			fmt.Fprintf(w, "container\t%s\nnew\t%t\n", f.Container, f.New)
		})
}

func membersCommand() *cobra.Command {
	return showCommand("members", "Show the cluster as gossip has it here", func(s node.Snapshot) []node.Member { return s.Members },
		func(w io.Writer, members []node.Member) {
			fmt.Fprintln(w, "NAME\tGENERATION\tADDRESS\tGOSSIP\tSTATE\tCONTAINER")
			for _, m := range members {
				liveness := "dead"
				if m.Alive {
					liveness = "alive"
				}
				fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\t%s\n", text.Line(m.Node, 128), m.Generation, m.Address, liveness, m.State, m.Container)
			}
		})
}
