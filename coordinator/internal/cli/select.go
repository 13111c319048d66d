package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/selector"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

func selectorFlags(command *cobra.Command) *selector.Selector {
	var s selector.Selector
	command.Flags().StringSliceVar(&s.Roles, "role", nil, "only nodes of these roles")
	command.Flags().StringSliceVar(&s.Phases, "phase", nil, "only nodes in these phases")
	command.Flags().StringArrayVarP(&s.Labels, "label", "l", nil, "only nodes whose metadata or nodeLabels have KEY, KEY=VALUE or KEY!=VALUE")
	return &s
}

// narrow leaves only the selected nodes in a status.
func narrow(status *client.Status, s *selector.Selector) error {
	labels := status.Labels
	if len(status.Roles) > 0 {
		if len(s.Labels) > 0 {
			return errors.New("a reader does not see labels, as metadata may be secret: select with --role or --phase")
		}
		labels = map[string]map[string]string{}
		for _, role := range status.Roles {
			labels[role] = nil
		}
	}
	status.Nodes = s.Pick(status.Nodes, labels)
	return s.Check(labels)
}

// choice is the nodes that a command's arguments and selectors stand for.
type choice struct {
	command *cobra.Command
	picks   *selector.Selector
	// passesOver says why the command leaves out a node that the operator has not named, or nothing. It may be nil.
	passesOver func(client.Node) string
}

func newChoice(command *cobra.Command) *choice {
	return &choice{command: command, picks: selectorFlags(command)}
}

// hasSelector reports whether the operator gave one.
func (c *choice) hasSelector() bool {
	return slices.ContainsFunc([]string{"role", "phase", "label"}, c.command.Flags().Changed)
}

// names is nodes for a command that must be told which. It leaves names alone to the daemon.
func (c *choice) names(named []string) ([]string, error) {
	switch {
	case c.hasSelector():
		nodes, err := c.nodes(named)
		return namesOf(nodes), err
	case len(named) == 0:
		return nil, errors.New("name the nodes, or select them with --role, --phase or --label")
	}
	return named, nil
}

// nodes returns at least one. With no name and no selector, that is all of them.
func (c *choice) nodes(named []string) ([]client.Node, error) {
	// An empty variable in a script must not select the whole fleet.
	for flag, values := range map[string][]string{"role": c.picks.Roles, "phase": c.picks.Phases} {
		if c.command.Flags().Changed(flag) && len(values) == 0 {
			return nil, fmt.Errorf("--%s is empty: give it a value, or leave it out", flag)
		}
	}
	status, err := program.Call(c.command, api.Status, api.StatusQuery{})
	if err != nil {
		return nil, err
	}
	known := plan.SetOf(namesOf(status.Nodes))
	if at := slices.IndexFunc(named, func(name string) bool { return !known[name] }); at >= 0 {
		return nil, fmt.Errorf("there is no node %q: muster nodes lists them", named[at])
	}
	c.picks.Names = named
	if err := narrow(&status, c.picks); err != nil {
		return nil, err
	}
	if len(status.Nodes) == 0 {
		return nil, errors.New("no node is selected: muster nodes takes the same selectors, and lists what they pick")
	}
	picked := plan.SetOf(namesOf(status.Nodes))
	if missed := slices.DeleteFunc(slices.Clone(named), func(name string) bool { return picked[name] }); len(missed) > 0 {
		c.command.PrintErrf("Left out, as not selected: %s\n", text.List(missed, maxListed))
	}
	if len(named) == 0 && c.passesOver != nil {
		status.Nodes = c.leaveOut(status.Nodes)
	}
	if len(status.Nodes) == 0 {
		return nil, errors.New("no node is left")
	}
	return status.Nodes, nil
}

func (c *choice) leaveOut(nodes []client.Node) (kept []client.Node) {
	left := map[string][]string{}
	for _, n := range nodes {
		if cause := c.passesOver(n); cause != "" {
			left[cause] = append(left[cause], n.Name)
		} else {
			kept = append(kept, n)
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(left)) {
		c.command.PrintErrf("Left out, as %s: %s\n", cause, text.List(left[cause], maxListed))
	}
	return kept
}

// notOwned is a passesOver for the commands that act on servers.
func notOwned(n client.Node) string {
	switch {
	case n.Adopted:
		return "adopted"
	case n.Phase == client.Deleting:
		return "being deleted"
	}
	return ""
}

func namesOf(nodes []client.Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}

// sayEach calls a route about each chosen node, and goes on after a refusal.
func (c *choice) sayEach(route api.Route[api.NodeName, api.Message], named []string) error {
	names, err := c.names(named)
	refusals := []error{err}
	for _, name := range names {
		err := say(c.command, route, api.NodeName{Node: name})
		refusals = append(refusals, err)
		if _, refused := errors.AsType[*client.Error](err); err != nil && !refused {
			break
		}
	}
	return errors.Join(refusals...)
}
