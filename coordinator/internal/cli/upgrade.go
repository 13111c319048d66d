package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

func upgradeCommand() *cobra.Command {
	command := &cobra.Command{Use: "upgrade", Short: "Roll another agent out to the nodes, in batches", Args: cobra.NoArgs,
		Long: "Give every node the agent that came with the daemon, or the one that --to names. Each node tries it, and returns to its " +
			"own if the new one is not healthy; the rollout then stops. To call an upgrade off, or to go back, pass the earlier version to --to."}
	c := newChange(command)
	command.Flags().BoolVar(&c.noWait, "no-wait", false, "do not wait for the nodes")
	to := command.Flags().String("to", "", "the version or id of an agent on offer (default: what came with the daemon)")
	list := command.Flags().Bool("list", false, "change nothing: show the agents on offer, and the nodes that run each")
	format := output.Flag(command)
	command.MarkFlagsMutuallyExclusive("list", "to")
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case *list:
			return show(command, api.Agents, api.None{}, *format, agentTable)
		case *format != output.Text:
			return errors.New("only --list has another output format")
		case *to == "" && command.Flags().Changed("to"):
			return errors.New("--to needs a version or an id: muster upgrade --list has them")
		}
		c.request.Upgrade = &client.Upgrade{To: *to}
		return c.run()
	}
	return command
}

func agentTable(w io.Writer, agents []api.Agent) {
	fmt.Fprintln(w, "VERSION\tID\tARCHITECTURES\tIS\tNODES")
	for _, a := range agents {
		var is []string
		for i, holds := range []bool{a.Installed, a.Wanted, a.ForNewServers} {
			if holds {
				is = append(is, []string{"installed", "wanted", "for new servers"}[i])
			}
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", a.Version, a.ID, strings.Join(a.Architectures, ", "),
			cmp.Or(strings.Join(is, ", "), "-"), cmp.Or(text.List(a.Nodes, 4), "-"))
	}
}
