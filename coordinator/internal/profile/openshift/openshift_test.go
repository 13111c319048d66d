package openshift

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/internal/cluster"
)

var styles = []string{cluster.StyleTripleO, cluster.StyleOpenShiftAnsible, cluster.StyleLauncher}

// clusterOf returns a cluster named c whose hosts are installed, with its etcd on the hosts that want it.
func clusterOf(t *testing.T, file string) (*cluster.Spec, []Host) {
	t.Helper()
	const head = "apiVersion: muster/v1\nname: c\nprovider: {process: {}}\nnetworks: [{name: ctl, cidr: 127.10.1.0/24}]\n"
	spec, err := cluster.Parse("cluster.yaml", []byte(head+file))
	must(t, err)
	var hosts []Host
	for i, node := range spec.Nodes() {
		member := wantsEtcd(spec, node.Role)
		hosts = append(hosts, Host{EtcdMember: member, NewEtcd: !member, Host: inventory.Host{Name: node.Name, Role: node.Role,
			Addresses: map[string]netip.Addr{"ctl": netip.AddrFrom4([4]byte{127, 10, 1, byte(i + 2)})}}})
	}
	return spec, hosts
}

func inventoryOf(t *testing.T, file string, o inventory.Options) *inventory.Inventory {
	t.Helper()
	spec, hosts := clusterOf(t, file)
	return Inventory(spec, hosts, o)
}

// seenBy returns a host's variables and its groups'. TestRealAnsibleGivesTheOperatorTheLastWord covers which of two groups wins.
func seenBy(t *testing.T, inv *inventory.Inventory, host string) map[string]any {
	t.Helper()
	var top map[string]struct {
		Vars     map[string]any
		Hostvars map[string]map[string]any
	}
	must(t, json.Unmarshal(inv.List(), &top))
	vars := map[string]any{}
	maps.Copy(vars, top["all"].Vars)
	for _, name := range inv.Groups.Names() {
		if slices.Contains(inv.Groups.Members(name), host) {
			maps.Copy(vars, top[name].Vars)
		}
	}
	maps.Copy(vars, top["_meta"].Hostvars[host])
	return vars
}

// expect compares some of a host's variables. A nil value stands for one that must be undefined.
func expect(t *testing.T, inv *inventory.Inventory, host string, want map[string]any) {
	t.Helper()
	got := seenBy(t, inv, host)
	for name, value := range want {
		if _, defined := got[name]; defined && value == nil {
			t.Errorf("%s: %s has %s", inv.Style, host, name)
		}
		same(t, fmt.Sprint(inv.Style, ": ", name, " of ", host), value, got[name])
	}
}

const openShiftRoles = `roles:
  - {name: master, kind: master, count: 1, sshUser: ops}
  - {name: infra, kind: worker, count: 1, nodeGroup: node-config-infra, ports: [5432, 8000-8010/udp]}
  - {name: web, count: 1}
`

func TestWhatLaterReleasesRefuseIsOnlyFor39(t *testing.T) {
	refused := []string{"openshift_hostname", "openshift_node_labels", "openshift_kubelet_name_override", "openshift_schedulable"}
	for _, setting := range []string{"", "inventory: {openshiftRelease: 3.11}\n"} {
		for _, style := range styles {
			inv := inventoryOf(t, setting+openShiftRoles, inventory.Options{Style: style})
			written := fmt.Sprintf("%s %s", inv.YAML(), inv.RoleFiles())
			for _, name := range refused {
				if strings.Contains(written, name) {
					t.Errorf("%s has %s", style, name)
				}
			}
		}
	}
	const rocky = "inventory: {openshiftRelease: 3.9}\n" + openShiftRoles
	inv := inventoryOf(t, rocky, inventory.Options{})
	expect(t, inv, "c-master-0", map[string]any{"openshift_hostname": "127.10.1.2", "openshift_schedulable": nil})
	expect(t, inv, "c-infra-0", map[string]any{"openshift_hostname": "127.10.1.3", "openshift_schedulable": false})
	inv = inventoryOf(t, rocky, inventory.Options{Style: cluster.StyleOpenShiftAnsible})
	expect(t, inv, "c-infra-0", map[string]any{"openshift_hostname": "c-infra-0", "openshift_node_labels": map[string]any{"region": "infra"}})
}

func TestOnlyOpenShiftsHostsBecomeRoot(t *testing.T) {
	const support = "  - {name: store, hostType: etcd, count: 1}\n  - {name: lb, count: 1}\n"
	for _, style := range styles {
		inv, user := inventoryOf(t, openShiftRoles+support, inventory.Options{Style: style}), "ansible_user"
		if style == cluster.StyleLauncher {
			user = "ansible_ssh_user"
		}
		expect(t, inv, "c-master-0", map[string]any{user: "ops", "ansible_become": true, "ansible_sudo": nil})
		for _, host := range []string{"c-infra-0", "c-store-0", "c-lb-0"} {
			expect(t, inv, host, map[string]any{user: nil, "ansible_become": true})
		}
		expect(t, inv, "c-web-0", map[string]any{user: nil, "ansible_become": nil})
		expect(t, inventoryOf(t, "roles:\n"+support, inventory.Options{Style: style}), "c-lb-0", map[string]any{"ansible_become": nil})
		if config := string(inv.SSHConfig()); strings.Count(config, "  User ") != 1 {
			t.Errorf("only the master has a user, and the SSH config is\n%s", config)
		}
	}
}

