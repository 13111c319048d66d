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
	"github.com/muster/muster/coordinator/internal/selector"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/pkg/client"
)

func (s *session) nodesCommand() *cobra.Command {
	command := &cobra.Command{Use: "nodes", Short: "List the nodes, their phases and their facts", Args: cobra.NoArgs,
		Long: "List the nodes, each with its phase, addresses and node container, and the reason why it is not ready.\n" +
			"A ready node's reason has its drift and its warnings."}
	format := output.Flag(command)
	picks := selectorFlags(command)
	watch := command.Flags().BoolP("watch", "w", false, "keep showing changes; as JSON, the whole list on a line each time")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *watch {
			return s.watchNodes(command.Context(), *format, picks)
		}
		return s.listNodes(command.Context(), *format, picks)
	}
	return command
}

func (s *session) listNodes(ctx context.Context, format output.Format, picks *selector.Selector) error {
	status, err := api.Status.Call(ctx, s.client(), api.StatusQuery{})
	if err == nil {
		err = narrow(&status, picks)
	}
	if err != nil {
		return err
	}
	return output.Print(s.out, format, status.Nodes, nodeTable)
}

func (s *session) watchNodes(ctx context.Context, format output.Format, picks *selector.Selector) error {
	started, display := time.Now(), newDisplay(s.out)
	var last []client.Node
	var failure error
	err := s.follow(ctx, func(status client.Status) bool {
		if failure = narrow(&status, picks); failure != nil {
			return true
		} else if format == output.Text {
			display.show(status, time.Since(started))
		} else if !reflect.DeepEqual(status.Nodes, last) {
			last, failure = status.Nodes, json.NewEncoder(s.out).Encode(status.Nodes)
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
