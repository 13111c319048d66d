package openshift

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const template = "{{ lookup('pipe', 'id') }} \"é\"\n"

const volumePath = "/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_01234567-89ab"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// sample has one host in each state: installed, new, unreachable, behind a floating IP and off the service network.
func sample(t testing.TB) (*cluster.Spec, []Host) {
	data, err := os.ReadFile("testdata/cluster.yaml")
	must(t, err)
	spec, err := cluster.Parse("cluster.yaml", data)
	must(t, err)
	var hosts []Host
	for i, node := range spec.Nodes() {
		host := Host{New: true, NewMaster: true, NewEtcd: true, Host: inventory.Host{Name: node.Name, Role: node.Role,
			Addresses: map[string]netip.Addr{}, Container: wire.NodeContainer{State: wire.Absent}}}
		for n, network := range spec.NetworksOf(node.Role) {
			host.Addresses[network.Name] = netip.AddrFrom4([4]byte{127, 10, byte(n + 1), byte(i + 2)})
		}
		switch node.Name {
		case "demo-master-0":
			host.FloatingIP, host.VolumePath = netip.MustParseAddr("127.10.9.9"), volumePath
		case "demo-worker-1":
			host.New, host.Container = false, wire.NodeContainer{Name: template, State: wire.Running}
		case "demo-worker-2":
			host.Unreachable = true
		}
		hosts = append(hosts, host)
	}
	return spec, hosts
}

func sampleInventory(t testing.TB, o inventory.Options) *inventory.Inventory {
	spec, hosts := sample(t)
	return Inventory(spec, hosts, o)
}

// listing is the answer to --list, from muster or from ansible-inventory.
type listing struct {
	vars   map[string]map[string]any
	groups map[string][]string
}

func parseList(t *testing.T, data []byte) listing {
	t.Helper()
	var top map[string]struct {
		Hosts    []string
		Hostvars map[string]map[string]any
	}
	must(t, json.Unmarshal(data, &top))
	l := listing{vars: top["_meta"].Hostvars, groups: map[string][]string{}}
	for name, group := range top {
		if group.Hosts != nil {
			l.groups[name] = group.Hosts
		}
	}
	return l
}

func TestGroups(t *testing.T) {
	workers := []string{"demo-infra-0", "demo-worker-0", "demo-worker-1", "demo-worker-2"}
	same(t, "groups", map[string][]string{
		"nodes":     {"demo-infra-0", "demo-master-0", "demo-worker-0", "demo-worker-1", "demo-worker-2"},
		"new_nodes": {"demo-infra-0", "demo-master-0", "demo-worker-0"},
		"bootstrap": {"demo-bootstrap-0"}, "masters": {"demo-master-0"}, "workers": workers,
		"new_masters": {"demo-master-0"}, "etcd": {}, "new_etcd": {}, "OSEv3": {}, "overcloud": {}, "fast": {"demo-infra-0"}, "haproxy": {"demo-infra-0"},
		"master": {"demo-master-0"}, "Worker": workers[1:], "Infra": workers[:1], "big_disk": {}, "dns": {"no"},

		"tag_env_demo":            {"demo-bootstrap-0", "demo-infra-0", "demo-master-0", "demo-worker-0", "demo-worker-1", "demo-worker-2", "no"},
		"tag_host-type_bootstrap": {"demo-bootstrap-0"}, "tag_env-host-type_demo-openshift-bootstrap": {"demo-bootstrap-0"},
		"tag_host-type_master": {"demo-master-0"}, "tag_env-host-type_demo-openshift-master": {"demo-master-0"},
		"tag_host-type_node": workers, "tag_env-host-type_demo-openshift-node": workers,
		"tag_host-type_dns": {"no"}, "tag_env-host-type_demo-openshift-dns": {"no"},
	}, parseList(t, sampleInventory(t, inventory.Options{}).List()).groups)
}

