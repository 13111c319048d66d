//go:build real

package openstack

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/muster/muster/test/harness"
)

// securityRule is an ingress rule, with its group's short name, and its text as a plan has it.
type securityRule struct{ group, text string }

// securityRules returns those of the cluster's groups, by id.
func (c *cloud) securityRules() map[string]securityRule {
	c.t.Helper()
	names := map[string]string{}
	for _, group := range c.list(c.neutron, "security-groups") {
		names[group.ID] = strings.TrimSuffix(strings.TrimPrefix(group.Name, c.cluster+"-"), "-secgrp")
	}
	all := map[string]securityRule{}
	for id, name := range names {
		group, err := groups.Get(c.t.Context(), c.neutron, id).Extract()
		if err != nil {
			c.t.Fatal(err)
		}
		for _, r := range group.Rules {
			traffic, source := r.Protocol, r.RemoteIPPrefix
			if r.PortRangeMin != r.PortRangeMax {
				traffic = fmt.Sprintf("%d-%d/%s", r.PortRangeMin, r.PortRangeMax, r.Protocol)
			} else if r.PortRangeMin != 0 {
				traffic = fmt.Sprintf("%d/%s", r.PortRangeMin, r.Protocol)
			}
			if r.RemoteGroupID != "" {
				source = "group " + names[r.RemoteGroupID]
			}
			if r.Direction == "ingress" {
				all[r.ID] = securityRule{name, traffic + " from " + source}
			}
		}
	}
	return all
}

// openToAll adds a rule to one of the cluster's groups, as another member of the project would.
func (c *cloud) openToAll(group string, port int) {
	c.t.Helper()
	all := c.list(c.neutron, "security-groups")
	at := slices.IndexFunc(all, func(g resource) bool { return g.Name == c.cluster+"-"+group+"-secgrp" })
	if at < 0 {
		c.t.Fatalf("there is no group %s", group)
	}
	options := rules.CreateOpts{SecGroupID: all[at].ID, Direction: rules.DirIngress, EtherType: rules.EtherType4,
		Protocol: rules.ProtocolTCP, PortRangeMin: port, PortRangeMax: port, RemoteIPPrefix: "0.0.0.0/0"}
	if err := rules.Create(c.t.Context(), c.neutron, options).Err; err != nil {
		c.t.Fatal(err)
	}
}

func (l *lab) expectPublic(want ...string) {
	l.T.Helper()
	var got []string
	for _, r := range l.cloud.securityRules() {
		if traffic, public := strings.CutSuffix(r.text, " from 0.0.0.0/0"); public {
			got = append(got, traffic)
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		l.T.Errorf("%q is public, want %q", got, want)
	}
}

// rulesThatGo reads them from a plan as it is printed.
func rulesThatGo(plan string) map[securityRule]bool {
	going, group := map[securityRule]bool{}, ""
	for line := range strings.SplitSeq(plan, "\n") {
		if rest, found := strings.CutPrefix(line, "~ update security-group "); found {
			group, _, _ = strings.Cut(rest, ":")
		} else if rest, goes := strings.CutSuffix(line, ": allowed -> (none)"); goes {
			going[securityRule{group, strings.TrimPrefix(strings.TrimSpace(rest), "ingress ")}] = true
		}
	}
	return going
}

// Repair asks for the same plan as replace does, and a rollout's turn starts the same run as a restart does.
func TestRealPortsOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	l := newLab(t, cloudsFile(t))
	file := func(ingress, ports string, workers int) string {
		return l.file(fmt.Sprintf(`provider: {openstack: {cloud: lab, ingress: {%s}}}
networks: [{name: nodes, cidr: 10.213.40.0/24, create: true}]
defaults: {image: blank, flavor: m1.tiny}
roles: [{name: master, kind: master, count: 1}, {name: worker, kind: worker, count: %d, ports: [%s]}]`, ingress, workers, ports))
	}
	restart := func(signal syscall.Signal) {
		l.Stop(signal)
		l.Program = harness.Muster
		l.Serve()
	}
	l.Program = harness.BuildRelease(t, "444c8f0", "0.1.0")
	l.Serve()
	l.Apply(file("", "5432, 8080", 1), "--no-wait")
	before := l.cloud.securityRules()
	unchanged := func(after string) {
		t.Helper()
		if now := l.cloud.securityRules(); !maps.Equal(now, before) {
			t.Fatalf("after %s the rules are\n%v, want\n%v", after, now, before)
		}
	}

	t.Log("the first release is killed with work to do, which the new daemon finishes")
	l.Try("scale", "worker", "2", "--yes", "--timeout", "1ms") // it gives up waiting at once
	restart(syscall.SIGKILL)
	l.Eventually("the work is done", func() error {
		if events := l.Run("events"); strings.Count(events, "the cloud's work is done") < 2 {
			return fmt.Errorf("the events are %s", events)
		}
		return nil
	})
	l.cloud.server(l.node("worker-1"))
	unchanged("the restart")

	t.Log("no command closes a port, even after a plan that showed it")
	l.cloud.openToAll("role-worker", 9100)
	before = l.cloud.securityRules()
	l.Write("cluster.yaml", file("", "5432", 1))
	plan := ""
	for _, command := range [][]string{{"scale", "worker", "1"}, {"replace", l.node("worker-0")}, {"upgrade"}} {
		harness.Contains(t, l.Run(append(command, "--yes", "--no-wait")...), "keep the first release's open ports")
		unchanged(command[0])
		if plan == "" {
			plan = l.Run("plan", "-f", "cluster.yaml")
		}
	}

	t.Log("the first plan showed each rule that goes, and no other")
	harness.Contains(t, plan, "Public: 22/tcp, ping on every node from anywhere; 8443/tcp on master from anywhere; "+
		"9100/tcp on worker from anywhere (not muster's rule).\n")
	l.Apply(file("", "5432", 1), "--no-wait")
	gone, after := map[securityRule]bool{}, l.cloud.securityRules()
	for id, r := range before {
		if _, stays := after[id]; !stays {
			gone[r] = true
		}
	}
	if shown := rulesThatGo(plan); !maps.Equal(shown, gone) {
		t.Errorf("the plan showed\n%v, and these went:\n%v", shown, gone)
	}
	l.expectPublic("22/tcp", "8443/tcp", "9100/tcp", "icmp")

	t.Log("the rules that stayed are still muster's after a restart, and one that is put back by hand is not")
	l.cloud.openToAll("role-worker", 5432)
	restart(syscall.SIGTERM)
	l.PlanIsEmpty()
	l.Apply(file("ssh: 10.213.41.0/24, api: 10.213.41.0/24", "5432", 1), "--no-wait")
	l.expectPublic("5432/tcp", "9100/tcp")
	l.destroyLeavesNothing()
}
