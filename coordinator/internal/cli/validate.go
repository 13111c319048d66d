package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

func validateCommand() *cobra.Command {
	command := &cobra.Command{Use: "validate -f FILE", Short: "List every mistake in a cluster file and the files that it names", Args: cobra.NoArgs,
		Long: "List every mistake in a cluster file and the files that it names, each with its line. It needs no daemon and no cloud,\n" +
			"and fetches no URL. A CHANGE-ME placeholder is only a warning here; plan and apply refuse it."}
	files := requireFiles(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		bundle, err := files.load()
		if mistakes, ok := errors.AsType[*cluster.Error](err); ok && mistakes.OnlyPlaceholders() {
			for line := range strings.SplitSeq(mistakes.Error(), "\n") {
				command.PrintErrln("warning:", line)
			}
			return printf(command, "%s is valid, with %s to fill in.\n", files, text.Count(len(mistakes.Problems), "placeholder"))
		} else if err != nil {
			return err
		}
		spec := &bundle.Spec
		for _, warning := range provider.BalancerWarnings(spec) {
			command.PrintErrln("warning:", warning)
		}
		return printf(command, "%s is valid: %s in %s.\n", files, text.Count(len(spec.Nodes()), "node"), text.Count(len(spec.Roles), "role"))
	}
	return command
}
