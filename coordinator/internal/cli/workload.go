package cli

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
)

func outputCommand() *cobra.Command {
	return &cobra.Command{Use: "output [NAME]", Short: "List the cluster's outputs, or print one", Args: cobra.MaximumNArgs(1),
		Long: "List the names of the cluster file's outputs, or print one as its template gives it now, byte for byte. If it may hold\n" +
			"a secret, a file that it is redirected to is closed to other users.",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				return printOutput(command, args[0])
			}
			names, err := program.Call(command, api.Outputs, api.None{})
			for _, name := range names {
				err = errors.Join(err, printf(command, "%s\n", name))
			}
			return err
		}}
}

func printOutput(command *cobra.Command, name string) error {
	output, err := program.Call(command, api.ReadOutput, api.OutputName{Name: name})
	if err != nil {
		return err
	}
	out := command.OutOrStdout()
	if terminal(out) != nil { // a node's text must not steer it
		for line := range strings.Lines(string(output.Value)) {
			err = errors.Join(err, printf(command, "%s\n", strings.Map(printable, strings.TrimRight(line, "\r\n"))))
		}
		return err
	}
	if output.Private {
		if err := program.KeepPrivate(out); err != nil {
			return fmt.Errorf("the output may hold a secret, and others could read it: %w", err)
		}
	}
	_, err = out.Write(output.Value)
	return err
}

func printable(r rune) rune {
	if r == '\t' || unicode.IsPrint(r) {
		return r
	}
	return unicode.ReplacementChar
}

func setupCommand() *cobra.Command {
	command := &cobra.Command{Use: "setup ROLE", Short: "Say whether a role's setup.first has succeeded", Args: cobra.ExactArgs(1),
		Long: "Answer muster when it cannot know whether a role's setup.first has succeeded: the script was cut short, its server has\n" +
			"gone, or the state was restored. --again also founds a service afresh once none of its servers is left."}
	done := command.Flags().Bool("done", false, "it has succeeded, so it never runs again, and the other nodes go on")
	command.Flags().Bool("again", false, "it has not, so it runs once more")
	command.RunE = func(command *cobra.Command, args []string) error {
		if again, _ := command.Flags().GetBool("again"); again == *done {
			return errors.New("pass --done if setup.first has succeeded, or --again to run it once more")
		}
		return say(command, api.Setup, api.SetupAnswer{Role: args[0], Done: done})
	}
	return command
}
