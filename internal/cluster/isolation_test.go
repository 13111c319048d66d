package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cluster"
)

// isolatedFile has the second network's keys on line 6, and the role's on line 8.
func isolatedFile(network, role string) string {
	return fmt.Sprintf(`apiVersion: muster/v1
name: demo
provider: {docker: {}}
networks:
- {name: ctlplane, cidr: 10.2.0.0/24}
- {name: internal_api, cidr: 10.2.1.0/24, %s}
- {name: storage, cidr: 'fd02::/64'}
roles: [{name: app, count: 2, image: i, %s}]
`, network, role)
}

func TestIsolationMistakes(t *testing.T) {
	network := func(keys string) string { return isolatedFile(keys, "") }
	role := func(keys string) string { return isolatedFile("", keys) }
	plain := network("")
	runMistakes(t, []mistakeCase{
		{"label", network("label: Internal_API"), `f:6: networks[1].label: "Internal_API" cannot be part of a host name`},
		{"label of digits", network("label: 1"), "not digits alone"},
		{"label of another", network("label: ctlplane"), `f:6: networks[1].label: "ctlplane" and "internal_api" give the same DNS label`},
		{"name under another label", edited(network("label: api"), "name: storage", "name: internal_api"), "already a network named"},
		{"unattached primary", edited(plain, "0.0/24", "0.0/24, unattached: true"), "f:5: networks[0].unattached: a node reaches the coordinator on the first network"},
		{"unattached for process", edited(smallFile, "1.0/24", "1.0/24, unattached: true") + "serviceNetwork: storage", "a process node runs no network step"},
		{"VLAN", network("vlan: 4095"), "f:6: networks[1].vlan: must be from 1 to 4094"},
		{"gateway outside", network("gateway: 10.2.0.1"), "f:6: networks[1].gateway: 10.2.0.1 is not a usable address of 10.2.1.0/24"},
		{"gateway on broadcast", network("gateway: 10.2.1.255"), "is not a usable address"},
		{"no destination", network("routes: [{nexthop: 10.2.1.1}]"), "routes[0].destination: is missing"},
		{"no nexthop", network("routes: [{destination: 0.0.0.0/0}]"), "routes[0].nexthop: is missing"},
		{"host bits", network("routes: [{destination: 10.7.0.1/16, nexthop: 10.2.1.1}]"), "write 10.7.0.0/16"},
		{"family", network("routes: [{destination: '::/0', nexthop: 10.2.1.1}]"), "not both IPv4 or both IPv6"},
		{"far nexthop", network("routes: [{destination: 10.7.0.0/16, nexthop: 10.2.0.1}]"), "nexthop: 10.2.0.1 is not a usable address"},
		{"pool backwards", network("pool: {start: 10.2.1.9, end: 10.2.1.8}"), "f:6: networks[1].pool: needs a start and an end"},
		{"pool to broadcast", network("pool: {start: 10.2.1.9, end: 10.2.1.255}"), "first or last address"},
		{"gateway in the pool", network("gateway: 10.2.1.20, pool: {start: 10.2.1.9, end: 10.2.1.99}"), "holds 10.2.1.20, which is kept for the gateway"},
		{"small pool", network("pool: {start: 10.2.1.9, end: 10.2.1.9}"), "f:6: networks[1].pool: the pool has room for 1 of its 2 nodes"},
		{"nothing for DHCP", cloudFile("", "create: true, pool: {start: 10.2.0.5, end: 10.2.0.6}", "fixedIPs: {net: [10.2.0.5, 10.2.0.6]}"), "no address left"},
		{"fixed on the gateway", role("fixedIPs: {storage: ['fd02::1', 'fd02::2']}"), "f:8: roles[0].fixedIPs.storage[0]: fd02::1 is kept for the gateway"},
		{"fixed on broadcast", role("fixedIPs: {ctlplane: [10.2.0.9, 10.2.0.255]}"), "first or last address"},
		{"fixed with a zone", role("fixedIPs: {storage: ['fd02::5%eth0', 'fd02::6']}"), "is outside fd02::/64"},
		{"fixed off the role", role("networks: storage, fixedIPs: {internal_api: 10.2.1.5}"), "is on no network of that name"},
		{"IPv4 range for IPv4", edited(plain, "docker: {}", "docker: {ipv4Ranges: {ctlplane: 10.3.0.0/24}}"), "f:3: provider.docker.ipv4Ranges.ctlplane: there is no attached IPv6 network"},
		{"IPv4 range of IPv6", edited(plain, "docker: {}", "docker: {ipv4Ranges: {storage: 'fd03::/64'}}"), "must be an ordinary IPv4 range"},
		{"IPv4 range taken", edited(plain, "docker: {}", "docker: {ipv4Ranges: {storage: 10.2.0.0/16}}"), "overlaps another"},
		{"hostname network", role("hostnameNetwork: api"), `f:8: roles[0].hostnameNetwork: there is no network "api"`},
		{"service", role("services: ['OS::TripleO::Services::HAproxy']"), "roles[0].services[0]: "},
		{"upstream's key", plain + "serviceNetMap: {HaproxyNetwork: storage}", "f:9: serviceNetMap.HaproxyNetwork: "},
		{"service's network", plain + "serviceNetMap: {openshift_master: api}", `f:9: serviceNetMap.openshift_master: there is no network "api"`},
		{"two service networks", plain + "serviceNetMap: {openshift_master: storage}\nserviceNetwork: ctlplane", "f:10: serviceNetwork: is \"ctlplane\", and serviceNetMap.openshift_master is \"storage\""},
	})
}

