package node

import (
	"cmp"
	"context"
	"slices"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

func TestAnAdoptedServerRunsOnlyTheStepsThatAreNamed(t *testing.T) {
	all := bringUp(host.NewProcess(t.TempDir(), nil))
	for i := range all {
		all[i].Needs = func(step.Input) any { return true }
	}
	n := &node{}
	n.config.Adopted = true
	all = n.permitted(all)
	for _, named := range [][]string{nil, {"hosts"}, cluster.AdoptableSteps()} {
		var runs []string
		for _, s := range all {
			if s.Needs(step.Input{Assignment: &wire.Assignment{AdoptedSteps: named}}) != nil {
				runs = append(runs, cmp.Or(s.PartOf, s.Name))
			}
		}
		slices.Sort(runs)
		// The probe is no step of the runner.
		if !slices.Equal(slices.Compact(runs), slices.DeleteFunc(slices.Clone(named), func(s string) bool { return s == wire.HealthStep })) {
			t.Errorf("asked for %v, it runs %v", named, runs)
		}
	}
}

func TestAnAdoptedServerUndoesOnlyTheStepsThatAreNamed(t *testing.T) {
	undone := false
	n := &node{}
	n.config.Adopted = true
	s := n.permitted([]step.Step{{Name: "tls", Undo: func(context.Context, step.Input, step.Job) error {
		undone = true
		return nil
	}}})[0]
	for _, named := range []string{"hosts", "tls"} {
		err := s.Undo(t.Context(), step.Input{Assignment: &wire.Assignment{AdoptedSteps: []string{named}}}, nil)
		if err != nil || undone != (named == "tls") {
			t.Errorf("with %s named: undone is %t, error %v", named, undone, err)
		}
	}
}

func TestTheseStepsAreAdoptable(t *testing.T) {
	want := []string{"config-command", "credentials", "firewall", "hiera", "hosts", "ignition", "kernel", "node-packages", "packages",
		"ports", "pre-config", "pre-network", "repos", "runtime", "tls", "units", "upgrade-init", "users"}
	for _, name := range want {
		if !slices.Contains(cluster.AdoptableSteps(), name) {
			t.Errorf("an adopted server cannot run %s", name)
		}
	}
}
