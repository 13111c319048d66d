package cli

import (
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
)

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
		if *path == "" {
			return program.Print(command, api.DNS, api.DNSQuery{Format: *format})
		}
		records, err := program.Call(command, api.DNS, api.DNSQuery{Format: *format})
		if err != nil {
			return err
		}
		return renameio.WriteFile(*path, records, 0o644)
	}
	return command
}
