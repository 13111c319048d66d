package role

import (
	"context"
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/netstate"
	"github.com/muster/muster/agent/internal/steps"
	"github.com/muster/muster/agent/internal/steps/stepstest"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/ignitiontest"
)

func input(h host.Host, s setting.Steps) steps.Input {
	return steps.Input{Host: h, Identity: wire.Identity{Node: "n"},
		Assignment: &wire.Assignment{Role: "Compute", Domain: "test", Steps: s, Prepare: setting.Prepare{StepTimeout: setting.Duration(time.Minute)},
			Networks: []wire.Network{{Name: "ctlplane", CIDR: netip.MustParsePrefix("fd00::/64")}}},
		Directory: &wire.Directory{Addresses: map[string]netip.Addr{"ctlplane": netip.MustParseAddr("fd00::7")}}}
}

func run(t *testing.T, step steps.Step, in steps.Input, job *stepstest.Job) {
	t.Helper()
	if err := step.Run(t.Context(), in, job); err != nil {
		t.Fatal(err)
	}
}

func TestBareRoleHasNoSteps(t *testing.T) {
	h := hosttest.New(t)
	for _, step := range []steps.Step{UserData(), PreNetwork(), Network(h), UpgradeInit(), TLS(), Hiera(), PreConfig(), ConfigCommand(nil)} {
		if needs := step.Needs(input(h, setting.Steps{})); needs != nil {
			t.Errorf("%s needs %v", step.Name, needs)
		}
	}
}

func TestProcessNodeSaysThatItRunsNothing(t *testing.T) {
	h, hook := host.NewProcess(t.TempDir(), nil), setting.Hook{Command: "true"}
	in := input(h, setting.Steps{PreNetwork: hook, NetworkConfig: setting.NetworkConfig{Hook: hook}, UpgradeInit: hook, ConfigCommand: hook})
	for _, step := range []steps.Step{PreNetwork(), Network(h), UpgradeInit(), ConfigCommand(nil)} {
		var job stepstest.Job
		if run(t, step, in, &job); job.Noted() != "skipped: a process node runs no programs" {
			t.Errorf("%s noted %q", step.Name, job.Noted())
		}
	}
}

func TestWhatRunsTheConfigCommand(t *testing.T) {
	step := ConfigCommand([]steps.Step{Hiera(), UpgradeInit()})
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
		if runs := !reflect.DeepEqual(step.Needs(in), step.Needs(input(nil, base))); runs != c.runs {
			t.Errorf("%s: runs = %v", name, runs)
		}
	}
}

func TestRoleNamedLikeALevel(t *testing.T) {
	h := hosttest.New(t)
	in := input(h, setting.Steps{})
	in.Assignment.Role, in.Assignment.ExtraConfig = "ExtraConfig", map[string]setting.Data{"fqdn_ctlplane": `"mine"`}
	run(t, Hiera(), in, new(stepstest.Job))
	var got struct {
		Own       string `json:"fqdn_ctlplane"`
		Canonical string `json:"fqdn_canonical"`
	}
	if err := json.Unmarshal([]byte(h.Get(hieraDir+"/extraconfig.json")), &got); err != nil || got.Own != "mine" || got.Canonical != "n.test" {
		t.Errorf("got %+v, %v", got, err)
	}
	if addresses := h.Get(hieraDir + "/net_ip_map.json"); !strings.Contains(addresses, `"ctlplane_uri": "[fd00::7]"`) {
		t.Errorf("no bracketed address in %s", addresses)
	}
}

func TestCertificatesComeAndGo(t *testing.T) {
	c, err := ignitiontest.NewCredentials("a")
	if err != nil {
		t.Fatal(err)
	}
	for _, store := range trustStores {
		h, job := hosttest.New(t, store.program, "getent", "chgrp"), new(stepstest.Job)
		in := input(h, setting.Steps{TLS: setting.TLS{CertificateFile: "crt", KeyFile: "key", CAFiles: []setting.File{"both"}}})
		in.Assignment.Files = map[setting.File][]byte{"crt": []byte(strings.TrimSpace(c.Certificate)), "key": []byte(c.Key), "both": []byte(c.CA + c.Certificate)}
		run(t, TLS(), in, job)
		if len(host.List(h, store.dir, "*.crt")) != 2 || h.Get(setting.DefaultTLSPath) != c.Certificate+c.Key ||
			!h.Called(store.program+" "+store.argument) || !h.Called("chgrp haproxy "+setting.DefaultTLSPath) {
			t.Errorf("%s has %v after %v", store.dir, host.List(h, store.dir, "*"), h.Calls)
		}
		h.Calls, in.Assignment.Steps.TLS = nil, setting.TLS{CertificateFile: "crt", KeyFile: "key", Path: "/etc/moved.pem"}
		run(t, TLS(), in, job)
		if len(host.List(h, store.dir, "*")) != 0 || host.Exists(h, setting.DefaultTLSPath) || h.Get("/etc/moved.pem") == "" || !h.Called(store.program) {
			t.Errorf("%s still has %v after %v", store.dir, host.List(h, store.dir, "*"), h.Calls)
		}
	}
}

// fakeWiring reaches what its function says, given the script's runs and the undos so far.
type fakeWiring struct {
	runs, undos int
	reach       func(runs, undos int) reach
}

func (*fakeWiring) Read(steps.Input) (*netstate.State, error)        { return &netstate.State{}, nil }
func (f *fakeWiring) Restore(context.Context, *netstate.State) error { f.undos++; return nil }
func (f *fakeWiring) Probe(context.Context, steps.Input) reach       { return f.reach(f.runs, f.undos) }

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
			h, w, job := hosttest.New(t), &fakeWiring{reach: c.reach}, new(stepstest.Job)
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
