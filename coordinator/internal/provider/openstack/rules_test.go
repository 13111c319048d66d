package openstack_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

// admitted returns what the groups on a node's port let in from a source, which is a range or a group, as "PROTOCOL MIN-MAX".
func (s *site) admitted(node, source string) (all []string) {
	s.t.Helper()
	names := s.groupNames()
	for id := range strings.SplitSeq(s.named("neutron/ports", node+"-nodes").text("security_groups"), ",") {
		for _, r := range s.get("neutron/security-groups/" + id).at("security_group_rules").items() {
			if r.text("direction") == "ingress" && r.text("remote_ip_prefix")+names[r.text("remote_group_id")] == source {
				all = append(all, fmt.Sprintf("%s %s-%s", r.text("protocol"), r.text("port_range_min"), r.text("port_range_max")))
			}
		}
	}
	return all
}

func (s *site) ruleID(group, port string) string {
	s.t.Helper()
	list := "neutron/security-group-rules?security_group_id=" + s.id("neutron/security-groups", group)
	return s.one(list, "port_range_min", port).text("id")
}

// addRule opens a TCP port as someone else would. source is remote_ip_prefix or remote_group_id, with its value.
func (s *site) addRule(groupID string, port int, source, value string) string {
	s.t.Helper()
	return s.call("POST", "neutron/security-group-rules", `{"security_group_rule": {"security_group_id": %q, "direction": "ingress",
		"ethertype": "IPv4", "protocol": "tcp", "port_range_min": %d, "port_range_max": %[2]d, %q: %q}}`,
		groupID, port, source, value).text("id")
}

func notesWith(view apply.View, part string) []string {
	return slices.DeleteFunc(view.Notes(view.Changes), func(note string) bool { return !strings.Contains(note, part) })
}

const everyone = "0.0.0.0/0"

func closedUnlessNamed(t *testing.T, s *site) {
	const office = "10.213.41.0/24"
	file := header + `
provider: {openstack: {cloud: mycloud, ingress: {}}}
networks: [{name: nodes, cidr: 10.213.40.0/24, create: true}]
defaults: {image: blank, flavor: m1.tiny}
roles:
- {name: bootstrap, kind: bootstrap, count: 1, ignition: {url: "https://configs.example.test/b.ign"}}
- {name: master, kind: master, count: 1}
- {name: infra, kind: worker, count: 1, nodeGroup: node-config-infra}
- {name: gluster, kind: worker, count: 1, hostType: cns}
- {name: db, count: 1, ports: [5432, 9187]}`
	c := s.cluster(file)
	same(t, "the first plan's line", []string{"Public: 22/tcp, ping on every node from anywhere; " +
		"6443/tcp on bootstrap, master from anywhere; 80/tcp, 443/tcp on infra from anywhere."}, notesWith(c.Plan(t), "Public"))
	c.Apply(t)
	same(t, "the notes of an empty plan", []string{}, notesWith(c.Settled(t), "Public"))
	public := map[string][]string{
		"bootstrap": {"tcp 6443-6443"}, "master": {"tcp 6443-6443"}, "infra": {"tcp 80-80", "tcp 443-443"}, "gluster": nil, "db": nil,
	}
	for role, ports := range public {
		same(t, "what is public on "+role, append(ports, "tcp 22-22", "icmp -"), s.admitted("demo-"+role+"-0", everyone))
	}

	c.Spec = parse(t, strings.Replace(file, "ingress: {}",
		fmt.Sprintf("ingress: {ssh: %s, api: %[1]s, web: %[1]s, ports: [{role: db, port: 5432, from: %[1]s}]}", office), 1))
	same(t, "the second plan's line", []string{strings.ReplaceAll("Public: 22/tcp, ping on every node from R; "+
		"6443/tcp on bootstrap, master from R; 80/tcp, 443/tcp on infra from R; 5432/tcp on db from R.", "R", office)},
		notesWith(c.Plan(t), "Public"))
	c.Apply(t)
	c.Settled(t)
	public["db"] = []string{"tcp 5432-5432"}
	for role, ports := range public {
		name := "demo-" + role + "-0"
		same(t, "what is still public on "+role, []string{}, s.admitted(name, everyone))
		same(t, "what the office reaches on "+role, append(ports, "tcp 22-22", "icmp -"), s.admitted(name, office))
		if fromNodes := s.admitted(name, "common"); !slices.Contains(fromNodes, "icmp -") {
			t.Errorf("nodes reach %q on %s, want ping among that", fromNodes, role)
		}
		for _, peer := range []string{"node", "bootstrap"} {
			same(t, "whether "+peer+" reaches all of "+role, role != "db", slices.Contains(s.admitted(name, peer), " -"))
		}
	}
}

