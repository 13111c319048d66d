package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/manager/diagnosis"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

func doctorCommand() *cobra.Command {
	command := &cobra.Command{Use: "doctor", Short: "Check cloud access, nodes, ports, clocks, the agent packages and certificates", Args: cobra.NoArgs,
		Long: "Run each check, and say how to mend what it finds. Exits with 1 if one fails, but not for a warning.\n" +
			"With no daemon running, it checks the state directory and the port."}
	format := output.Flag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		findings, err := program.Call(command, api.Doctor, api.None{})
		if command.Context().Err() != nil {
			return errors.New("interrupted")
		} else if errors.Is(err, client.ErrNoDaemon) {
			findings = diagnosis.ExamineStopped(program.StateDir(command))
		}
		findings = slices.Insert(findings, 0, doctor.Outcome("daemon", err, "it answers", "the daemon's log says why it stopped or hangs: journalctl -u 'muster@*'"))
		if err := output.Print(command.OutOrStdout(), *format, findings, describeFindings); err != nil {
			return err
		}
		if failed := slices.DeleteFunc(findings, func(f api.Check) bool { return f.Result != doctor.Fail }); len(failed) > 0 {
			return fmt.Errorf("%s failed", text.Count(len(failed), "check"))
		}
		return nil
	}
	return command
}

func describeFindings(w io.Writer, findings []api.Check) {
	for _, f := range findings {
		fmt.Fprintf(w, "%s\t%s\t%s\n", f.Result, f.Check, text.Line(f.Message, 2000))
		if f.Fix != "" {
			fmt.Fprintf(w, "\t\tfix: %s\n", text.Line(f.Fix, 2000))
		}
	}
}
