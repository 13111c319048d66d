package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/coordinator/internal/profile/openshift/ansible"
	"github.com/muster/muster/coordinator/internal/profile/tripleo/heat"
	"github.com/muster/muster/docs"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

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

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "import", Short: "Print a cluster file made from TripleO's or openshift-ansible's files", Args: cobra.NoArgs,
		Long: "Needs no daemon, and copies no password. Each setting that is not carried over is listed on stderr, with its file and line.\n" +
			"What the files cannot tell is written as " + cluster.Placeholder + ", which validate lists and plan and apply refuse.",
		RunE: func(*cobra.Command, []string) error {
			return errors.New(`say what to import: "muster import tripleo FILE..." or "muster import openshift-ansible PATH..."`)
		},
	}
	tripleO := &cobra.Command{
		Use: "tripleo FILE...", Short: "Import roles data, network data, bare metal and environment files", Args: cobra.MinimumNArgs(1),
		Long: "The files are told apart by their content. Give the environments in the order of their -e options, as a later one wins.",
	}
	stack := tripleO.Flags().String("stack", "overcloud", "the stack's name, which becomes the cluster's")
	tripleO.RunE = func(command *cobra.Command, paths []string) error {
		files, err := importer.ReadFiles(paths)
		if err != nil {
			return err
		}
		result, err := heat.Import(*stack, files)
		return printImport(command, result, err)
	}
	command.AddCommand(tripleO, &cobra.Command{
		Use: "openshift-ansible PATH...", Short: "Import an inventory, or group_vars", Args: cobra.MinimumNArgs(1),
		Long: "Each path is an inventory, in INI or YAML; a directory with inventories or group_vars; or a group's file or directory.\n" +
			"An inventory's hosts become servers to adopt. Without any, the variables that describe servers become keys.\n" +
			"The other variables go to inventory.groupVars and to the roles, with their expressions as they are.",
		RunE: func(command *cobra.Command, paths []string) error {
			files, notes, err := ansible.ReadFiles(paths)
			if err != nil {
				return err
			}
			result, err := ansible.Import(files)
			result.Notes = append(notes, result.Notes...)
			return printImport(command, result, err)
		},
	})
	return command
}

func printImport(command *cobra.Command, result importer.Result, err error) error {
	if err == nil {
		err = printf(command, "%s", result.File)
	}
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		command.PrintErrln(note)
	}
	command.PrintErrf("The cluster file has %s, marked %s, to fill in.\n", text.Count(result.Placeholders, "placeholder"), cluster.Placeholder)
	return nil
}
