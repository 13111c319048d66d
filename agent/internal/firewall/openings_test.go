package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/hostsfile"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/wire"
)

var twoNetworks = []wire.Network{
	{Name: "first", CIDR: netip.MustParsePrefix("10.213.1.0/24")}, {Name: "second", CIDR: netip.MustParsePrefix("10.213.2.0/24")},
}

// setHosts gives each of the roles web and db one address.
func setHosts(source *hostsfile.Source, web, db string) {
	table := wire.HostsTable{Domain: "test", Roles: []string{"web", "db"}}
	for i, address := range []string{web, db} {
		table.Rows = append(table.Rows, wire.HostsRow{Name: table.Roles[i], Role: i, Unlisted: []netip.Addr{netip.MustParseAddr(address)}})
	}
	table.ID = table.Digest()
	source.Set(table, nil)
}

func TestASetsNameFitsAnyRole(t *testing.T) {
	seen := map[string]bool{}
	for _, role := range []string{"a-b", "a_b", strings.Repeat("a", 23), strings.Repeat("a", 24), strings.Repeat("a", 63), `a" accept`} {
		name := set{role: role}.name()
		if seen[name] || len(name) > 31 || strings.ContainsAny(name, `" `) {
			t.Errorf("%q gets the set %q", role, name)
		}
		seen[name] = true
	}
}

func TestTheWatchChangesOnlyWhatMovedAndTriesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := hosttest.New(t, "nft")
		in := step.Input{Host: h, Hosts: new(hostsfile.Source), Assignment: &wire.Assignment{Networks: twoNetworks,
			Openings: []wire.Opening{{Port: wire.Traffic{Protocol: "gre"}, Roles: []string{"web"}}}}}
		setHosts(in.Hosts, "10.213.1.2", "10.213.1.3")
		var status atomic.Int32
		h.Programs["nft"] = func(ctx context.Context, c host.Command) error {
			return hosttest.Prints("", int(status.Load()))(ctx, c)
		}
		mustRun(t, Step(), in)
		calls := len(h.Calls)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go Step().Watch(ctx, in, func([]wire.UnitReport) {})
		setHosts(in.Hosts, "10.213.1.2", "10.213.1.4")
		synctest.Wait()
		if len(h.Calls) > calls {
			t.Errorf("another role's change ran %q", h.Calls[calls:])
		}

		status.Store(1)
		setHosts(in.Hosts, "10.213.1.5", "10.213.1.4")
		synctest.Wait()
		status.Store(0)
		time.Sleep(time.Minute)
		synctest.Wait()
		if rules := h.Get(rulesPath); !strings.HasSuffix(rules, "muster4_web { 10.213.1.5 }\n") || strings.Contains(rules, "10.213.1.2") {
			t.Errorf("the table is:\n%s", rules)
		}
	})
}

func TestEachSourceIsCheckedOnItsOwnNetwork(t *testing.T) {
	q := Query{Networks: twoNetworks, Hosts: new(hostsfile.Source), Addresses: map[string]netip.Addr{"first": netip.MustParseAddr("10.213.1.3")},
		Openings: []wire.Opening{{Port: wire.Traffic{From: 80, To: 80, Protocol: "tcp"}, Roles: []string{"web", "db", "idle"}}}}
	for _, from := range []string{"10.213.2.0/28", "10.213.9.0/24", "10.213.0.0/23", "fd00::/64"} {
		q.Openings[0].Ranges = append(q.Openings[0].Ranges, netip.MustParsePrefix(from))
	}
	setHosts(q.Hosts, "10.213.2.2", "10.213.1.3")
	for i, want := range []string{
		"10.213.9.0/24 at 10.213.9.0/24; the network first at 10.213.1.0/24; ",
		"10.213.2.0/28 at 10.213.2.0/28; the role web at 10.213.2.2/32; ",
	} {
		var got strings.Builder
		for _, c := range q.callersOn(twoNetworks[i]) {
			fmt.Fprintf(&got, "%s at %s; ", c.name, c.source)
		}
		if got.String() != want {
			t.Errorf("got  %s\nwant %s", &got, want)
		}
	}
}

func TestWhatAReloadWouldChange(t *testing.T) {
	const running = `public (default, active)
  target: default
  interfaces: eth0
  ports: 2/udp 1/tcp 3/tcp
  rich rules: 
	rule family="ipv6" source address="fd00::1" accept
`
	const permanent = `public
  target: ACCEPT
  interfaces: eth1
  ports: 1/tcp 2/udp
  rich rules: 

staged
  sources: 10.0.0.0/8
`
	want := []string{
		"drop public target: default", "drop public ports: 3/tcp", `drop public rich rules: rule family="ipv6" source address="fd00::1" accept`,
		"start public target: ACCEPT", "start public interfaces: eth1", "start staged", "start staged sources: 10.0.0.0/8",
	}
	if got := reloadWould(running, permanent); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := reloadWould(running, strings.Replace(running, "interfaces: eth0", "interfaces:", 1)); len(got) > 0 {
		t.Errorf("an interface that was bound at run time gives %q", got)
	}
}
