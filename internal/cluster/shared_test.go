package cluster

import (
	"fmt"
	"strings"
	"testing"
)

func sharedFile(provider, lines string) []byte {
	return []byte(`apiVersion: muster/v1
name: demo
coordinator: {address: 127.0.0.1}
provider: {` + provider + `}
networks: [{name: nodes, cidr: 127.9.0.0/24, create: true}, {name: data, cidr: 127.9.1.0/24, create: true}]
defaults: {image: blank, flavor: small}
roles:
  - {name: web, count: 2, networks: []}
  - {name: db, count: 1, fixedIPs: {nodes: [127.9.0.9]}}
` + lines)
}

const withPool = "openstack: {externalNetwork: public}"

func TestMistakesInSharedAddressesHaveTheirLine(t *testing.T) {
	balancer := func(keys string) string { return "loadBalancers:\n  site: {" + keys + "}" }
	virtualIP := func(keys string) string { return "virtualIPs:\n  front: {" + keys + "}" }
	allowed := func(list string) string { return "\n  - {name: app, count: 1, allowedAddresses: [" + list + "]}" }
	for _, c := range []struct{ provider, lines, want string }{
		{withPool, balancer("role: wbe, ports: [80]"), `"wbe" names no role; did you mean "web"?`},
		{withPool, balancer("ports: [80]"), "role: is missing"},
		{withPool, balancer("role: web"), "needs 1 to 32 ports"},
		{withPool, balancer("role: web, ports: [80, 80/tcp]"), "80/tcp is listed twice"},
		{withPool, balancer("role: web, ports: [80-90]"), "no range of ports"},
		{withPool, balancer("role: web, ports: [80/sctp]"), "TCP and UDP alone"},
		{withPool, balancer("role: web, ports: [http]"), "write a port from 1 to 65535"},
		{withPool, balancer("role: web, ports: [{memberPort: 80}]"), "port: write a port"},
		{withPool, balancer("role: web, ports: [{port: 80, memberPort: 70000}]"), "from 1 to 65535"},
		{withPool, balancer("role: web, ports: [80], from: [office]"), `"office" names no role`},
		{withPool, balancer("role: web, ports: [80], from: []"), "nobody could connect"},
		{withPool, balancer("role: web, ports: [80], address: 127.9.1.5"), "is outside 127.9.0.0/24"},
		{"openstack: {}", balancer("role: web, ports: [80], floatingIP: true"), "there is no pool"},
		{"openstack: {loadBalancer: {}}", "loadBalancers:\n  api: {role: web, ports: [80]}", "choose another"},
		{withPool, "loadBalancers:\n  My/Site: {role: web, ports: [80]}", "rename it"},
		{withPool, virtualIP("roles: [web, dv]"), `did you mean "db"?`},
		{withPool, virtualIP("roles: [anywhere]"), "is a keyword"},
		{withPool, virtualIP(""), "roles: is missing"},
		{withPool, virtualIP("roles: [web], network: data"), "role web is not on network data"},
		{withPool, virtualIP("roles: [db], network: data, floatingIP: true"), "only the first network"},
		{withPool, virtualIP("roles: [db], network: date"), `there is no network "date"`},
		{withPool, virtualIP("roles: [db], address: 127.9.0.1"), "kept for the gateway"},
		{withPool, "loadBalancers: {a: {role: db, ports: [1], address: 127.9.0.7}}\nvirtualIPs: {a: {roles: [db], address: 127.9.0.7}}", "also given at loadBalancers.a.address"},
		{"process: {}", virtualIP("roles: [web]"), "only the openstack provider can choose one"},
		{withPool, allowed("0.0.0.0/0"), "to strangers"},
		{withPool, allowed("128.0.0.0/1"), "to strangers"},
		{withPool, balancer("role: web, ports: [{port: 53/udp, protocol: tcp}]"), "an entry for each"},
		{withPool, allowed("10.244.0.1/16"), "as 10.244.0.0/16"},
		{withPool, allowed("1.0.0.1, 1.0.0.2, 1.0.0.3, 1.0.0.4, 1.0.0.5, 1.0.0.6, 1.0.0.7, 1.0.0.8, 1.0.0.9, 1.0.0.10, 1.0.0.11"), "Neutron takes 10"},
	} {
		_, err := Parse("c.yaml", sharedFile(c.provider, c.lines))
		if got := fmt.Sprint(err); !strings.Contains(got, "c.yaml:11:") || !strings.Contains(got, c.want) || strings.Count(got, "c.yaml:") != 1 {
			t.Errorf("%s\ngives %q, want one mistake on line 11, with %q", c.lines, got, c.want)
		}
	}
}

func TestWhatSharedAddressesOpen(t *testing.T) {
	for keys, want := range map[string]string{
		"loadBalancers: {a: {role: web, ports: [{port: 80, memberPort: 8080}, {port: 53, protocol: UDP}]}}": "[8080/tcp from 127.9.0.0/24, cluster 53/udp from 127.9.0.0/24, cluster]",
		"loadBalancers: {a: {role: web, ports: [80], floatingIP: true, provider: ovn}}":                     "[80/tcp from 127.9.0.0/24, anywhere]",
		"loadBalancers: {a: {role: web, ports: [80], floatingIP: true, provider: amphora}}":                 "[80/tcp from 127.9.0.0/24]",
		"loadBalancers: {a: {role: db, ports: [80]}}":                                                       "[]",
		"virtualIPs: {a: {roles: [web, db]}, b: {roles: [web]}}":                                            "[vrrp from db, web]",
	} {
		spec, err := Parse("c.yaml", sharedFile(withPool, keys))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(spec.Openings(&spec.Roles[0])); got != want {
			t.Errorf("%s opens %s, want %s", keys, got, want)
		}
	}
}

func TestNoNodeIsGivenASharedAddress(t *testing.T) {
	spec, err := Parse("c.yaml", sharedFile("process: {}", "virtualIPs: {a: {roles: [web], address: 127.9.0.2}}"))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(spec.FreeRanges(spec.Primary())), "[{127.9.0.3 127.9.0.8} {127.9.0.10 127.9.0.254}]"; got != want {
		t.Errorf("the free ranges are %s, want %s", got, want)
	}
}
