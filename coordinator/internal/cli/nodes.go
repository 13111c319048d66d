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

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/selector"
	"github.com/muster/muster/internal/output"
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
