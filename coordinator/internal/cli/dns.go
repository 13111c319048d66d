package cli

import (
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
)

func (s *session) dnsCommand() *cobra.Command {
	command := &cobra.Command{Use: "dns", Short: "Print the API and etcd names, with the SRV records, for a name server", Args: cobra.NoArgs,
		Long: "Print the API and etcd names, with the SRV records, for a name server. Write them again after each apply. The zone\n" +
			"format has no SOA or NS record: $INCLUDE it in the zone."}
	format := command.Flags().String("format", "zone", "zone or dnsmasq")
	path := command.Flags().String("write", "", "replace this file, instead of printing")
	command.RunE = func(command *cobra.Command, _ []string) error {
		records, err := api.DNS.Call(command.Context(), s.client(), api.DNSQuery{Format: *format})
		if err != nil || *path == "" {
			return s.write(records, err)
		}
		return renameio.WriteFile(*path, records, 0o644)
	}
	return command
}