func rulesOfOthers(t *testing.T, s *site) {
	file := header + `
provider: {openstack: {cloud: mycloud, ingress: {node: [10.213.41.0/24]}}}
networks: [{name: nodes, cidr: 10.213.40.0/24, create: true}]
roles: [{name: app, count: 1, image: blank, flavor: m1.tiny, ports: [80]}]`
	audit := s.lend("neutron/security-groups", `{"security_group": {"name": "audit"}}`)
	c := s.cluster(file)
	c.Apply(t)
	group := s.id("neutron/security-groups", "demo-role-app-secgrp")
	s.addRule(group, 9100, "remote_ip_prefix", everyone)
	s.addRule(group, 443, "remote_ip_prefix", "10.213.41.0/24")
	s.addRule(audit, 514, "remote_group_id", group)
	c.Settled(t)

	// muster comes to want one of those rules, and then no longer does.
	c.Spec = parse(t, strings.Replace(file, "[80]", "[443]", 1))
	same(t, "the line", []string{"Public: 22/tcp, ping on every node from anywhere; 443/tcp on app from 10.213.41.0/24; " +
		"9100/tcp on app from anywhere (not muster's rule)."}, notesWith(c.Plan(t), "Public"))
	change(t, c, "update security-group role-app")
	c.Spec = parse(t, strings.Replace(file, "[80]", "[81]", 1))
	change(t, c, "update security-group role-app")
	same(t, "the rules", []string{"tcp 81-81 common", "tcp 81-81 10.213.41.0/24", "tcp 443-443 10.213.41.0/24",
		"tcp 9100-9100 " + everyone},
		s.ingress("demo-role-app-secgrp"))

	c.Spec = parse(t, strings.Replace(file, "[80]", "[]", 1))
	const lost = "Deleting security-group role-app also deletes what someone else put in the group "
	same(t, "the notes", []string{
		lost + `"audit": 514/tcp from group role-app.`,
		lost + `"demo-role-app-secgrp": 443/tcp from 10.213.41.0/24, 9100/tcp from 0.0.0.0/0.`,
	}, notesWith(c.Plan(t), "someone else"))
}

const twoKinds = header + `
provider: {openstack: {cloud: mycloud}}
networks: [{name: nodes, cidr: 10.213.40.0/24, create: true}]
defaults: {image: blank, flavor: m1.tiny}
roles: [{name: master, kind: master, count: 1}, {name: db, count: 1, ports: [5432, 1-65535/udp]}]`

func variedSite(t *testing.T, config fakecloud.Config) (*fakecloud.Cloud, *site) {
	cloud := fakecloud.NewWith(t, config)
	return cloud, newSite(t, hasty(t, cloud), fakecloud.Project)
}

func TestCloudsWithOtherDefaults(t *testing.T) {
	t.Parallel()
	openRule := func(port int) fakecloud.Object {
		return fakecloud.Object{"direction": "ingress", "ethertype": "IPv4", "protocol": "tcp",
			"port_range_min": float64(port), "port_range_max": float64(port), "remote_ip_prefix": everyone}
	}
	for name, config := range map[string]fakecloud.Config{
		"port security off":     {PortSecurityOff: true},
		"every port as 0-65535": {SpellsEveryPort: true},
		"stateless groups":      {StatelessGroups: true},
		"no such thing":         {Without: []string{"stateful-security-group"}},
		"a template":            {RuleTemplate: []fakecloud.Object{openRule(22), openRule(3389)}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, s := variedSite(t, config)
			c := s.cluster(twoKinds)
			c.Apply(t)
			c.Settled(t)
			c.Spec = parse(t, strings.Replace(twoKinds, "mycloud", "mycloud, ingress: {ssh: 10.213.41.0/24}", 1))
			change(t, c, "update security-group common")

			same(t, "what is public", []string{}, s.admitted("demo-db-0", everyone))
			s.expect(s.named("neutron/ports", "demo-db-0-nodes"), "port_security_enabled", "true")
			common := s.named("neutron/security-groups", "demo-common-secgrp")
			if common.text("stateful") == "false" || !strings.Contains(common.text("security_group_rules.direction"), "egress") {
				t.Errorf("the group is %v, want it stateful and with a way out", common.value)
			}
		})
	}
}

