package node

import (
	"context"
	"slices"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

func TestAnAdoptedServerRunsOnlyTheStepsThatAreNamed(t *testing.T) {
	all := bringUp(host.NewProcess(t.TempDir(), nil))
	for i := range all {
		all[i].Needs = func(steps.Input) any { return true }
	}
	n := &node{}
	n.config.Adopted = true
	all = n.permitted(all)
	for _, named := range [][]string{nil, {"hosts"}, cluster.AdoptableSteps()} {
		var runs []string
		for _, step := range all {
			if step.Needs(steps.Input{Assignment: &wire.Assignment{AdoptedSteps: named}}) != nil {
				runs = append(runs, step.Name)
			}
		}
		if !slices.Equal(runs, named) {
			t.Errorf("asked for %v, it runs %v", named, runs)
		}
	}
}

func TestAnAdoptedServerUndoesOnlyTheStepsThatAreNamed(t *testing.T) {
	undone := false
	n := &node{}
	n.config.Adopted = true
	step := n.permitted([]steps.Step{{Name: "tls", Undo: func(context.Context, steps.Input, steps.Job) error {
		undone = true
		return nil
	}}})[0]
	for _, named := range []string{"hosts", "tls"} {
		err := step.Undo(t.Context(), steps.Input{Assignment: &wire.Assignment{AdoptedSteps: []string{named}}}, nil)
		if err != nil || undone != (named == "tls") {
			t.Errorf("with %s named: undone is %t, error %v", named, undone, err)
		}
	}
}
