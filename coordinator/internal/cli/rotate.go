package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
)

func rotateCommand() *cobra.Command {
	return &cobra.Command{Use: "rotate", Short: "Change the gossip key and the issuing CA, while the cluster runs", Args: cobra.NoArgs,
		Long: "Give every node a new gossip key and a certificate from a new issuing CA, and then withdraw the old ones.\n" +
			"No step runs again and no unit restarts. A node that is away gets them when it returns. The root CA stays.",
		RunE: func(command *cobra.Command, _ []string) error { return say(command, api.Rotate, api.None{}) }}
}
