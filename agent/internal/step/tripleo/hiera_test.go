package tripleo

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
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

func run(t *testing.T, s step.Step, in step.Input, job *steptest.Job) {
	t.Helper()
	if err := s.Run(t.Context(), in, job); err != nil {
		t.Fatal(err)
	}
}

func TestRoleNamedLikeALevel(t *testing.T) {
	h := hosttest.New(t)
	in := input(h, setting.Steps{})
	in.Assignment.Role, in.Assignment.ExtraConfig = "ExtraConfig", map[string]setting.Data{"fqdn_ctlplane": `"mine"`}
	run(t, Hiera(), in, new(steptest.Job))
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
