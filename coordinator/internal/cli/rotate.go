package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
)

func rotateCommand() *cobra.Command {
	command := &cobra.Command{Use: "rotate", Short: "Change the cluster's keys, or one of its secrets, while it runs",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("rotate takes no argument: name a secret with --secret NAME")
			}
			return nil
		},
		Long: "Give every node a new gossip key and a certificate from a new issuing CA, and then withdraw the old ones.\n" +
			"No step runs again and no unit restarts. A node that is away gets them when it returns.\n" +
			"With --root, the root CA and the key of the tokens change too, so that no earlier backup can pose as the coordinator.\n" +
			"With --secret, make a new value for that generated secret instead, and roll it out in batches to the roles that use it."}
	c := &change{command: command, consent: consent{yes: true}}
	command.Flags().StringVar(&c.request.RotateSecret, "secret", "", "the secret that gets a new value")
	var keys api.RotateRequest
	command.Flags().BoolVar(&keys.Root, "root", false, "change the root CA too")
	command.MarkFlagsMutuallyExclusive("root", "secret")
	command.Flags().DurationVar(&c.timeout, "timeout", defaultTimeout, "with --secret, how long to wait; the daemon carries on after that")
	command.Flags().BoolP("yes", "y", false, "changes nothing, as rotate never asks")
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case !command.Flags().Changed("secret"):
			return say(command, api.Rotate, keys)
		case c.request.RotateSecret == "":
			return errors.New("--secret is empty: give the name of a secret")
		}
		return c.run()
	}
	return command
}
