package step_test

import (
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/certs"
	"github.com/muster/muster/agent/internal/step/cloudinit"
	"github.com/muster/muster/agent/internal/step/hooks"
	"github.com/muster/muster/agent/internal/step/network"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/agent/internal/step/tripleo"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

func TestBareRoleHasNoSteps(t *testing.T) {
	h := hosttest.New(t)
	for _, s := range []step.Step{cloudinit.UserData(), hooks.PreNetwork(), network.Step(h), hooks.UpgradeInit(), certs.Step(), tripleo.Hiera(), hooks.PreConfig(), hooks.ConfigCommand(nil, network.Updates)} {
		if needs := s.Needs(input(h, setting.Steps{})); needs != nil {
			t.Errorf("%s needs %v", s.Name, needs)
		}
	}
}

func TestProcessNodeSaysThatItRunsNothing(t *testing.T) {
	h, hook := host.NewProcess(t.TempDir(), nil), setting.Hook{Command: "true"}
	in := input(h, setting.Steps{PreNetwork: hook, NetworkConfig: setting.NetworkConfig{Hook: hook}, UpgradeInit: hook, ConfigCommand: hook})
	for _, s := range []step.Step{hooks.PreNetwork(), network.Step(h), hooks.UpgradeInit(), hooks.ConfigCommand(nil, network.Updates)} {
		var job steptest.Job
		if run(t, s, in, &job); job.Noted() != "skipped: a process node runs no programs" {
			t.Errorf("%s noted %q", s.Name, job.Noted())
		}
	}
}

func TestWhatRunsTheConfigCommand(t *testing.T) {
	s := hooks.ConfigCommand([]step.Step{tripleo.Hiera(), hooks.UpgradeInit()}, network.Updates)
	base := setting.Steps{ConfigCommand: setting.Hook{Command: "go"}, NetworkConfig: setting.NetworkConfig{Hook: setting.Hook{Command: "net"}}}
	for name, c := range map[string]struct {
		change func(*wire.Assignment, *wire.Directory)
		runs   bool
	}{
		"a retry":          {func(a *wire.Assignment, _ *wire.Directory) { a.Retries++ }, false},
		"a gossip port":    {func(a *wire.Assignment, _ *wire.Directory) { a.GossipPort++ }, false},
		"other peers":      {func(_ *wire.Assignment, d *wire.Directory) { d.Peers = make([]wire.Peer, 1) }, false},
		"its time limit":   {func(a *wire.Assignment, _ *wire.Directory) { a.Steps.ConfigCommand.Timeout = 1 }, false},
		"an unused script": {func(a *wire.Assignment, _ *wire.Directory) { a.Steps.NetworkConfig.Command = "new" }, false},
		"a move to a file": {func(a *wire.Assignment, _ *wire.Directory) {
			a.Steps.ConfigCommand, a.Files = setting.Hook{File: "f"}, map[setting.File][]byte{"f": []byte("\ufeffgo")}
		}, false},
		"the command":  {func(a *wire.Assignment, _ *wire.Directory) { a.Steps.ConfigCommand.Command = "new" }, true},
		"a hook":       {func(a *wire.Assignment, _ *wire.Directory) { a.Steps.UpgradeInit.Command = "new" }, true},
		"extra config": {func(a *wire.Assignment, _ *wire.Directory) { a.ExtraConfig = map[string]setting.Data{"k": "1"} }, true},
		"an address":   {func(_ *wire.Assignment, d *wire.Directory) { d.Addresses["ctlplane"] = netip.MustParseAddr("fd00::8") }, true},
	} {
		in := input(nil, base)
		c.change(in.Assignment, in.Directory)
		if runs := !reflect.DeepEqual(s.Needs(in), s.Needs(input(nil, base))); runs != c.runs {
			t.Errorf("%s: runs = %v", name, runs)
		}
	}
}

func input(h host.Host, s setting.Steps) step.Input {
	return step.Input{Host: h, Identity: wire.Identity{Node: "n"},
		Assignment: &wire.Assignment{Role: "Compute", Domain: "test", Steps: s, Prepare: setting.Prepare{StepTimeout: setting.Duration(time.Minute)},
			Networks: []wire.Network{{Name: "ctlplane", CIDR: netip.MustParsePrefix("fd00::/64")}}},
		Directory: &wire.Directory{Addresses: map[string]netip.Addr{"ctlplane": netip.MustParseAddr("fd00::7")}}}
}

func run(t *testing.T, s step.Step, in step.Input, job *steptest.Job) {
	t.Helper()
	if err := s.Run(t.Context(), in, job); err != nil {
		t.Fatal(err)
	}
}
