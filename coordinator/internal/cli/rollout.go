package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/pkg/client"
)

func rolloutCommand() *cobra.Command {
	command := &cobra.Command{Use: "rollout", Short: "Show, pause or resume the changes that reach nodes in batches", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(rolloutStatusCommand(),
		rolloutSwitch("pause", "Finish the present batch, and start no other until resume", api.PauseRollout),
		rolloutSwitch("resume", "Go on after a pause, or try again where the rollout stopped", api.ResumeRollout))
	return command
}

func rolloutStatusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status", Short: "Say how far the rollout has come; exit with 1 if it has stopped", Args: cobra.NoArgs}
	format := output.Flag(command)
	command.RunE = func(*cobra.Command, []string) error {
		status, err := program.Call(command, api.Status, api.StatusQuery{})
		if err == nil {
			err = output.Print(command.OutOrStdout(), *format, status.Rollout, describeRollout)
		}
		if err == nil && status.Rollout.State == client.RolloutStopped {
			return errors.New("the rollout has stopped\n" + rolloutAdvice(status.Rollout))
		}
		return err
	}
	return command
}

func rolloutSwitch(use, short string, route api.Route[api.None, client.Rollout]) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	format := output.Flag(command)
	command.RunE = func(*cobra.Command, []string) error {
		return show(command, route, api.None{}, *format, describeRollout)
	}
	return command
}

func describeRollout(w io.Writer, r client.Rollout) {
	fmt.Fprintf(w, "%s: %s\n", r.State, program.Printable(cmp.Or(r.Message, "no node waits for a change")))
}

// rolloutAdvice says what the operator can do about a rollout that has stopped.
func rolloutAdvice(status client.Rollout) string {
	if status.Upgrade {
		return "Run muster retry NODE to try again, or call the upgrade off with muster upgrade --to VERSION; muster upgrade --list has the versions"
	}
	return "Mend the cause and run muster rollout resume, or apply the earlier file"
}
