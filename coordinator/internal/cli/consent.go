package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// lossesOf lists the destructive changes that pick takes.
func lossesOf(p client.Plan, pick func(client.Change) bool) string {
	var losses []string
	for _, change := range p.Destructive() {
		if pick(change) {
			losses = append(losses, change.String())
		}
	}
	return strings.Join(text.Abridge(losses, 8), ", ")
}

// confirm gets the operator's word on a plan. The approval says no more than the operator did, and the daemon holds it to that.
func (s *session) confirm(ctx context.Context, p client.Plan, c consent) (client.Approval, error) {
	approval := client.Approval{AllowDelete: c.allowDelete, AllowNamed: c.yes, UndoEdits: c.undoEdits}
	named := plan.SetOf(p.Named)
	lost := lossesOf(p, func(client.Change) bool { return true })
	unnamed := lossesOf(p, func(change client.Change) bool { return !change.Optional && !named[change.ID] })
	optional := lossesOf(p, func(change client.Change) bool { return change.Optional && !named[change.ID] })

	switch {
	case len(p.Undoes) > 0 && !c.undoEdits:
		return approval, fmt.Errorf("the file would undo a command's change to the stored spec: %s; "+
			"update the file from muster config, or pass --undo-edits", strings.Join(p.Undoes, "; "))
	case c.yes && !c.allowDelete && unnamed != "":
		return approval, fmt.Errorf("the plan deletes or replaces %s: pass --allow-delete as well", unnamed)
	case c.yes && !c.allowDelete && optional != "":
		fmt.Fprintf(s.err, "Without --allow-delete, %s stays as it is.\n", optional)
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
		answer, err := s.ask(ctx, question, flags)
		approval.AllowDelete = answer == p.Cluster
		if err == nil && !approval.AllowDelete && (!mayDecline || !isYes(answer)) {
			err = errors.New("that is not the cluster's name")
		}
		return approval, err
	case len(p.Changes) > 0:
		answer, err := s.ask(ctx, "Make these changes? [y/N] ", "--yes")
		if err == nil && !isYes(answer) {
			err = errors.New("the answer was not yes")
		}
		return approval, err
	}
	return approval, nil
}

func isYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}
