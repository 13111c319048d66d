package cluster_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cluster"
)

// withPorts has the entries on line 8.
func withPorts(entries string) string {
	return fileHead + "- {name: web, count: 1}\n- name: db\n  ports: [" + entries + "]\n  count: 1\n"
}

func TestEachSpellingOfAnEntryHasOneStoredForm(t *testing.T) {
	for written, stored := range map[string]string{
		"80":                           `"80/tcp"`,
		"{port: 80}":                   `"80/tcp"`,
		"{port: 53, protocol: UDP}":    `"53/udp"`,
		"{port: 53/udp, protocol: 17}": `"53/udp"`,
		"9899/SCTP":                    `"9899/sctp"`,
		"{protocol: 112}":              `{"protocol":"vrrp"}`,
		"{protocol: 253}":              `{"protocol":"253"}`,
		"{protocol: Any, from: db}":    `{"protocol":"all","from":["db"]}`,
		"{port: 1-9, from: [Web, 10.1.0.5, fd00::1]}": `{"port":"1-9/tcp","from":["Web","10.1.0.5","fd00::1"]}`,
	} {
		spec := validSpec(t, withPorts(written))
		if got, err := json.Marshal(spec.Roles[1].Ports[0]); string(got) != stored {
			t.Errorf("%s is stored as %s, %v; want %s", written, got, err, stored)
		}
		wantRoundTrip(t, spec)
	}
}

func TestEntriesInJSON(t *testing.T) {
	var o cluster.Opening
	if err := json.Unmarshal([]byte(`{"port": "53", "protocol": "udp", "from": ["web"]}`), &o); err != nil || o.String() != "53/udp from web" {
		t.Errorf("got %v, %v", o, err)
	}
	if err := json.Unmarshal([]byte(`{"port": "53", "form": ["web"]}`), &o); err == nil {
		t.Errorf("a misspelt key gave %v", o)
	}
	b := cluster.Bundle{Spec: *validSpec(t, withPorts("80"))}
	b.Spec.Roles[1].Ports = []cluster.Opening{{}, {Protocol: "gre; drop"}, {Protocol: "gre", From: []cluster.PortSource{}}}
	wantMistakes(t, b.Validate(), "ports[0].port: is missing", "ports[1].protocol: cannot use", "ports[2].from: is empty")
}

func TestMistakesInPorts(t *testing.T) {
	from := func(sources string) string { return withPorts("{port: 80, from: " + sources + "}") }
	runMistakes(t, []mistakeCase{
		{"a misspelt role", from("[db, wbe]"), `f:8: roles[1].ports[0].from[1]: "wbe" names no role; did you mean "web"?`},
		{"a misspelt keyword", from("anywere"), `did you mean "anywhere"?`},
		{"nothing like a role", from("frontend"), "the nearest name is"},
		{"another tool's keyword", from("any"), "write cluster for every node, or anywhere"},
		{"a role named as a keyword", edited(from("cluster"), "web", "Cluster"), "f:8: roles[1].ports[0].from[0]: \"cluster\" could mean the keyword or the role"},
		{"no sources", from("[]"), "f:8: roles[1].ports[0].from: is empty"},
		{"nothing after from", from(""), "f:8: roles[1].ports[0].from: is empty"},
		{"sources in one text", from(`"web, db"`), "as a list"},
		{"an address with a length", from("10.1.0.5/16"), "write 10.1.0.0/16 or 10.1.0.5"},
		{"half an address", from("10.1/16"), "is not a range or an address"},
		{"an address with a zone", from("'fe80::1%eth0'"), "is not a range or an address"},
		{"the address of nobody", from("0.0.0.0"), "write anywhere"},
		{"too many sources", from("[" + strings.Repeat("web, ", 65) + "]"), "the limit is 64"},
		{"too many entries", withPorts(strings.Repeat("{protocol: gre}, ", 101)), "f:8: roles[1].ports: has 101 entries with from or protocol, and the limit is 100"},
		{"a port of VRRP", withPorts("{port: 80, protocol: vrrp}"), "f:8: roles[1].ports[0].port: only tcp, udp and sctp take port numbers"},
		{"a port of all", withPorts("{port: 80, protocol: all}"), "only tcp, udp and sctp"},
		{"two protocols", withPorts("{port: 53/tcp, protocol: udp}"), "ports[0].protocol: is udp, but the port is 53/tcp"},
		{"no traffic", withPorts("{from: web}"), "ports[0].port: is missing"},
		{"an unknown protocol", withPorts("{protocol: http}"), `ports[0].protocol: cannot use "http": write all, a name`},
		{"protocol 0", withPorts("{protocol: 0}"), "from 1 to 255"},
		{"protocol 256", withPorts("{protocol: 256}"), "from 1 to 255"},
		{"a protocol alone", withPorts("icmp"), "write {protocol: NAME}"},
		{"a list of ports", withPorts("{port: [80, 443]}"), "write an entry for each"},
		{"a misspelt key", withPorts("{port: 80, fromm: web}"), `did you mean "from"?`},
		{"IPv6's protocol over IPv4", cloudFile("", "", "ports: [{protocol: 41}]"), `Neutron takes "ipv6-encap" only over IPv6`},
	})
}

func TestWhatWasValidStaysSo(t *testing.T) {
	var many strings.Builder
	for port := range 500 {
		fmt.Fprintf(&many, "%d, ", port+1)
	}
	validSpec(t, edited(withPorts(many.String()), "web", "cluster"))
}
