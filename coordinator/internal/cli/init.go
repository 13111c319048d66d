package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/specfile"
)

func initCommand() *cobra.Command {
	command := &cobra.Command{Use: "init", Short: "Print a cluster file to start from", Args: cobra.NoArgs,
		Long: "Print a commented cluster file for a provider. It names no other file, and needs no daemon. For OpenStack, who may\n" +
			"connect and the SSH key are CHANGE-ME placeholders, which plan and apply refuse until they are filled in.\n" +
			"With --recipe, the file installs and runs a service, on openstack or docker."}
	provider := command.Flags().String("provider", "openstack", "openstack, docker or process")
	name := command.Flags().String("name", "demo", "the cluster's name")
	general := command.Flags().Bool("general", false, "plain servers and the inventory style plain, in place of OpenShift's master and workers")
	recipe := command.Flags().String("recipe", "", "the service to run: "+strings.Join(specfile.Recipes(), ", "))
	choose := func() ([]byte, error) {
		switch {
		case command.Flags().Changed("recipe"): // a recipe is a general cluster
			return specfile.Recipe(*recipe, *provider, *name)
		case *general:
			return specfile.General(*provider, *name)
		}
		return specfile.Template(*provider, *name)
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		file, err := choose()
		if err != nil {
			return err
		}
		return printf(command, "%s", file)
	}
	return command
}
