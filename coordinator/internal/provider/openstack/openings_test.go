package openstack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

const rolesWithPorts = header + `
provider: {openstack: {cloud: mycloud, ingress: {node: [10.213.41.0/24]}}}
networks: [{name: nodes, cidr: 10.213.40.0/24, create: true}]
defaults: {image: blank, flavor: m1.tiny}
roles: `

func portsWithSources(t *testing.T, s *site) {
	file := rolesWithPorts + `
- {name: web, count: 1}
- {name: idle, count: 0}
- name: db
  count: 1
  ports:
  - 2379
  - {port: 5432, from: [web, idle, 10.213.42.0/24, 10.213.43.7]}
  - {protocol: all, from: [db]}
  - {protocol: vrrp, from: [cluster]}
  - {protocol: ipip, from: [web]}
  - {protocol: 253, from: [web]}
  - {protocol: udp, from: [web]}
  - {protocol: esp}
  - {port: 9899/sctp, from: [anywhere]}`
	c := s.cluster(file)
	same(t, "the line", []string{"Public: 22/tcp, ping on every node from anywhere; 2379/tcp, esp on db from 10.213.41.0/24; " +
		"5432/tcp on db from 10.213.42.0/24, 10.213.43.7/32; 9899/sctp on db from anywhere."}, notesWith(c.Plan(t), "Public"))
	c.Apply(t)
	c.Settled(t)
	s.expectGroups(s.named("neutron/ports", "demo-web-0-nodes"), "common", "role-web")
	same(t, "the rules", []string{
		"tcp 2379-2379 common", "tcp 2379-2379 10.213.41.0/24", "tcp 5432-5432 role-web", "tcp 5432-5432 10.213.42.0/24",
		"tcp 5432-5432 10.213.43.7/32", " - role-db", "112 - common", "4 - role-web", "253 - role-web", "udp - role-web",
		"50 - common", "50 - 10.213.41.0/24", "sctp 9899-9899 " + everyone,
	}, s.ingress("demo-role-db-secgrp"))

	c.Spec = parse(t, rolesWithPorts+"[{name: web, count: 1}, {name: db, count: 1, ports: [{port: 5432, from: db}]}]")
	change(t, c, "update security-group role-db", "update port demo-web-0/nodes", "delete security-group role-web")
	same(t, "the rules that are left", []string{"tcp 5432-5432 role-db"}, s.ingress("demo-role-db-secgrp"))
}

func TestEverySpellingOfAProtocolSettles(t *testing.T) {
	t.Parallel()
	file := strings.Replace(rolesWithPorts, "true}]", "true}, {name: six, cidr: 'fd00:213::/64', create: true}]", 1) + `
- {name: db, count: 1, ports: [{protocol: icmp, from: db}, {protocol: vrrp}, {protocol: 4}, {protocol: 41}, 9/sctp, {protocol: tcp},
   {protocol: all, from: 10.213.42.0/24}]}`
	for _, spelling := range []map[string]string{
		nil,
		{"112": "vrrp", "4": "ipip", "41": "ipv6-encap", "ipv6-icmp": "icmpv6", "": "any"},
		{"tcp": "6", "sctp": "132", "icmp": "1", "ipv6-icmp": "58", "": "0"},
		{"tcp": "TCP", "112": "VRRP", "ipv6-icmp": "icmp", "": "ip"},
	} {
		cloud, c := fakeCluster(t, fakecloud.Config{}, file)
		c.Apply(t)
		for _, rule := range cloud.Objects("security-group-rules")["security-group-rules"] {
			protocol, _ := rule["protocol"].(string)
			if other, found := spelling[protocol]; found {
				cloud.Set(rule["id"].(string), "protocol", other)
			}
		}
		c.Settled(t)
	}
}

func TestSourcesCountAgainstTheQuotas(t *testing.T) {
	t.Parallel()
	const roles = "[{name: web, count: 1}, {name: db, count: 1, ports: [{port: 5432, from: [db]}]}]"
	cloud, c := fakeCluster(t, fakecloud.Config{}, rolesWithPorts+roles)
	c.Apply(t)
	held := cloud.Objects()
	cloud.SetQuota("security_group", len(held["security-groups"]))
	cloud.SetQuota("security_group_rule", len(held["security-group-rules"]))
	c.Spec = parse(t, rolesWithPorts+strings.Replace(roles, "[db]", "[db, web, 10.213.42.0/24]", 1))
	_, err := c.TryPlan()
	// The new group comes with two rules of its own.
	wantError(t, err, "security groups, which is short by 1:", "security group rules, which is short by 4:")
}

// ring has three roles that let one another in, and a fourth that is only a source.
const ring = rolesWithPorts + `
- {name: a, count: 1, ports: [{port: 1, from: [b, d]}]}
- {name: b, count: 1, ports: [{protocol: gre, from: [c]}]}
- {name: c, count: 1, ports: [{protocol: all, from: [a, c]}]}
- {name: d, count: 1}`

func TestARingOfSourcesThroughAKill(t *testing.T) {
	t.Parallel()
	const before = rolesWithPorts + "[{name: a, count: 1, ports: [1]}, {name: b, count: 1}, {name: c, count: 1}, {name: d, count: 1}]"
	for _, way := range [][2]string{{before, ring}, {ring, before}} {
		goal := newCoordinator(t, way[1])
		must(t, goal.run(t.Context(), false))
		killAtEachChange(t, func(t *testing.T) (coordinator, func()) {
			c := newCoordinator(t, way[0])
			must(t, c.run(t.Context(), false))
			c.Spec = goal.Spec
			return c, func() { same(t, "the rules", rulesIn(goal.cloud), rulesIn(c.cloud)) }
		})
	}
}

// rulesIn describes every group and rule with no ids.
func rulesIn(cloud *fakecloud.Cloud) (all []string) {
	held, names := cloud.Objects(), map[any]any{}
	for _, g := range held["security-groups"] {
		names[g["id"]] = g["name"]
		all = append(all, fmt.Sprint(g["name"]))
	}
	for _, r := range held["security-group-rules"] {
		all = append(all, fmt.Sprintln(names[r["security_group_id"]], r["direction"], r["protocol"], r["port_range_min"],
			r["remote_ip_prefix"], names[r["remote_group_id"]]))
	}
	return all
}