func TestTemplateGoesAfterAFailedCreate(t *testing.T) {
	t.Parallel()
	template := []fakecloud.Object{{"direction": "ingress", "ethertype": "IPv4", "remote_ip_prefix": everyone}}
	cloud, s := variedSite(t, fakecloud.Config{RuleTemplate: template})
	c := s.cluster(twoKinds)
	cloud.Intercept(func(call fakecloud.Call) fakecloud.Fault {
		if call.Method == http.MethodDelete {
			return fakecloud.Fault{Status: http.StatusBadRequest}
		}
		return fakecloud.Fault{}
	})
	_, err := c.TryApply()
	wantError(t, err, "cannot create security-group common")
	cloud.Intercept(nil)
	c.Apply(t)
	c.Settled(t)
	same(t, "what is public", []string{"tcp 22-22", "icmp -"}, s.admitted("demo-db-0", everyone))
}

func TestStatelessGroupOfARoleIsRefused(t *testing.T) {
	t.Parallel()
	_, s := variedSite(t, fakecloud.Config{StatelessGroups: true})
	s.lend("neutron/security-groups", `{"security_group": {"name": "audit"}}`)
	_, err := s.cluster(strings.Replace(twoKinds, "name: db,", "name: db, securityGroups: [audit],", 1)).TryPlan()
	wantError(t, err, `cannot give role db the stateless security group "audit"`)
}

func TestPublicLine(t *testing.T) {
	t.Parallel()
	const (
		ssh   = "Public: 22/tcp, ping on every node from anywhere; "
		nodes = ssh + "6443/tcp on bootstrap, master"
	)
	for keys, want := range map[string]string{
		"loadBalancer: {}": nodes + ", the load balancer from anywhere.",
		"loadBalancer: {}, ingress: {api: 10.213.41.0/24}":              nodes + ", the load balancer from 10.213.41.0/24.",
		"loadBalancer: {provider: ovn}, ingress: {api: 10.213.41.0/24}": nodes + ", the load balancer from 10.213.41.0/24.",
		"loadBalancer: {filter: false}, ingress: {api: 10.213.41.0/24}": nodes + " from 10.213.41.0/24; " +
			"6443/tcp, 49500/tcp on the load balancer from anywhere.",
		"loadBalancer: {}, createSecurityGroups: false": "Public: 6443/tcp on the load balancer from anywhere.",
		"ingress: {node: [10.213.41.0/24, 10.213.42.0/24]}": nodes + " from anywhere; " +
			"30000-32767/tcp on master from 10.213.41.0/24, 10.213.42.0/24.",
	} {
		c := openFake(t).cluster(header + `
provider: {openstack: {cloud: mycloud, ` + keys + `}}
networks: [{name: nodes, cidr: 10.213.40.0/24, create: true}]
defaults: {image: blank, flavor: m1.tiny}
roles:
- {name: bootstrap, kind: bootstrap, count: 1, ignition: {url: "https://configs.example.test/b.ign"}}
- {name: master, kind: master, count: 1}`)
		same(t, "the line with "+keys, []string{want}, notesWith(c.Plan(t), "Public"))
	}
}

// test/openstack does the same with the real first release and the daemon.
func TestRulesOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	cloud, s := fakeSite(t)
	c := s.cluster(twoKinds)
	c.Rules = provider.RuleHistory{OpenByDefault: true, FirstSpec: c.Spec}
	c.Apply(t)
	for _, r := range s.get("neutron/security-group-rules").items() {
		cloud.Set(r.text("id"), "description", "")
	}
	group := s.id("neutron/security-groups", "demo-role-db-secgrp")
	s.addRule(group, 9100, "remote_ip_prefix", everyone)
	same(t, "the reminders", 1, len(notesWith(c.Settled(t), "keep the first release's open ports")))

	// The first file also drops a port, whose rule only the stored spec explains.
	c.Rules.OpenByDefault, c.Spec = false, parse(t, strings.Replace(twoKinds, ", 1-65535/udp", "", 1))
	c.Rules = provider.RuleHistory{Unmarked: provider.UnmarkedRules(c.Plan(t).Survey)}
	change(t, c, "update security-group master", "update security-group node", "update security-group role-db")
	same(t, "what is public", []string{"tcp 22-22", "icmp -", "tcp 9100-9100"}, s.admitted("demo-db-0", everyone))

	s.addRule(group, 5432, "remote_ip_prefix", everyone)
	c.Rules.Unmarked = provider.UnmarkedRules(c.Settled(t).Survey)
	c.Spec = parse(t, strings.NewReplacer(", 1-65535/udp", "", "mycloud", "mycloud, ingress: {ssh: 10.213.41.0/24}").Replace(twoKinds))
	change(t, c, "update security-group common")
	same(t, "what others opened", []string{"tcp 5432-5432", "tcp 9100-9100"}, s.admitted("demo-db-0", everyone))
}
