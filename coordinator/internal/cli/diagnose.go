package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/manager/diagnosis"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

func whyCommand() *cobra.Command {
	command := &cobra.Command{Use: "why [NODE...]", Short: "Tell how far a node has come, what holds it there, and what to try",
		Long: "Print a node's timeline, then the cause, what to try, and the evidence: a step's log, a unit's journal or the server's\n" +
			"console log. The node's warnings come last. Steps are timed by the node's clock. With a selector or several nodes,\n" +
			"the JSON is a list."}
	chosen := newChoice(command)
	format := output.Flag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 1 && !chosen.hasSelector() {
			return show(command, api.Why, api.NodeName{Node: args[0]}, *format, tellStory)
		}
		names, err := chosen.names(args)
		stories := make([]api.Story, len(names))
		for i := 0; i < len(names) && err == nil; i++ {
			stories[i], err = program.Call(command, api.Why, api.NodeName{Node: names[i]})
		}
		if err != nil {
			return err
		}
		return output.Print(command.OutOrStdout(), *format, stories, tellStories)
	}
	return command
}

func tellStories(w io.Writer, stories []api.Story) {
	for i, story := range stories {
		if i > 0 {
			fmt.Fprintln(w)
		}
		tellStory(w, story)
	}
}

func tellStory(w io.Writer, story api.Story) {
	fmt.Fprintf(w, "%s\n\n", describeNode(story.Node))
	for _, event := range story.Timeline {
		when := ""
		if !event.Time.IsZero() {
			when = event.Time.Local().Format(time.DateTime)
		}
		fmt.Fprintf(w, "  %s\t%s\t%s\n", when, event.Stage, event.What)
		for _, line := range event.Output {
			fmt.Fprintf(w, "  \t\t| %s\n", line)
		}
	}
	if finding := story.Finding; finding != nil {
		fmt.Fprintf(w, "\nCause: %s\nTry:   %s\n", finding.Message, finding.Advice)
	}
	if len(story.Evidence) > 0 {
		fmt.Fprintln(w, "\nEvidence:")
	}
	for _, line := range story.Evidence {
		fmt.Fprintln(w, " ", line)
	}
	for _, warning := range story.Node.Warnings {
		fmt.Fprintf(w, "\nWarning: %s\nTry:     %s\n", warning.Message, warning.Advice)
	}
}

func retryCommand() *cobra.Command {
	command := &cobra.Command{Use: "retry [NODE...]",
		Short: "Run a node's failed step again, put back its drift, or give its token more time",
		Long: "Run a node's failed step or hook again, start its failed or stopped units and check its firewall. For a node that has not\n" +
			"enrolled, give its token the full lifetime again. A failed cloud-init is not run again: the node is accepted as it is.\n" +
			"A node that has reported drift puts it back, once. On a master, a unit restarts for that only when the quorum can spare it."}
	chosen := newChoice(command)
	command.RunE = func(_ *cobra.Command, args []string) error { return chosen.sayEach(api.Retry, args) }
	return command
}

func markCommand() *cobra.Command {
	command := &cobra.Command{Use: "mark [NODE...] --new", Short: "Have a node forget that it was installed",
		Long: "Have a node forget that OpenShift was installed on it, so that it can be in the inventory's new_nodes again."}
	chosen := newChoice(command)
	asNew := command.Flags().Bool("new", false, "let the node be in new_nodes again")
	command.RunE = func(command *cobra.Command, args []string) error {
		if !*asNew {
			return errors.New("say how to mark the node: --new")
		}
		return chosen.sayEach(api.MarkNew, args)
	}
	return command
}

func doctorCommand() *cobra.Command {
	command := &cobra.Command{Use: "doctor", Short: "Check cloud access, nodes, ports, clocks, the agent packages and certificates", Args: cobra.NoArgs,
		Long: "Run each check, and say how to mend what it finds. Exits with 1 if one fails, but not for a warning.\n" +
			"With no daemon running, it checks the state directory and the port."}
	format := output.Flag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		findings, err := program.Call(command, api.Doctor, api.None{})
		if command.Context().Err() != nil {
			return errors.New("interrupted")
		} else if program.ContextFile(command) != "" && err != nil {
			return err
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