func TestFreeRanges(t *testing.T) {
	for _, c := range []struct{ network, role, want string }{
		{"", "", "2-254"},
		{"gateway: 10.2.1.254", "", "1-253"},
		{"gateway: 10.2.1.100, vlan: 20, unattached: true", "fixedIPs: {internal_api: [10.2.1.254, 10.2.1.1, 10.2.1.101]}", "2-99 102-253"},
		{"pool: {start: 10.2.1.50, end: 10.2.1.99}", "fixedIPs: {internal_api: [10.2.1.111, 10.2.1.5]}", "50-99"},
		{"pool: {start: 10.2.1.50, end: 10.2.1.53}", "fixedIPs: {internal_api: [10.2.1.52, 10.2.1.50]}", "51-51 53-53"},
	} {
		spec, err := cluster.Parse("f", []byte(isolatedFile(c.network, c.role)))
		if err != nil {
			t.Fatal(err)
		}
		var ranges []string
		for _, free := range spec.FreeRanges(spec.Networks[1]) {
			ranges = append(ranges, fmt.Sprint(free.Start.As4()[3], "-", free.End.As4()[3]))
		}
		if got := strings.Join(ranges, " "); got != c.want {
			t.Errorf("with %q and %q: got %s, want %s", c.network, c.role, got, c.want)
		}
	}
}

func TestServicesFindTheirNetworks(t *testing.T) {
	for _, keys := range []string{
		"serviceNetMap: {haproxy: storage, openshift_master: internal_api}",
		"serviceNetMap: {haproxy: storage}\nserviceNetwork: internal_api",
	} {
		spec, err := cluster.Parse("f", []byte(isolatedFile("", "networks: internal_api")+keys))
		if err != nil {
			t.Fatal(err)
		}
		role := &spec.Roles[0]
		got := fmt.Sprintln(spec.ServiceNetwork, spec.NetworkOfService(role, "openshift_master"), spec.HostnameNetworkOf(role),
			spec.NetworkOfService(role, "haproxy"), spec.NetworkOfService(role, "unmapped"))
		if want := "internal_api internal_api internal_api ctlplane ctlplane\n"; got != want {
			t.Errorf("with %q: got %s, want %s", keys, got, want)
		}
	}
}
