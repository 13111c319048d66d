package openshift

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/inventory"
)

const (
	threeMasters = "roles:\n  - {name: m, kind: master, count: 3}\n  - {name: w, kind: worker, count: 2}\n"
	ownEtcd      = threeMasters + "  - {name: e, hostType: etcd, count: 2}\n"
)

// blank gives the named hosts new servers, and returns the hosts.
func blank(hosts []Host, names string) []Host {
	for i := range hosts {
		if h := &hosts[i]; names == "all" || slices.Contains(strings.Fields(names), short(h.Name)) {
			h.New, h.NewMaster, h.NewEtcd, h.EtcdMember, h.Arrival = true, true, true, false, 1
		}
	}
	return hosts
}

// short writes c-m-0 as m0.
func short(names ...string) string {
	return strings.NewReplacer("c-", "", "-", "").Replace(strings.Join(names, " "))
}

// describe gives the groups that openshift-ansible goes by, each with its new hosts after a plus.
func describe(inv *inventory.Inventory) string {
	var parts []string
	for _, name := range []string{mastersGroup, nodesGroup, etcdGroup} {
		part := short(inv.Groups.Members(name)...)
		if waiting := inv.Groups.Members(newGroups[name]); len(waiting) > 0 {
			part += " + " + short(waiting...)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " | ")
}

func TestRuns(t *testing.T) {
	for _, c := range []struct {
		name, file, blank string
		// want has a line for each run: the playbook, what it installs, and then masters | nodes | etcd.
		want []string
	}{
		{"nothing new", ownEtcd, "", nil},
		{"first install", threeMasters, "all", []string{
			"prerequisites(): m0 m1 m2 | m0 m1 m2 w0 w1 | m0 m1 m2",
			"install(m0 m1 m2 w0 w1): m0 m1 m2 | m0 m1 m2 w0 w1 | m0 m1 m2",
		}},
		{"first install with etcd hosts", ownEtcd, "all", []string{
			"prerequisites(): m0 m1 m2 | m0 m1 m2 w0 w1 | e0 e1",
			"install(m0 m1 m2 w0 w1 e0 e1): m0 m1 m2 | m0 m1 m2 w0 w1 | e0 e1",
		}},
		{"new node", threeMasters, "w1", []string{
			"prerequisites(): m0 m1 m2 | m0 m1 m2 w0 + w1 | m0 m1 m2",
			"node-scaleup(w1): m0 m1 m2 | m0 m1 m2 w0 + w1 | m0 m1 m2",
		}},
		{"new master and node", threeMasters, "m2 w1", []string{
			"prerequisites(): m0 m1 + m2 | m0 m1 w0 + m2 w1 | m0 m1 + m2",
			"master-scaleup(m2): m0 m1 + m2 | m0 m1 w0 + m2 | m0 m1",
			"node-scaleup(w1): m0 m1 m2 | m0 m1 m2 w0 + w1 | m0 m1",
			"etcd-scaleup(m2): m0 m1 m2 | m0 m1 m2 w0 w1 | m0 m1 + m2",
		}},
		{"replaced first master", threeMasters, "m0", []string{
			"prerequisites(): m1 m2 + m0 | m1 m2 w0 w1 + m0 | m1 m2 + m0",
			"master-scaleup(m0): m1 m2 + m0 | m1 m2 w0 w1 + m0 | m1 m2",
			"etcd-scaleup(m0): m1 m2 m0 | m0 m1 m2 w0 w1 | m1 m2 + m0",
		}},
		{"new master beside etcd hosts", ownEtcd, "m2", []string{
			"prerequisites(): m0 m1 + m2 | m0 m1 w0 w1 + m2 | e0 e1",
			"master-scaleup(m2): m0 m1 + m2 | m0 m1 w0 w1 + m2 | e0 e1",
		}},
		{"replaced first etcd host", ownEtcd, "e0", []string{"etcd-scaleup(e0): m0 m1 m2 | m0 m1 m2 w0 w1 | e1 + e0"}},
	} {
		for _, style := range styles {
			spec, hosts := clusterOf(t, c.file)
			runs, err := Runs(spec, blank(hosts, c.blank), inventory.Options{Style: style})
			must(t, err)
			var got []string
			for _, run := range runs {
				got = append(got, fmt.Sprintf("%s(%s): %s", run.Playbook, short(run.Installs...), describe(run.Inventory)))
				for _, host := range run.Installs {
					expect(t, run.Inventory, host, map[string]any{"ansible_become": true, "etcd_ca_host": run.Inventory.Groups.Members(etcdGroup)[0]})
					same(t, host+" is in OSEv3", true, slices.Contains(run.Inventory.Groups.Members(openShiftGroup), host))
				}
			}
			same(t, c.name+", "+style, c.want, got)
		}
	}
}

func TestAScaleUpNeedsSomethingToJoin(t *testing.T) {
	for names, want := range map[string]string{"m0 m1 m2": "no installed master for c-m-0", "e0 e1": "no installed member of etcd for c-e-0"} {
		spec, hosts := clusterOf(t, ownEtcd)
		if _, err := Runs(spec, blank(hosts, names), inventory.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s blank: %v", names, err)
		}
	}
}

func TestInstalledHostsComeFirst(t *testing.T) {
	for _, style := range styles {
		spec, hosts := clusterOf(t, threeMasters)
		check := func(when, want string) {
			same(t, style+", "+when, want, describe(Inventory(spec, hosts, inventory.Options{Style: style})))
		}
		replaced := &blank(hosts, "m0")[0]
		check("blank", "m1 m2 m0 + m0 | m0 m1 m2 w0 w1 + m0 | m1 m2 + m0")
		replaced.Arrival, replaced.Unreachable = 0, true
		check("blank, unheard, and made by an earlier release", "m1 m2 m0 | m0 m1 m2 w0 w1 | m1 m2")
		replaced.Arrival, replaced.Unreachable, replaced.New, replaced.NewMaster = 1, false, false, false
		check("a master, and no member", "m1 m2 m0 | m0 m1 m2 w0 w1 | m1 m2 + m0")
		replaced.EtcdMember, replaced.NewEtcd = true, false
		check("installed, but without the CA", "m1 m2 m0 | m0 m1 m2 w0 w1 | m1 m2 m0")
	}
}

func TestANewHostIsInstalledWithItsGroupsVariables(t *testing.T) {
	spec, hosts := clusterOf(t, `inventory: {groupVars: {nodes: {as_node: 1}, etcd: {as_member: 1}}}
roles: [{name: masters, kind: master, count: 2, sshUser: ops, inventory: {vars: {own: 1}}}]`)
	runs, err := Runs(spec, blank(hosts, "masters1"), inventory.Options{})
	must(t, err)
	expect(t, runs[1].Inventory, "c-masters-1", map[string]any{"as_node": 1.0, "own": 1.0, "ansible_user": "ops", "ansible_become": true})
	expect(t, runs[2].Inventory, "c-masters-1", map[string]any{"as_member": 1.0, "etcd_ca_setup": false})
}