func TestEveryVariableCanBeUnset(t *testing.T) {
	const roles = `apiPort: 443
roles:
  - {name: master, kind: master, count: 1, sshUser: ops, services: haproxy}
  - {name: cns, kind: worker, hostType: cns, count: 1}
  - {name: store, hostType: etcd, count: 1}
  - {name: lb, count: 1}
  - {name: nfs, count: 1}
`
	for _, style := range styles {
		variables := func(unset []string) []string {
			spec, hosts := clusterOf(t, fmt.Sprintf("inventory: {openshiftRelease: 3.9, unset: [%s]}\n%s", strings.Join(unset, ","), roles))
			all := map[string]any{}
			for i := range hosts {
				h := &hosts[i]
				h.VolumePath, h.ServerID, h.Unreachable, h.FloatingIP = volumePath, "id", true, h.Addresses["ctl"]
				h.Container.Name, h.Container.State = "origin-node", "running"
			}
			for _, h := range hosts {
				maps.Copy(all, seenBy(t, view(spec, hosts, inventory.Options{Style: style}, false, func(*Host) bool { return true }), h.Name))
			}
			return slices.Sorted(maps.Keys(all))
		}
		same(t, style, []string(nil), variables(variables(nil)))
	}
	inv := inventoryOf(t, strings.Replace(openShiftRoles, "sshUser: ops", "inventory: {unset: containerized}", 1), inventory.Options{})
	expect(t, inv, "c-master-0", map[string]any{"containerized": nil, "hostname": "c-master-0"})
	expect(t, inv, "c-infra-0", map[string]any{"containerized": true})
}

func portsIn(rules any) string {
	var ports []string
	for _, rule := range rules.([]any) {
		ports = append(ports, rule.(map[string]any)["port"].(string))
	}
	return strings.Join(ports, " ")
}

func TestThePlaybooksFirewallKeepsMustersPortsOpen(t *testing.T) {
	const own, theirs = "7846/tcp 7846/udp 10250/tcp 10255/tcp 30000-32767/tcp 5432/tcp 8000-8010/udp", "[{service: a, port: 1/tcp}]"
	for setting, want := range map[string]string{
		"{}": own,
		"{vars: {openshift_node_open_ports: " + theirs + "}}":                                                      "1/tcp " + own,
		"{groupVars: {OSEv3: {openshift_node_open_ports: " + theirs + "}}}":                                        "1/tcp " + own,
		"{groupVars: {masters: {openshift_node_open_ports: " + theirs + "}}}":                                      own,
		"{vars: {openshift_node_open_ports: []}, groupVars: {nodes: {openshift_node_open_ports: " + theirs + "}}}": "1/tcp " + own,
	} {
		for _, style := range styles {
			inv := inventoryOf(t, "inventory: "+setting+"\n"+openShiftRoles, inventory.Options{Style: style})
			same(t, style+" "+setting, want, portsIn(seenBy(t, inv, "c-infra-0")[nodeOpenPorts]))
		}
	}
	inv := inventoryOf(t, "gossipPort: 7000\n"+openShiftRoles+"  - {name: store, hostType: etcd, count: 1, ports: [9100]}\n", inventory.Options{})
	expect(t, inv, "c-web-0", map[string]any{nodeOpenPorts: nil})
	same(t, "an etcd host", "{{ etcd_client_port | default(2379) }}/tcp {{ etcd_peer_port | default(2380) }}/tcp 7000/tcp 7000/udp 9100/tcp",
		portsIn(seenBy(t, inv, "c-store-0")["r_etcd_os_firewall_allow"]))
}

func TestThePlaybooksGetTheAPIPort(t *testing.T) {
	expect(t, inventoryOf(t, openShiftRoles, inventory.Options{}), "c-master-0", map[string]any{"openshift_master_api_port": nil})
	expect(t, inventoryOf(t, "apiPort: 443\n"+openShiftRoles, inventory.Options{}), "c-infra-0",
		map[string]any{"openshift_master_api_port": "443", "openshift_master_console_port": "{{ openshift_master_api_port }}"})
}

