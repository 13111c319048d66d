package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

func (s *session) initCommand() *cobra.Command {
	command := &cobra.Command{Use: "init", Short: "Print a cluster file to start from", Args: cobra.NoArgs,
		Long: "Print a commented cluster file for a provider. It names no other file, and needs no daemon. For OpenStack, who may\n" +
			"connect and the SSH key are CHANGE-ME placeholders, which plan and apply refuse until they are filled in."}
	provider := command.Flags().String("provider", "openstack", "openstack, docker or process")
	name := command.Flags().String("name", "demo", "the cluster's name")
	command.RunE = func(*cobra.Command, []string) error { return s.write(specfile.Template(*provider, *name)) }
	return command
}

func (s *session) validateCommand() *cobra.Command {
	command := &cobra.Command{Use: "validate -f FILE", Short: "List every mistake in a cluster file and the files that it names", Args: cobra.NoArgs,
		Long: "List every mistake in a cluster file and the files that it names, each with its line. It needs no daemon and no cloud,\n" +
			"and fetches no URL. A CHANGE-ME placeholder is only a warning here; plan and apply refuse it."}
	path := fileFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		bundle, err := specfile.Load(*path)
		var mistakes *cluster.Error
		if errors.As(err, &mistakes) && mistakes.OnlyPlaceholders() {
			for line := range strings.SplitSeq(mistakes.Error(), "\n") {
				fmt.Fprintln(s.err, "warning:", line)
			}
			_, err = fmt.Fprintf(s.out, "%s is valid, with %s to fill in.\n", *path, text.Count(len(mistakes.Problems), "placeholder"))
			return err
		} else if err != nil {
			return err
		}
		spec := &bundle.Spec
		if warning := provider.IdleBalancer(spec); warning != "" {
			fmt.Fprintln(s.err, "warning:", warning)
		}
		_, err = fmt.Fprintf(s.out, "%s is valid: %s in %s.\n", *path, text.Count(len(spec.Nodes()), "node"), text.Count(len(spec.Roles), "role"))
		return err
	}
	return command
}

func (s *session) configCommand() *cobra.Command {
	return &cobra.Command{Use: "config", Short: "Print the stored spec, with its defaults filled in", Args: cobra.NoArgs,
		Long: "Print the last cluster file applied, with what scale and remove have changed since, and its defaults filled in.",
		RunE: func(command *cobra.Command, _ []string) error {
			return s.write(api.Config.Call(command.Context(), s.client(), api.None{}))
		}}
}
