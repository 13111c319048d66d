package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
)

func (s *session) hostsCommand() *cobra.Command {
	command := &cobra.Command{Use: "hosts", Short: "Print every node's lines for a hosts file", Args: cobra.NoArgs,
		Long: "Print TripleO's hosts_entry lines for every node: its own name, and then its name on each network.\n" +
			"The addresses are the allocated ones, so a node need not be up. It fails while a node lacks one."}
	allowPartial := command.Flags().Bool("allow-partial", false, "leave out the lines that have no address yet, instead of failing")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return s.write(api.Hosts.Call(command.Context(), s.client(), api.HostsQuery{AllowPartial: *allowPartial}))
	}
	return command
}
