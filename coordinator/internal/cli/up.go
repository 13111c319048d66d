package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/cli/background"
	"github.com/muster/muster/coordinator/internal/cli/program"
)

func upCommand() *cobra.Command {
	command := &cobra.Command{Use: "up -f FILE", Short: "Start the cluster's daemon if none runs, and then apply", Args: cobra.NoArgs,
		Long: "Check the file, start the daemon in the background unless one runs, and then do what apply does. The daemon outlives\n" +
			"this command and the terminal, but not a reboot, and logs to daemon.log in the state directory. Of the environment, it\n" +
			"gets little more than the settings of OpenStack, Docker and proxies. A cluster of muster@.service is left to systemd."}
	return applying(command, ensureDaemon)
}

func ensureDaemon(command *cobra.Command) error {
	if program.ContextFile(command) != "" {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("cannot find this program, to start its daemon: %w", err)
	}
	started, err := background.Ensure(command.Context(), self, program.StateDir(command))
	if started != nil {
		command.PrintErrln(program.Printable(fmt.Sprintf("Started the daemon, which logs to %s. To stop it: kill %d", started.Log, started.PID)))
	}
	return err
}
