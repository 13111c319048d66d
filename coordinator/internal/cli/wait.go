package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/selector"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// gone is what can be waited for besides a phase.
const gone = "gone"

func selectorFlags(command *cobra.Command) *selector.Selector {
	var s selector.Selector
	command.Flags().StringSliceVar(&s.Roles, "role", nil, "only nodes of these roles")
	command.Flags().StringSliceVar(&s.Phases, "phase", nil, "only nodes in these phases")
	command.Flags().StringArrayVarP(&s.Labels, "label", "l", nil, "only nodes whose metadata or nodeLabels have KEY, KEY=VALUE or KEY!=VALUE")
	return &s
}

// narrow leaves only the selected nodes in a status.
func narrow(status *client.Status, s *selector.Selector) error {
	status.Nodes = s.Pick(status.Nodes, status.Labels)
	return s.Check(status.Labels)
}

func waitCommand() *cobra.Command {
	command := &cobra.Command{Use: "wait [NODE...]", Short: "Wait until nodes are ready, in another phase, or gone",
		Long: "Wait until the named or selected nodes, or all, are in a phase. At least one must match, and each named one must exist.\n" +
			"With --for gone, wait until none matches. Exit 1 at the time limit, naming what is still awaited."}
	picks := selectorFlags(command)
	goal := command.Flags().String("for", client.Ready, "a phase, or gone")
	timeout := command.Flags().Duration("timeout", defaultTimeout, "how long to wait")
	command.RunE = func(command *cobra.Command, names []string) error {
		if err := selector.CheckPhase(*goal); err != nil && *goal != gone {
			return fmt.Errorf("%w, and --for also takes gone", err)
		} else if *timeout <= 0 {
			return errors.New("--timeout must be more than 0")
		}
		picks.Names = names
		ctx, cancel := context.WithTimeout(command.Context(), *timeout)
		defer cancel()
		awaited := []string{"the daemon's first answer"}
		var mistake error
		err := follow(ctx, program.Client(command), func(status client.Status) bool {
			mistake = narrow(&status, picks)
			awaited = outstanding(status, names, *goal)
			return mistake != nil || len(awaited) == 0
		})
		if errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("not %s after %s:\n  %s", *goal, *timeout, strings.Join(text.Abridge(awaited, 20), "\n  "))
		} else if errors.Is(err, context.Canceled) {
			return errors.New("interrupted")
		}
		return errors.Join(err, mistake)
	}
	return command
}

// outstanding returns what keeps the selected nodes from a goal.
func outstanding(status client.Status, names []string, goal string) (awaited []string) {
	for _, n := range status.Nodes {
		if n.Phase != goal {
			awaited = append(awaited, describeNode(n))
		}
	}
	if goal == gone {
		return awaited
	}
	for _, name := range names {
		if !slices.ContainsFunc(status.Nodes, func(n client.Node) bool { return n.Name == name }) {
			awaited = append(awaited, name+": no such node is selected")
		}
	}
	if len(status.Nodes) == 0 && len(names) == 0 {
		awaited = append(awaited, "no node matches")
	} else if status.InDoubt > 0 {
		awaited = append(awaited, text.Count(status.InDoubt, "node")+" yet to be heard since the daemon started")
	}
	return awaited
}
