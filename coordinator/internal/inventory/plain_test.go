package inventory

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cluster"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// clusterOf returns a cluster named c-1, with the secrets filled in.
func clusterOf(t *testing.T, file string, secrets map[string][]byte) (*cluster.Spec, []Host) {
	t.Helper()
	const head = "apiVersion: muster/v1\nname: c-1\nprovider: {process: {}}\nnetworks: [{name: ctl, cidr: 127.10.1.0/24}]\n"
	spec, err := cluster.Parse("cluster.yaml", []byte(head+file))
	must(t, err)
	var hosts []Host
	for i, node := range spec.AllNodes() {
		addresses := map[string]netip.Addr{"ctl": netip.AddrFrom4([4]byte{127, 10, 1, byte(i + 2)})}
		hosts = append(hosts, Host{Name: node.Name, Role: node.Role, Index: node.Index, Addresses: addresses})
	}
	spec, err = WithSecrets(spec, secrets)
	must(t, err)
	return spec, hosts
}

// awkward has each kind of name that Ansible would warn of.
const awkward = `metadata: {example.org/tier: gold}
hostnameMap: {c-1-vars-0: all}
inventory:
  groups: [every-one]
  groupVars:
    every-one: {from: all}
    front-end: {side: hyphen}
    front.end: {side: dot}
    zone_eu-1: {from: zone, rack: 1}
    filled-elsewhere: {from: none}
roles:
  - name: web-app
    count: 3
    sshUser: ops
    availabilityZone: [eu-1, "eu.2:host7"]
    metadata: {a: b_c, v: 1.0, bare: ""}
    inventory: {groups: [front-end, web-app], vars: {from: role}}
  - name: etcd
    count: 1
    hostnameFormat: etcd
    adopted: [old]
    availabilityZone: [eu-1, eu-3]
    nodeLabels: {a_b: c, v: 1-0, town: Zürich}
    inventory: {groups: [front.end]}
  - {name: vars, count: 1, metadata: {v: "1_0"}}
  - {name: zone_eu_3, count: 0}
`

func awkwardInventory(t *testing.T) *Inventory {
	spec, hosts := clusterOf(t, awkward, nil)
	return Plain(spec, hosts, Options{})
}

func TestPlainGroups(t *testing.T) {
	inv := awkwardInventory(t)
	var got []string
	for _, name := range inv.Groups.Names() {
		members := strings.NewReplacer("c-1-web-app-", "w", ".localdomain", "+").Replace(fmt.Sprint(inv.Groups.Members(name)))
		got = append(got, regexp.MustCompile(`_[0-9a-f]{8}$`).ReplaceAllString(name, "_#")+members)
	}
	want := strings.Split(`cluster_c_1[w0 w1 w2 etcd+ old all+]
etcd[etcd+ old]
every_one[all+ w0 w1 w2 etcd+ old]
filled_elsewhere[]
front_end_#[etcd+ old]
front_end_#[w0 w1 w2]
label_a_b_c_#[etcd+ old]
label_a_b_c_#[w0 w1 w2]
label_bare[w0 w1 w2]
label_example_org_tier_gold[all+ w0 w1 w2 etcd+ old]
label_town_Z_rich[etcd+ old]
label_v_1_0[all+]
label_v_1_0_#[etcd+ old]
label_v_1_0_#[w0 w1 w2]
vars[all+]
web_app[w0 w1 w2]
zone_eu_1[w0 w2 etcd+]
zone_eu_2[w1]
zone_eu_3[]
zone_eu_3_#[]`, "\n")
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("the groups are\n%s", strings.Join(got, "\n"))
	}
	if again := awkwardInventory(t); string(again.List()) != string(inv.List()) {
		t.Error("the same cluster gave other bytes")
	}
}

func TestPlainHostVariables(t *testing.T) {
	inv := awkwardInventory(t)
	const common = "muster_cluster:c-1 muster_fqdn:"
	const etcd = "map[ansible_host:127.10.1.6 ctl_ip:127.10.1.6 muster_address:127.10.1.6 " + common +
		"etcd.localdomain muster_index:0 muster_node:etcd muster_role:etcd muster_zone:eu-1]"
	for host, want := range map[string]string{
		"etcd":             etcd,
		"etcd.localdomain": etcd,
		"old": "map[ansible_host:127.10.1.5 ctl_ip:127.10.1.5 muster_address:127.10.1.5 " + common +
			"old.localdomain muster_node:old muster_role:etcd]",
	} {
		answer, _ := inv.Host(host)
		var vars map[string]any
		must(t, json.Unmarshal(answer, &vars))
		if got := fmt.Sprint(vars); got != want {
			t.Errorf("%s has %s, want %s", host, got, want)
		}
	}
}

func TestPlainHasNoTraceOfAProfile(t *testing.T) {
	spec, hosts := clusterOf(t, "roles: [{name: a, kind: master, count: 1}, {name: b, kind: worker, count: 1}]", nil)
	written := Plain(spec, hosts, Options{}).YAML()
	if trace := regexp.MustCompile(`(?i)openshift|OSEv3|tripleo|overcloud|masters|nodes|etcd|tag_|new_|become`).Find(written); trace != nil {
		t.Errorf("%s is in\n%s", trace, written)
	}
}

func TestEveryPlainVariableCanBeUnset(t *testing.T) {
	variables := func(unset []string) (names []string) {
		file := fmt.Sprintf("inventory: {unset: [%s]}\nroles: [{name: a, count: 1, sshUser: ops, availabilityZone: z}]", strings.Join(unset, ","))
		spec, hosts := clusterOf(t, file, nil)
		h := &hosts[0]
		h.ServerID, h.VolumePath, h.FloatingIP, h.Unreachable = "id", "/dev/vdb", h.Addresses["ctl"], true
		inv := Plain(spec, hosts, Options{})
		for _, v := range slices.Concat(inv.variables(h), inv.Groups["a"].Vars) {
			names = append(names, v.Name)
		}
		return names
	}
	if left := variables(variables(nil)); left != nil {
		t.Errorf("%s cannot be unset", left)
	}
}
