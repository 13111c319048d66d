package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/specfile"
)

func initCommand() *cobra.Command {
	command := &cobra.Command{Use: "init", Short: "Print a cluster file to start from", Args: cobra.NoArgs,
		Long: "Print a commented cluster file for a provider. It names no other file, and needs no daemon. For OpenStack, who may\n" +
			"connect and the SSH key are CHANGE-ME placeholders, which plan and apply refuse until they are filled in."}
	provider := command.Flags().String("provider", "openstack", "openstack, docker or process")
	name := command.Flags().String("name", "demo", "the cluster's name")
	general := command.Flags().Bool("general", false, "plain servers and the inventory style plain, in place of OpenShift's master and workers")
	command.RunE = func(command *cobra.Command, _ []string) error {
		template := specfile.Template
		if *general {
			template = specfile.General
		}
		file, err := template(*provider, *name)
		if err != nil {
			return err
		}
		return printf(command, "%s", file)
	}
	return command
}
