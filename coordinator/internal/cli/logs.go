package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/internal/wire"
)

func logsCommand() *cobra.Command {
	command := &cobra.Command{Use: "logs NODE [UNIT]", Short: "Show or follow a unit's journal, or the agent's, without SSH", Args: cobra.MaximumNArgs(2),
		Long: "Ask a node's agent for the end of a unit's journal; with no unit, for its own. With a selector, leave NODE out: each line\n" +
			"then starts with its node's name. For a node whose agent does not answer, muster why shows the console log.",
		Example: "  muster logs -f --role etcd etcd.service"}
	chosen := newChoice(command)
	var request wire.LogsRequest
	command.Flags().IntVarP(&request.Lines, "lines", "n", 100, "how many; at most 10000, and 1 MiB in all")
	follow := command.Flags().BoolP("follow", "f", false, "keep showing new lines, until the node's uplink closes")
	command.RunE = func(command *cobra.Command, args []string) error {
		var named []string
		if len(args) == 2 || (len(args) == 1 && !chosen.hasSelector()) {
			named, args = args[:1], args[1:]
		}
		request.Unit = strings.Join(args, "")
		names, err := chosen.names(named)
		if err := cmp.Or(err, request.Check()); err != nil {
			return err
		}
		if err := checkNoNode(command, request.Unit); err != nil {
			return err
		}
		l := logs{command, names, request, chosen.hasSelector()}
		if *follow {
			return l.follow()
		}
		return l.show()
	}
	return command
}

// checkNoNode refuses a second node in the place of the unit, whose journal would only be empty.
func checkNoNode(command *cobra.Command, unit string) error {
	if unit == "" || strings.Contains(unit, ".") {
		return nil
	}
	status, err := program.Call(command, api.Status, api.StatusQuery{})
	if err == nil && slices.Contains(namesOf(status.Nodes), unit) {
		return fmt.Errorf("%s is a node: select several with --role or --label; for a unit of that name, write %[1]s.service", unit)
	}
	return err
}

// logs is one use of "muster logs".
type logs struct {
	command  *cobra.Command
	nodes    []string
	request  wire.LogsRequest
	prefixed bool
}

func (l logs) print(node string, lines []string) error {
	prefix := ""
	if l.prefixed {
		prefix = node + ": "
	}
	return printf(l.command, "%s%s\n", prefix, strings.Join(lines, "\n"+prefix))
}

func (l logs) show() error {
	var failures []error
	for _, node := range l.nodes {
		found, err := program.Call(l.command, api.Logs, api.LogsQuery{Node: node, Unit: l.request.Unit, Lines: l.request.Lines})
		switch {
		case l.command.Context().Err() != nil:
			return errors.New("interrupted")
		case err != nil:
			failures = append(failures, err)
		case len(found) == 0:
			l.command.PrintErrf("The journal of %s has nothing from %s.\n", node, cmp.Or(l.request.Unit, "the agent"))
		default:
			failures = append(failures, l.print(node, found))
		}
	}
	return errors.Join(failures...)
}

func (l logs) follow() error {
	request := api.FollowRequest{NodeNames: api.NodeNames{Nodes: l.nodes}, LogsRequest: l.request}
	err := api.FollowLogs.Call(l.command.Context(), program.Client(l.command), request, func(news api.LogNews) error {
		if news.Ended != "" {
			l.command.PrintErrf("The log of %s has ended: %s\n", news.Node, news.Ended)
			return nil
		}
		return l.print(news.Node, news.Lines)
	})
	if l.command.Context().Err() != nil {
		return nil //nolint:nilerr // Ctrl-C is how following ends
	}
	return cmp.Or(err, errors.New("no log is left to follow"))
}
