package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// consent is what the operator has allowed on the command line.
type consent struct {
	yes, allowDelete, undoEdits bool
	// destroying means that --yes allows every loss.
	destroying bool
	// exactly means that no change of the plan may be left out.
	exactly bool
}

// lossesOf lists the destructive changes that pick takes.
func lossesOf(p client.Plan, pick func(client.Change) bool) string {
	var losses []string
	for _, change := range p.Destructive() {
		if pick(change) {
			losses = append(losses, change.String())
		}
	}
	return text.List(losses, 8)
}

// confirm gets the operator's consent to a plan. The approval says no more than the operator did, and the daemon holds it to that.
func (c consent) confirm(command *cobra.Command, p client.Plan) (client.Approval, error) {
	approval := client.Approval{AllowDelete: c.allowDelete, AllowNamed: c.yes, UndoEdits: c.undoEdits}
	named := plan.SetOf(p.Named)
	lost := lossesOf(p, func(client.Change) bool { return true })
	unnamed := lossesOf(p, func(change client.Change) bool { return (!change.Optional || c.exactly) && !named[change.ID] })
	optional := lossesOf(p, func(change client.Change) bool { return change.Optional && !named[change.ID] })

	switch {
	case len(p.Undoes) > 0 && !c.undoEdits:
		return approval, fmt.Errorf("the file would undo a command's change to the stored spec: %s; "+
			"update the file from muster config, or pass --undo-edits", strings.Join(p.Undoes, "; "))
	case c.yes && !c.allowDelete && unnamed != "":
		return approval, fmt.Errorf("the plan deletes or replaces %s: pass --allow-delete as well", unnamed)
	case c.yes && !c.allowDelete && optional != "":
		command.PrintErrf("Without --allow-delete, %s stays as it is.\n", optional)
	case c.yes:
	case lost != "" && !c.allowDelete:
		question := fmt.Sprintf("This deletes or replaces %s. What they hold is lost.\n"+
			"Type the cluster's name, %s, to go on: ", lost, p.Cluster)
		mayDecline := !slices.ContainsFunc(p.Destructive(), func(change client.Change) bool { return !change.Optional })
		if mayDecline {
			question = fmt.Sprintf("This replaces %s, which may still be serving.\n"+
				"Type the cluster's name, %s, to go on, or y for only the other changes: ", lost, p.Cluster)
		}
		flags := "--yes"
		if unnamed != "" && !c.destroying {
			flags = "--yes --allow-delete"
		}
		answer, err := ask(command, question, flags)
		approval.AllowDelete = answer == p.Cluster
		if err == nil && !approval.AllowDelete && (!mayDecline || !isYes(answer)) {
			err = errors.New("that is not the cluster's name")
		}
		return approval, err
	case len(p.Changes) > 0:
		return approval, c.confirmPlainly(command, "Make these changes? [y/N] ")
	}
	return approval, nil
}

// confirmPlainly is for a change that loses nothing.
func (c consent) confirmPlainly(command *cobra.Command, question string) error {
	if c.yes {
		return nil
	}
	answer, err := ask(command, question, "--yes")
	if err == nil && !isYes(answer) {
		return errors.New("the answer was not yes")
	}
	return err
}

func isYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// openKeyboard opens the operator's terminal. It fails where a question would not be seen, as nobody would answer that.
func openKeyboard(command *cobra.Command) (*os.File, error) {
	if terminal(command.ErrOrStderr()) == nil {
		return nil, os.ErrNotExist
	}
	return os.Open("/dev/tty")
}

// ask puts a question on the terminal. flags are what a script passes in place of an answer.
func ask(command *cobra.Command, question, flags string) (string, error) {
	input := command.InOrStdin()
	if readsStdin(command) {
		keyboard, err := openKeyboard(command)
		if err != nil {
			return "", fmt.Errorf("standard input held the cluster file, and there is no terminal to ask on; pass %s", flags)
		}
		defer keyboard.Close()
		input = keyboard
	}
	command.PrintErr(question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(io.LimitReader(input, 1024)).ReadString('\n') // at the end of input, what there is
		answers <- answer
	}()
	select {
	case <-command.Context().Done():
		command.PrintErrln()
		return "", errors.New("interrupted")
	case answer := <-answers:
		if answer == "" || terminal(input) == nil { // nothing has echoed the line's end
			command.PrintErrln()
		}
		if answer == "" {
			return "", fmt.Errorf("no answer came; in a script, pass %s", flags)
		}
		return strings.TrimSpace(answer), nil
	}
}
