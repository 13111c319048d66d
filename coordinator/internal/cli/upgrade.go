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

func (s *session) upgradeCommand() *cobra.Command {
	command := &cobra.Command{Use: "upgrade", Short: "Roll another agent out to the nodes, in batches", Args: cobra.NoArgs,
		Long: "Give every node the agent that came with the daemon, or the one that --to names. Each node tries it, and returns to its " +
			"own if the new one is not healthy; the rollout then stops. To call an upgrade off, or to go back, pass the earlier version to --to."}
	var c consent
	c.flags(command)
	command.Flags().BoolVar(&c.noWait, "no-wait", false, "do not wait for the nodes")
	to := command.Flags().String("to", "", "the version or id of an agent on offer (default: what came with the daemon)")
	list := command.Flags().Bool("list", false, "change nothing: show the agents on offer, and the nodes that run each")
	format := output.Flag(command)
	command.MarkFlagsMutuallyExclusive("list", "to")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		switch {
		case *list:
			agents, err := api.Agents.Call(ctx, s.client(), api.None{})
			if err != nil {
				return err
			}
			return output.Print(s.out, *format, agents, agentTable)
		case *format != output.Text:
			return errors.New("only --list has another output format")
		case *to == "" && command.Flags().Changed("to"):
			return errors.New("--to needs a version or an id: muster upgrade --list has them")
		}
		p, err := s.planInTime(ctx, client.PlanRequest{Upgrade: &client.Upgrade{To: *to}}, &c)
		if err != nil {
			return err
		}
		return s.carryOut(ctx, p, c)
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
			cmp.Or(strings.Join(is, ", "), "-"), cmp.Or(strings.Join(text.Abridge(a.Nodes, 4), ", "), "-"))
	}
}

// wayOn says what the operator can do about a rollout that has stopped.
func wayOn(status client.Rollout) string {
	if status.Upgrade {
		return "Run muster retry NODE to try again, or call the upgrade off with muster upgrade --to VERSION; muster upgrade --list has the versions"
	}
	return "Mend the cause and run muster rollout resume, or apply the earlier file"
}
