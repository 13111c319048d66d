package cluster_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cluster"
)

// cloudFile has the cloud's keys on line 4, the network's on line 5 and the role's on line 6.
func cloudFile(cloud, network, role string) string {
	return fmt.Sprintf(`apiVersion: muster/v1
name: demo
coordinator: {address: 10.1.0.1}
provider: {openstack: {%s}}
networks: [{name: net, cidr: 10.2.0.0/24, %s}]
roles: [{name: app, count: 2, image: i, flavor: f, %s}]
`, cloud, network, role)
}

func TestOpenStackMistakes(t *testing.T) {
	cloud := func(keys string) string { return cloudFile(keys, "create: true", "") }
	network := func(keys string) string { return cloudFile("", keys, "") }
	role := func(keys string) string { return cloudFile("", "", keys) }
	long, many := strings.Repeat("x", 256), ""
	for i := range 112 {
		many += fmt.Sprintf("k%d: v, ", i)
	}
	runMistakes(t, []mistakeCase{
		{"interface", cloud("interface: inner"), "f:4: provider.openstack.interface: must be public"},
		{"prefix", cloud("prefix: a b"), "f:4: provider.openstack.prefix: must be"},
		{"public key", cloud("publicKey: id.pub"), "is not an SSH public key"},
		{"a port of no role", cloud("ingress: {ports: [{role: db, port: 80, from: 10.0.0.0/8}]}"), `ports[0].role: there is no role "db"`},
		{"a port with no role", cloud("ingress: {ports: [{port: 80, from: 10.0.0.0/8}]}"), "ports[0].role: is missing"},
		{"no port", cloud("ingress: {ports: [{role: app, from: 10.0.0.0/8}]}"), "ports[0].port: write a port"},
		{"a port from nowhere", cloud("ingress: {ports: [{role: app, port: 80}]}"), "ports[0].from: needs the ranges"},
		{"a port in no group", cloud("createSecurityGroups: false, ingress: {ports: [{role: app, port: 80, from: 10.0.0.0/8}]}"), "makes no security group"},
		{"too many ports", cloud("ingress: {ports: [" + strings.Repeat("{port: 80}, ", 1001) + "]}"), "the limit is 1000"},
		{"no port security on a new network", network("create: true, portSecurity: false"), "always has port security"},
		{"pools with no router", cloud("floatingIPPools: public"), "floating IPs need a router"},
		{"router with no network", cloudFile("router: edge", "", ""), "muster makes no network to join"},
		{"two pod networks", cloud("flannel: {}, kuryr: {}"), "remove kuryr or flannel"},
		{"overlap", cloud("flannel: {cidr: 10.0.0.0/8}"), "10.0.0.0/8 overlaps net"},
		{"small range", cloud("kuryr: {serviceCIDR: 10.9.0.0/30}"), "/28 or larger"},
		{"subports", cloud("kuryr: {subports: 4095}"), "from 0 to 4094"},
		{"Kuryr with no router", cloudFile("kuryr: {}", "", ""), "a router in common"},
		{"existing balancer", cloud("loadBalancer: {name: a, provider: ovn}"), "does not change an existing load balancer"},
		{"balancer's address", cloud("loadBalancer: {address: 10.3.0.1}"), "must lie in 10.2.0.0/24"},
		{"provider network", cloudFile("externalNetwork: public", "providerNetwork: true", ""), "f:5: networks[0].providerNetwork: "},
		{"create and existing", network("create: true, existing: a"), "f:5: networks[0].create: "},
		{"nameservers", network("nameservers: 10.2.0.2"), "does not change an existing network"},
		{"half a pool", network("create: true, pool: {start: 10.2.0.9}"), "needs a start and an end"},
		{"gateway in the pool", network("create: true, pool: {start: 10.2.0.1, end: 10.2.0.9}"), "kept for the gateway"},
		{"no image", edited(role(""), "image: i, ", ""), "f:6: roles[0].image: role app has no image"},
		{"no flavor", edited(role(""), "flavor: f, ", ""), "role app has no flavor"},
		{"two flavors", edited(role(""), "flavor: f", "flavor: {name: f, ram: 1}"), "give either a name"},
		{"policy", role("serverGroup: {policy: apart}"), "must be one of affinity"},
		{"two groups", role("serverGroup: g, schedulerHints: {group: h}"), "serverGroup sets this hint"},
		{"volume zones", role(`volume: {size: 1, zone: [a, ""]}`), "f:6: roles[0].volume.zone: has an empty entry"},
		{"volume", role("volume: {size: 1025}"), "f:6: roles[0].volume.size: must be from 1 to 1024"},
		{"no pool", role("floatingIP: true"), "there is no pool"},
		{"unknown network", role("fixedIPs: {other: 10.2.0.5}"), "is on no network of that name"},
		{"address outside", role("fixedIPs: {net: [10.2.0.5, 10.3.0.5]}"), "fixedIPs.net[1]: 10.3.0.5 is outside"},
		{"address twice", role("fixedIPs: {net: [10.2.0.5, 10.2.0.5]}"), "is also given at roles[0].fixedIPs.net[0]"},
		{"balancer on the gateway", cloud("loadBalancer: {address: 10.2.0.1}"), "kept for the gateway"},
		{"balancer's address twice", cloudFile("loadBalancer: {address: 10.2.0.5}", "", "fixedIPs: {net: [10.2.0.5, 10.2.0.6]}"), "is also given at provider.openstack.loadBalancer.address"},
		{"too few addresses", role("skipIndexes: 0, fixedIPs: {net: [10.2.0.5, 10.2.0.6]}"), "addresses for 1 of the role's 2 nodes"},
		{"long value", role("serviceMetadata: {a: " + long + "}"), "has 256 characters, and Nova takes 255"},
		{"key", role("serviceMetadata: {a/b: c}"), "Nova takes keys of"},
		{"mark", role(`serviceMetadata: {"muster:mark": c}`), "muster's own marks"},
		{"long labels", role("nodeLabels: {a: " + long + "}"), "roles[0].nodeLabels: the metadata item node_labels would have 264"},
		{"many items", role("serviceMetadata: {" + many + "}"), "comes to 121 items"},
	})
}

