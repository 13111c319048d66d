package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/selector"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

func nodesCommand() *cobra.Command {
	command := &cobra.Command{Use: "nodes", Short: "List the nodes, their phases and their facts", Args: cobra.NoArgs,
		Long: "List the nodes, each with its phase, addresses and node container, and the reason why it is not ready.\n" +
			"A ready node's reason has its drift and its warnings."}
	format := output.Flag(command)
	picks := selectorFlags(command)
	watch := command.Flags().BoolP("watch", "w", false, "keep showing changes; as JSON, the whole list on a line each time")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *watch {
			return watchNodes(command, *format, picks)
		}
		status, err := program.Call(command, api.Status, api.StatusQuery{})
		if err == nil {
			err = narrow(&status, picks)
		}
		if err != nil {
			return err
		}
		return output.Print(command.OutOrStdout(), *format, status.Nodes, nodeTable)
	}
	return command
}

func watchNodes(command *cobra.Command, format output.Format, picks *selector.Selector) error {
	started, display := time.Now(), newDisplay(command.OutOrStdout())
	var last []client.Node
	var failure error
	err := follow(command.Context(), program.Client(command), func(status client.Status) bool {
		failure = narrow(&status, picks)
		if failure != nil {
			return true
		} else if format == output.Text {
			display.show(status, time.Since(started))
		} else if !reflect.DeepEqual(status.Nodes, last) {
			last = status.Nodes
			failure = json.NewEncoder(command.OutOrStdout()).Encode(status.Nodes)
		}
		return failure != nil
	})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return cmp.Or(err, failure)
}

func nodeTable(w io.Writer, nodes []client.Node) {
	networks := map[string]bool{}
	floating := false
	for _, n := range nodes {
		for network := range n.Addresses {
			networks[network] = true
		}
		floating = floating || n.FloatingIP.IsValid()
	}
	sorted := slices.Sorted(maps.Keys(networks))
	address := func(a netip.Addr) string {
		if !a.IsValid() {
			return "-"
		}
		return a.String()
	}
	row := func(name, role, phase string, addresses []string, floatingIP, container, reason string) {
		if floating {
			addresses = append(addresses, floatingIP)
		}
		fmt.Fprintln(w, strings.Join(slices.Concat([]string{name, role, phase}, addresses, []string{container, reason}), "\t"))
	}

	row("NAME", "ROLE", "PHASE", strings.Fields(strings.ToUpper(strings.Join(sorted, " "))), "FLOATING", "CONTAINER", "REASON")
	for _, n := range nodes {
		var addresses []string
		for _, network := range sorted {
			addresses = append(addresses, address(n.Addresses[network]))
		}
		row(n.Name, n.Role, n.Phase, addresses, address(n.FloatingIP), n.Container.String(), n.Reason)
	}
}

// gone is what can be waited for besides a phase.
const gone = "gone"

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
func outstanding(status client.Status, names []string, goal string) []string {
	awaited := notInPhase(status, goal)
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

func hostsCommand() *cobra.Command {
	command := &cobra.Command{Use: "hosts", Short: "Print every node's lines for a hosts file", Args: cobra.NoArgs,
		Long: "Print TripleO's hosts_entry lines for every node: its own name, and then its name on each network.\n" +
			"The addresses are the allocated ones, so a node need not be up. It fails while a node lacks one."}
	allowPartial := command.Flags().Bool("allow-partial", false, "leave out the lines that have no address yet, instead of failing")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return program.Print(command, api.Hosts, api.HostsQuery{AllowPartial: *allowPartial})
	}
	return command
}

func dnsCommand() *cobra.Command {
	command := &cobra.Command{Use: "dns", Short: "Print the API and etcd names, with the SRV records, for a name server", Args: cobra.NoArgs,
		Long: "Print the API and etcd names, with the SRV records, for a name server. Write them again after each apply. The zone\n" +
			"format has no SOA or NS record: $INCLUDE it in the zone."}
	format := command.Flags().String("format", "zone", "zone or dnsmasq")
	path := command.Flags().String("write", "", "replace this file, instead of printing")
	command.RunE = func(command *cobra.Command, _ []string) error {
		records, err := program.Call(command, api.DNS, api.DNSQuery{Format: *format})
		if err != nil {
			return err
		} else if *path == "" {
			return printf(command, "%s", records)
		}
		return renameio.WriteFile(*path, records, 0o644)
	}
	return command
}