func TestVariables(t *testing.T) {
	spec, hosts := sample(t)
	delete(hosts[2].Addresses, "internal_api")
	inv := Inventory(spec, hosts, inventory.Options{})
	listed := parseList(t, inv.List()).vars
	for name, want := range map[string]map[string]any{ // nil means absent
		"demo-bootstrap-0": {"ansible_host": "127.10.1.2", "ansible_user": nil, "ansible_become": nil, "new_node": nil, "openshift_ip": nil},
		"demo-master-0": {"ansible_host": "127.10.9.9", "ctlplane_ip": "127.10.1.3", "openshift_public_ip": "127.10.2.3",
			"openshift_master_bind_addr": "127.10.2.3", "openshift_schedulable": nil, "openshift_node_group_name": "node-config-master", "new_node": true, "muster_unreachable": nil},
		"demo-worker-0": {"ansible_host": "127.10.1.4", "internal_api_ip": nil, "openshift_ip": nil},
		"demo-worker-1": {"new_node": false, "muster_container_name": map[string]any{"__ansible_unsafe": template}},
		"demo-worker-2": {"new_node": false, "muster_unreachable": true, "etcd_ip": "127.10.2.6"},
		"demo-infra-0":  {"internal_api_ip": "127.10.1.7", "openshift_ip": "127.10.1.7", "haproxy_ip": "127.10.1.7"},
	} {
		for key, value := range want {
			same(t, name+" "+key, value, listed[name][key])
		}
		data, _ := inv.Host(name)
		var alone map[string]any
		must(t, json.Unmarshal(data, &alone))
		same(t, "--host "+name, listed[name], alone)
	}
	if _, found := inv.Host("demo-worker"); found {
		t.Error("part of a name was found")
	}
}

func TestStyles(t *testing.T) {
	got := parseList(t, sampleInventory(t, inventory.Options{Style: cluster.StyleOpenShiftAnsible}).List())
	nodes := []string{"demo-infra-0", "demo-master-0", "demo-worker-0", "demo-worker-1", "demo-worker-2"}
	for group, want := range map[string][]string{"OSEv3": nodes, "nodes": nodes, "etcd": nodes[1:2], "app": nodes[2:], "infra_hosts": nodes[:1],
		"dns": {"no"}, "lb": {}, "glusterfs": {}, "masters.demo.localdomain": nodes[1:2]} {
		same(t, group, want, got.groups[group])
	}
	for key, want := range map[string]any{"private_v4": "127.10.1.3", "openshift_ip": "127.10.2.3", "public_v4": "127.10.9.9", "openshift_public_ip": "127.10.9.9",
		"openshift_public_hostname": "demo-master-0", "docker_storage_mountpoints": volumePath} {
		same(t, key, want, got.vars["demo-master-0"][key])
	}
	got = parseList(t, sampleInventory(t, inventory.Options{Style: cluster.StyleLauncher}).List())
	for key, want := range map[string]any{"ansible_ssh_host": "127.10.9.9", "ansible_host": nil} {
		same(t, key, want, got.vars["demo-master-0"][key])
	}
}

func TestINIRefusesWhatItCannotMark(t *testing.T) {
	if _, err := sampleInventory(t, inventory.Options{}).INI(); err == nil || !strings.Contains(err.Error(), "muster_container_name of demo-worker-1") {
		t.Errorf("got %v", err)
	}
}

func TestRoleFiles(t *testing.T) {
	files := sampleInventory(t, inventory.Options{}).RoleFiles()
	same(t, "files", []string{"Infra_openshift_worker.yml", "Worker_openshift_worker.yml", "big-disk_openshift_worker.yml", "master_openshift_master.yml"}, slices.Sorted(maps.Keys(files)))
	for name, got := range files {
		path := filepath.Join("testdata", name)
		if *update {
			must(t, os.WriteFile(path, got, 0o644))
		}
		want, err := os.ReadFile(path)
		must(t, err)
		same(t, name, string(want), string(got))
	}
}

func TestOrderOfHostsDoesNotMatter(t *testing.T) {
	spec, hosts := sample(t)
	first := Inventory(spec, hosts, inventory.Options{})
	slices.Reverse(hosts)
	if second := Inventory(spec, hosts, inventory.Options{}); !bytes.Equal(first.List(), second.List()) || !bytes.Equal(first.YAML(), second.YAML()) {
		t.Error("the inventories differ")
	}
}

func TestNoHosts(t *testing.T) {
	spec, _ := sample(t)
	got := parseList(t, Inventory(spec, nil, inventory.Options{}).List())
	same(t, "hostvars", map[string]map[string]any{}, got.vars)
	same(t, "new_nodes", []string{}, got.groups["new_nodes"])
}

func BenchmarkList(b *testing.B) {
	for _, count := range []int{500, 5000} {
		spec, few := sample(b)
		hosts := slices.Repeat(few[2:3], count)
		for i := range hosts {
			hosts[i].Name = fmt.Sprint("demo-worker-", i)
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				Inventory(spec, hosts, inventory.Options{}).List()
			}
		})
	}
}
