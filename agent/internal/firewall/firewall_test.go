package firewall

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Whatever lists the role goes through, the open ports are the operator's and the newest list's.
func TestOnlyOwnPortsAreClosed(t *testing.T) {
	lists := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) setting.Port {
		from := rapid.IntRange(1, 20).Draw(t, "from")
		return setting.Port{From: from, To: rapid.IntRange(from, 20).Draw(t, "to"), Protocol: rapid.SampledFrom([]string{"tcp", "udp"}).Draw(t, "protocol")}
	}), 0, 4)
	each := func(ports []setting.Port) []string {
		var all []string
		for _, p := range ports {
			for n := p.From; n <= p.To; n++ {
				all = append(all, fmt.Sprint(n, p.Protocol))
			}
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	rapid.Check(t, func(t *rapid.T) {
		theirs := lists.Draw(t, "theirs")
		open, own := theirs, []setting.Port(nil)
		for range 4 {
			wanted := lists.Draw(t, "wanted")
			c := planChange(open, own, wanted)
			open, own = without(open, c.remove), c.own
			if rapid.Bool().Draw(t, "killed before adding") {
				continue
			}
			open = append(open, c.add...)
			if got, want := each(open), each(slices.Concat(theirs, wanted)); !slices.Equal(got, want) {
				t.Fatalf("open: %v, want %v", got, want)
			}
			if again := planChange(open, own, wanted); len(again.add)+len(again.remove) > 0 {
				t.Fatalf("a second run makes %+v", again)
			}
		}
	})
}

func TestSSHPorts(t *testing.T) {
	h := hosttest.New(t)
	if got := fmt.Sprint(sshPorts(t.Context(), h)); got != "[22/tcp]" {
		t.Errorf("with nothing to ask: %s", got)
	}
	h.Programs["sshd"] = hosttest.Prints("port 2201\nlistenaddress [::]:2201\nlistenaddress 10.0.0.1:2202\ngatewayports no\n", 0)
	h.Programs["ss"] = hosttest.Prints(`LISTEN 0 128 [::]:2203 [::]:* users:(("sshd",pid=1,fd=3))
LISTEN 0 128 127.0.0.1:6010 0.0.0.0:* users:(("sshd",pid=2,fd=3))
LISTEN 0 128 [::1]:6010 [::]:* users:(("sshd",pid=2,fd=3))
LISTEN 0 128 *:80 *:* users:(("nginx",pid=3,fd=3))
`, 0)
	h.Programs["systemctl"] = hosttest.Prints("[::]:2204 ssh.socket ssh.service\n[::]:9090 cockpit.socket cockpit.service\n", 0)
	h.Put("/etc/systemd/system/ssh.socket.d/port.conf", "[Socket]\nListenStream=\nListenStream=2205\nListenStream=[::]:2206\n#ListenStream=1\n")
	if got := fmt.Sprint(sshPorts(t.Context(), h)); got != "[2201/tcp 2202/tcp 2203/tcp 2204/tcp 2205/tcp 2206/tcp]" {
		t.Errorf("got %s", got)
	}
}

func TestHostWithoutAFirewall(t *testing.T) {
	for name, c := range map[string]struct {
		nft           hosttest.Program
		block         bool
		note, problem string
	}{
		"no nft":                {nil, false, "neither", ""},
		"no nft, blocking":      {nil, true, "", "add nftables"},
		"nft refuses":           {hosttest.Prints("", 1), false, "opened nothing", ""},
		"nft refuses, blocking": {hosttest.Prints("", 1), true, "", "cannot change the nftables table"},
	} {
		h, job := hosttest.New(t), new(steptest.Job)
		h.Programs["nft"] = c.nft
		a := &wire.Assignment{Ports: parsePorts([]string{"80"})}
		a.Prepare.Firewall.Block = c.block
		err := Step().Run(t.Context(), step.Input{Host: h, Assignment: a}, job)
		if (err != nil) != (c.problem != "") || !strings.Contains(fmt.Sprint(err), c.problem) || !strings.Contains(job.Noted(), c.note) {
			t.Errorf("%s: error %v, note %q", name, err, job.Noted())
		}
		if tableKept(h) || h.Called("systemd") {
			t.Errorf("%s: the node was changed: %v", name, h.Calls)
		}
	}
}

func TestFirewalldOfTheConfigGetsThePorts(t *testing.T) {
	h := hosttest.New(t)
	h.Programs["firewall-cmd"] = hosttest.Prints("public\n", 0)
	in := step.Input{Host: h, Assignment: &wire.Assignment{Ports: parsePorts([]string{"80"})}, Units: []step.Unit{{Name: firewalldUnit, Enabled: new(true)}}}
	if err := Step().Run(t.Context(), in, new(steptest.Job)); err != nil {
		t.Fatal(err)
	}
	if h.Calls[0] != "systemd start "+firewalldUnit || !h.Called("firewall-cmd --zone=public --add-port=80/tcp") {
		t.Errorf("calls: %q", h.Calls)
	}
}

func withFirewalld(t *testing.T, state map[string]any, ports ...string) (*hosttest.Host, step.Input) {
	h := hosttest.New(t, "nft")
	h.Programs["firewall-cmd"], h.Units[firewalldUnit] = hosttest.Prints("public\n", 0), state
	return h, step.Input{Host: h, Assignment: &wire.Assignment{Ports: parsePorts(ports)}}
}

func mustRun(t *testing.T, s step.Step, in step.Input) {
	t.Helper()
	if err := s.Run(t.Context(), in, new(steptest.Job)); err != nil {
		t.Fatal(err)
	}
}

func TestBlockDoesNotOpenSSHInFirewalld(t *testing.T) {
	h, in := withFirewalld(t, map[string]any{"ActiveState": "active"}, "80")
	in.Assignment.Prepare.Firewall.Block = true
	mustRun(t, Step(), in)
	if !slices.Contains(h.Calls, "firewall-cmd --zone=public --add-port=80/tcp") || !strings.Contains(h.Get(rulesPath), "dport 22 ") {
		t.Errorf("calls %q, and the table:\n%s", h.Calls, h.Get(rulesPath))
	}
}

func TestEnabledFirewalldGetsThePorts(t *testing.T) {
	for _, masked := range []bool{false, true} {
		h, in := withFirewalld(t, map[string]any{"ActiveState": "inactive", "UnitFileState": "enabled"}, "80")
		in.Units = []step.Unit{{Name: firewalldUnit, Masked: masked}}
		mustRun(t, Step(), in)
		if h.Called("systemd start "+firewalldUnit) == masked || h.Called("firewall-cmd --permanent --zone=public --add-port=80/tcp") == masked {
			t.Errorf("masked by the config: %t; calls: %q", masked, h.Calls)
		}
	}
}

func TestEarlyStepOnlyOpens(t *testing.T) {
	h, in := withFirewalld(t, map[string]any{"ActiveState": "inactive"}, "80")
	if EarlyStep(h).Needs(in) != nil {
		t.Error("a host with no sign of firewalld has the step")
	}
	h.Put("/run/firewalld/x", "")
	early := EarlyStep(h)
	if mustRun(t, early, in); early.Needs(in) == nil || len(h.Calls) > 0 {
		t.Errorf("beside a stopped firewalld: needs %v, calls %q", early.Needs(in), h.Calls)
	}
	h.Units[firewalldUnit]["ActiveState"] = "active"
	mustRun(t, early, in)
	if !h.Called("firewall-cmd --zone=public --add-port=80/tcp") {
		t.Errorf("calls: %q", h.Calls)
	}

	h.Programs["firewall-cmd"] = func(ctx context.Context, command host.Command) error {
		if slices.Contains(command.Args, "--list-ports") {
			return hosttest.Prints("80/tcp\n", 0)(ctx, command)
		}
		return hosttest.Prints("public\n", 0)(ctx, command)
	}
	in.Assignment.Ports = parsePorts([]string{"81"})
	for _, s := range []step.Step{early, Step()} {
		mustRun(t, s, in)
		if h.Called("firewall-cmd --zone=public --remove-port=80/tcp") != (s.Name == "firewall") {
			t.Errorf("after the step %s: %q", s.Name, h.Calls)
		}
	}
}

func TestBlockLooksAgainAfterANewConfig(t *testing.T) {
	for _, block := range []bool{false, true} {
		needs := func(config string) any {
			a := &wire.Assignment{Ports: parsePorts([]string{"80"}), Ignition: &wire.Ignition{Config: []byte(config)}}
			a.Prepare.Firewall.Block = block
			return Step().Needs(step.Input{Assignment: a})
		}
		if reflect.DeepEqual(needs("a"), needs("b")) == block {
			t.Errorf("with block %t, the needs are %v and %v", block, needs("a"), needs("b"))
		}
	}
}