func TestServerMetadataMergesInOrder(t *testing.T) {
	spec, err := cluster.Parse("f", []byte(cloudFile("", "", "kind: worker, metadata: {b: role, c: role}, serviceMetadata: {c: service}")+
		"domain: example.test\nmetadata: {a: cluster, b: cluster, c: cluster, env: mine}"))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{
		"a": "cluster", "b": "role", "c": "service", "env": "mine", "env-host-type": "demo-openshift-node", "environment": "example.test",
		"clusterid": "demo.example.test", "group": "nodes.demo.example.test", "host-type": "node", "sub-host-type": "app",
		"node_labels": `{"region":"primary"}`, "openshift_hostname": "demo-app-1",
	}
	if got := spec.ServerMetadata(spec.Nodes()[1]); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestOpenStackKeysRoundTrip(t *testing.T) {
	for _, file := range []string{
		cloudFile("kuryr: {}, externalNetwork: public, createSecurityGroups: false", "create: true, pool: {start: 10.2.0.9, end: 10.2.0.99}",
			"floatingIP: false, serverGroup: g, fixedIPs: {net: [10.2.0.5, 10.2.0.6]}, volume: {size: 1}"),
		cloudFile("flannel: {}, loadBalancer: {}, ingress: {ssh: 10.0.0.0/8}", "", "serverGroup: {policy: affinity}"),
	} {
		spec, err := cluster.Parse("f", []byte(file))
		if err != nil {
			t.Fatal(err)
		}
		printed, err := spec.YAML()
		if err != nil {
			t.Fatal(err)
		}
		if again, err := cluster.Parse("printed", printed); err != nil || !reflect.DeepEqual(again, spec) {
			t.Errorf("this does not give the same spec (%v):\n%s", err, printed)
		}
	}
}
