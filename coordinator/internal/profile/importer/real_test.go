//go:build real

package importer_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/coordinator/internal/profile/openshift"
	"github.com/muster/muster/internal/cluster"
)

// listing is what ansible-inventory makes of an inventory. It connects to no host.
type listing struct {
	Meta struct {
		Hostvars map[string]map[string]any
	} `json:"_meta"`
	groups map[string]struct{ Hosts, Children []string }
}

func listInventory(t *testing.T, path string) (l listing) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "ansible-inventory", "-i", path, "--list")
	command.Env = append(os.Environ(), "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1", "ANSIBLE_HOME="+t.TempDir(), "LC_ALL=C.UTF-8")
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	for _, into := range []any{&l, &l.groups} {
		if err := json.Unmarshal(output, into); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

// members returns a group's hosts and those of its children, without the domain.
func (l listing) members(group, domain string) (hosts []string) {
	for _, host := range l.groups[group].Hosts {
		hosts = append(hosts, strings.TrimSuffix(host, "."+domain))
	}
	for _, child := range l.groups[group].Children {
		hosts = append(hosts, l.members(child, domain)...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// checkAgainstAnsible demands that muster's inventory, once all servers have joined, has the groups and values of the original.
func checkAgainstAnsible(t *testing.T, original string, spec *cluster.Spec) {
	t.Helper()
	var hosts []openshift.Host
	address := spec.Primary().CIDR.Addr()
	for _, node := range spec.AllNodes() {
		address = address.Next()
		addresses := map[string]netip.Addr{spec.Primary().Name: address}
		hosts = append(hosts, openshift.Host{Host: inventory.Host{Name: node.Name, Role: node.Role, Addresses: addresses}})
	}
	path := filepath.Join(t.TempDir(), "muster.yml")
	if err := os.WriteFile(path, openshift.Inventory(spec, hosts, inventory.Options{}).YAML(), 0o600); err != nil {
		t.Fatal(err)
	}
	want, got := listInventory(t, original), listInventory(t, path)
	for group := range want.groups {
		if group == "ungrouped" {
			continue // Each host is in its role's group.
		}
		if diff := cmp.Diff(want.members(group, spec.Domain), got.members(group, spec.Domain)); diff != "" {
			t.Errorf("group %s:\n%s", group, diff)
		}
	}
	for host, wanted := range want.Meta.Hostvars {
		given := got.Meta.Hostvars[strings.TrimSuffix(host, "."+spec.Domain)]
		maps.DeleteFunc(given, func(name string, _ any) bool { _, had := wanted[name]; return !had })
		if diff := cmp.Diff(wanted, given); diff != "" {
			t.Errorf("host %s:\n%s", host, diff)
		}
	}
}

// awkward has the values and names that readers of INI disagree on, and etcd on one master and one server of its own.
const awkward = `lone
[masters]
m[1:2]
[etcd]
m1
e1:2200
[nodes]
m[1:2] openshift_public_hostname=api
r[1:2]n[a:b] a="1" b="'1'" c=x#y
w1 d='[ "/dev/vdb" ]' e="x\.y" f=x\ y g=False h=false i= j=a=b k="{{ l }}"
[nodes:vars]
openshift_public_hostname=apps
glusterfs_devices=['/dev/vdc']
l = 5 # five
m = text # kept
n=1,2
o={'a': true}
p=u'a' 'b\d\x41'
q=0x10
r=-1.5
s=None
t=10.0.0.0/24
u="
v=0644
[glusterfs]
w1
[ungrouped:vars]
w=1
`

func TestRealAnsibleReadsTheSame(t *testing.T) {
	for name, tree := range map[string][]string{
		"INI":        {"inv/hosts", iniInventory},
		"YAML":       {"inv/hosts", yamlInventory},
		"awkward":    {"inv/hosts", awkward},
		"precedence": layered,
	} {
		t.Run(name, func(t *testing.T) {
			checkAgainstAnsible(t, "inv/hosts", importTree(t, []string{"inv/hosts"}, tree...).spec(inARange...))
		})
	}
}