func TestADiskIsOfferedOnlyAsFoundAndForOneUse(t *testing.T) {
	spec, hosts := clusterOf(t, `inventory: {groupVars: {chosen: {glusterfs_devices: [/dev/vdc]}}}
roles:
  - {name: app, kind: worker, count: 2}
  - {name: cns, kind: worker, hostType: cns, count: 2}
  - {name: mounted, kind: worker, hostType: cns, count: 1}
  - {name: chosen, kind: worker, hostType: cns, count: 1}
`)
	spec.Roles[2].Storage.Path = "/var/lib/docker"
	for _, i := range []int{0, 2, 4, 5} {
		hosts[i].VolumePath = volumePath
	}
	inv := Inventory(spec, hosts, inventory.Options{Style: cluster.StyleOpenShiftAnsible})
	expect(t, inv, "c-app-0", map[string]any{dockerDevices: volumePath, glusterDevices: nil})
	expect(t, inv, "c-cns-0", map[string]any{dockerDevices: nil, glusterDevices: []any{volumePath}})
	expect(t, inv, "c-chosen-0", map[string]any{glusterDevices: []any{"/dev/vdc"}})
	for _, host := range []string{"c-app-1", "c-cns-1", "c-mounted-0"} {
		expect(t, inv, host, map[string]any{dockerDevices: nil, glusterDevices: nil})
	}
}

const rolesNamedForTheirKinds = `roles:
  - {name: masters, kind: master, count: 1, sshUser: one, inventory: {vars: {disk: a, own: true}}}
  - {name: more, kind: master, count: 1, inventory: {vars: {disk: b}}}
  - {name: workers, kind: worker, count: 1, sshUser: one, inventory: {vars: {disk: a, own: true}}}
  - {name: infra, kind: worker, count: 1, inventory: {vars: {disk: b}}}
`

func TestARolesVariablesStayInIt(t *testing.T) {
	for _, style := range styles {
		inv := inventoryOf(t, rolesNamedForTheirKinds, inventory.Options{Style: style})
		for _, host := range []string{"c-masters-0", "c-workers-0"} {
			expect(t, inv, host, map[string]any{"disk": "a", "own": true, "ansible_become": true})
		}
		for _, host := range []string{"c-more-0", "c-infra-0"} {
			expect(t, inv, host, map[string]any{"disk": "b", "own": nil, "ansible_user": nil, "ansible_ssh_user": nil})
		}
	}
}

func TestAServiceJoinsNoGroupOfMusters(t *testing.T) {
	spec, hosts := clusterOf(t, openShiftRoles)
	// An earlier release stored files with such services.
	spec.Roles[2].Services = []string{"new_nodes", "masters", "etcd", "infra", "haproxy"}
	inv := Inventory(spec, hosts, inventory.Options{})
	for _, name := range spec.Roles[2].Services {
		same(t, name, name == "haproxy", slices.Contains(inv.Groups.Members(name), "c-web-0"))
	}
}

func TestSSHArgumentsFollowTheHostKeys(t *testing.T) {
	const strict = "-o StrictHostKeyChecking=yes -o UserKnownHostsFile=/keys"
	file := "inventory: {groupVars: {infra: {ansible_ssh_common_args: -4, ansible_ssh_args: -C}}}\n" + openShiftRoles
	inv := inventoryOf(t, strings.Replace(file, "-4", `"-4"`, 1), inventory.Options{KnownHosts: "/keys", SSHArguments: "-J gate"})
	expect(t, inv, "c-master-0", map[string]any{"ansible_ssh_common_args": strict + " -J gate", "ansible_ssh_args": nil})
	expect(t, inv, "c-infra-0", map[string]any{"ansible_ssh_common_args": strict + " -J gate -4", "ansible_ssh_args": strict + " -C"})
}

func TestUnsettingThePlaybooksPortsLeavesMustersOpen(t *testing.T) {
	inv := inventoryOf(t, "inventory: {unset: openshift_node_open_ports}\nroles: [{name: w, kind: worker, count: 1}]", inventory.Options{})
	vars := seenBy(t, inv, "c-w-0")
	if vars[nodeOpenPorts] != nil || vars["r_openshift_node_os_firewall_allow"] == nil || !strings.HasPrefix(portsIn(vars[musterOpenPorts]), "7846/tcp") {
		t.Errorf("the host has %v", vars)
	}
}

func TestARoleOfAGeneralClusterIsInNoGroupOfOpenShifts(t *testing.T) {
	names := []string{"etcd", "nodes", "masters", "lb", "worker"}
	file := "roles:\n  - {name: kv, count: 1, inventory: {vars: {own: kv}}}\n"
	for _, name := range names {
		file += fmt.Sprintf("  - {name: %s, count: 1, inventory: {vars: {own: %[1]s}}}\n", name)
	}
	for _, style := range styles {
		inv := inventoryOf(t, file, inventory.Options{Style: style})
		groupsOf := func(role string) (groups []string) {
			for _, name := range inv.Groups.Names() {
				if slices.Contains(inv.Groups.Members(name), "c-"+role+"-0") {
					groups = append(groups, strings.ReplaceAll(name, role, "ROLE"))
				}
			}
			return slices.Sorted(slices.Values(groups))
		}
		for _, name := range names {
			same(t, style+": the groups of "+name, groupsOf("kv"), groupsOf(name))
			expect(t, inv, "c-"+name+"-0", map[string]any{"own": name, "ansible_become": nil, "r_etcd_os_firewall_allow": nil})
		}
	}
}
