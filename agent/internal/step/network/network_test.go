package network

import (
	"context"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/netstate"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

func input(h host.Host, s setting.Steps) step.Input {
	return step.Input{Host: h, Identity: wire.Identity{Node: "n"},
		Assignment: &wire.Assignment{Role: "Compute", Domain: "test", Steps: s, Prepare: setting.Prepare{StepTimeout: setting.Duration(time.Minute)},
			Networks: []wire.Network{{Name: "ctlplane", CIDR: netip.MustParsePrefix("fd00::/64")}}},
		Directory: &wire.Directory{Addresses: map[string]netip.Addr{"ctlplane": netip.MustParseAddr("fd00::7")}}}
}

// fakeWiring reaches what its function says, given the script's runs and the undos so far.
type fakeWiring struct {
	runs, undos int
	reach       func(runs, undos int) reach
}

func (*fakeWiring) Read(step.Input) (*netstate.State, error) { return &netstate.State{}, nil }

func (f *fakeWiring) Restore(context.Context, *netstate.State) error { f.undos++; return nil }

func (f *fakeWiring) Probe(context.Context, step.Input) reach { return f.reach(f.runs, f.undos) }

func TestNetworkVerdicts(t *testing.T) {
	all := reach{primary: true, coordinator: true, peer: true, direct: true}
	peers, alone := reach{primary: true, peer: true}, reach{primary: true}
	during := func(before, with reach) func(int, int) reach {
		return func(runs, undos int) reach {
			if runs > undos {
				return with
			}
			return before
		}
	}
	from := func(after reach) func(int, int) reach {
		return func(runs, _ int) reach { return during(all, after)(runs, 0) }
	}
	for name, c := range map[string]struct {
		reach       func(runs, undos int) reach
		status      int
		runs, undos int
		err         string
	}{
		"good":                                {reach: during(all, all), runs: 1},
		"good, with the coordinator off":      {reach: during(peers, peers), runs: 1},
		"good, while the peers are cut":       {reach: during(all, reach{primary: true, coordinator: true, direct: true}), runs: 1},
		"the coordinator goes off meanwhile":  {reach: from(peers), runs: 2, undos: 1},
		"a cut, with the coordinator off":     {reach: during(peers, alone), runs: 1, undos: 1, err: "every peer stopped answering"},
		"only another network leads anywhere": {reach: during(all, reach{primary: true, coordinator: true}), runs: 1, undos: 1, err: "every peer"},
		"a cut that cannot be undone":         {reach: from(reach{}), runs: 1, undos: 1, err: "undoing it did not help"},
		"a failure":                           {reach: during(all, all), status: 4, runs: 1, undos: 1, err: "exit status 4; its changes were undone"},
		"nobody to ask":                       {reach: during(alone, alone), err: "deadline"},
	} {
		synctest.Test(t, func(t *testing.T) {
			h, w, job := hosttest.New(t), &fakeWiring{reach: c.reach}, new(steptest.Job)
			h.Programs["sh"] = func(ctx context.Context, command host.Command) error {
				w.runs++
				return hosttest.Prints("", c.status)(ctx, command)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			err := networkStep(w, "boot").Run(ctx, input(h, setting.Steps{NetworkConfig: setting.NetworkConfig{Hook: setting.Hook{Command: "x"}}}), job)
			if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) || w.runs != c.runs || w.undos != c.undos {
				t.Errorf("%s: %d runs, %d undos, error %v", name, w.runs, w.undos, err)
			}
			if strings.Contains(string(job.Memory), `"before"`) {
				t.Errorf("%s: a change is still on trial", name)
			}
		})
	}
}
