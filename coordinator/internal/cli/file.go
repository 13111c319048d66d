package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/docs"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

func initCommand() *cobra.Command {
	command := &cobra.Command{Use: "init", Short: "Print a cluster file to start from", Args: cobra.NoArgs,
		Long: "Print a commented cluster file for a provider. It names no other file, and needs no daemon. For OpenStack, who may\n" +
			"connect and the SSH key are CHANGE-ME placeholders, which plan and apply refuse until they are filled in."}
	provider := command.Flags().String("provider", "openstack", "openstack, docker or process")
	name := command.Flags().String("name", "demo", "the cluster's name")
	command.RunE = func(command *cobra.Command, _ []string) error {
		file, err := specfile.Template(*provider, *name)
		if err != nil {
			return err
		}
		return printf(command, "%s", file)
	}
	return command
}

func validateCommand() *cobra.Command {
	command := &cobra.Command{Use: "validate -f FILE", Short: "List every mistake in a cluster file and the files that it names", Args: cobra.NoArgs,
		Long: "List every mistake in a cluster file and the files that it names, each with its line. It needs no daemon and no cloud,\n" +
			"and fetches no URL. A CHANGE-ME placeholder is only a warning here; plan and apply refuse it."}
	path := fileFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		bundle, err := specfile.Load(*path)
		if mistakes, ok := errors.AsType[*cluster.Error](err); ok && mistakes.OnlyPlaceholders() {
			for line := range strings.SplitSeq(mistakes.Error(), "\n") {
				command.PrintErrln("warning:", line)
			}
			return printf(command, "%s is valid, with %s to fill in.\n", *path, text.Count(len(mistakes.Problems), "placeholder"))
		} else if err != nil {
			return err
		}
		spec := &bundle.Spec
		if warning := provider.IdleBalancer(spec); warning != "" {
			command.PrintErrln("warning:", warning)
		}
		return printf(command, "%s is valid: %s in %s.\n", *path, text.Count(len(spec.Nodes()), "node"), text.Count(len(spec.Roles), "role"))
	}
	return command
}

func configCommand() *cobra.Command {
	return &cobra.Command{Use: "config", Short: "Print the stored spec, with its defaults filled in", Args: cobra.NoArgs,
		Long: "Print the last cluster file applied, with what scale and remove have changed since, and its defaults filled in.",
		RunE: func(command *cobra.Command, _ []string) error {
			return program.Print(command, api.Config, api.None{})
		}}
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{Use: "schema", Short: "Print a JSON Schema of the cluster file, for editors", Args: cobra.NoArgs,
		Long: "Print a JSON Schema of the cluster file, with which an editor completes, explains and checks keys. It needs no daemon.\n" +
			"The schema knows each key and its form. Only muster validate checks limits, and how keys bear on one another.",
		RunE: func(command *cobra.Command, _ []string) error { return printf(command, "%s", docs.ClusterSchema) }}
}

// fileFlag adds the required -f.
func fileFlag(command *cobra.Command) *string {
	path := command.Flags().StringP("file", "f", "", "the cluster file")
	_ = command.MarkFlagRequired("file") // fails only for an unknown flag
	return path
}
