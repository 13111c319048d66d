// Package cli is muster's commands. Results go to stdout; progress, questions and errors go to stderr.
package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/listing"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/internal/manual"
	"github.com/muster/muster/internal/output"
)

// Main runs the command line, and returns the exit status.
func Main() int { return program.Run(rootCommand()) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{Use: "muster", Short: "Bring up a fleet of servers, and always know what is in it"}
	root.AddCommand(
		initCommand(), importCommand(), validateCommand(), schemaCommand(), demoCommand(), manual.Command(),
		upCommand(), planCommand(), applyCommand(), destroyCommand(), scaleCommand(), removeCommand(), replaceCommand(), adoptCommand(),
		takeOverCommand(), execCommand(), rebootCommand(), stopCommand(), startCommand(), sshCommand(),
		rolloutCommand(), upgradeCommand(), retryCommand(), markCommand(), setupCommand(), playbookCommand(),
		nodesCommand(), waitCommand(), whyCommand(), eventsCommand(), logsCommand(), pageCommand(), configCommand(),
		outputCommand(), hostsCommand(), dnsCommand(), listing.InventoryCommand(), listing.KnownHostsCommand(), listing.SSHConfigCommand(),
		serveCommand(), backupCommand(), restoreCommand(), rotateCommand(), accessCommand(), doctorCommand(), reportCommand(),
	)
	return root
}

// printf prints a command's result.
func printf(command *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintf(command.OutOrStdout(), format, args...)
	return err
}

// say calls a route that answers with a message, and prints that.
func say[In any](command *cobra.Command, route api.Route[In, api.Message], in In) error {
	outcome, err := program.Call(command, route, in)
	if err != nil {
		return err
	}
	return printf(command, "%s\n", program.Printable(outcome.Message))
}

// show calls a route, and prints its answer as JSON or through describe.
func show[In, Out any](command *cobra.Command, route api.Route[In, Out], in In, format output.Format, describe func(io.Writer, Out)) error {
	answer, err := program.Call(command, route, in)
	if err != nil {
		return err
	}
	return output.Print(command.OutOrStdout(), format, answer, describe)
}
