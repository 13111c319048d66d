package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/coordinator/internal/profile/openshift/ansible"
	"github.com/muster/muster/internal/cluster"
)

const iniInventory = `; A cluster in two racks
[OSEv3:children]
masters
nodes
etcd
lb
nfs  # the registry's

[OSEv3:vars]
openshift_release = "3.11"
openshift_master_api_port=443
debug_level=2
containerized=True
use_firewalld=true
origins=[{'name': u'a\.b', 'ports': (80, 443), 'extra': None}]

[masters]
m[0:2].example.test

[etcd:children]
masters

[lb]
front.example.test:2222

[nfs]
store.example.test

[nodes:children]
rack_a

[nodes:vars]
openshift_node_group_name=node-config-compute
zone=none

[nodes]
m[0:2].example.test openshift_node_group_name=node-config-master
i[a:b].example.test openshift_node_group_name="node-config-infra" labels="{'tier': 'front end'}"

[rack_a]
n[08:12:2].example.test

[rack_a:vars]
zone=a
`

const yamlInventory = `OSEv3:
  vars:
    openshift_release: "3.11"
    openshift_master_api_port: 443
    debug_level: 2
    containerized: true
    use_firewalld: "true"
    origins: [{name: 'a\.b', ports: [80, 443], extra: null}]
  children:
    etcd:
      children:
        masters:
          hosts:
            m[0:2].example.test:
    lb:
      hosts: front.example.test:2222
    nfs:
      hosts:
        store.example.test:
    nodes:
      vars: {openshift_node_group_name: node-config-compute, zone: none}
      hosts:
        m[0:2].example.test: {openshift_node_group_name: node-config-master}
        i[a:b].example.test: {openshift_node_group_name: node-config-infra, labels: {tier: front end}}
      children:
        rack_a:
          vars: {zone: a}
          hosts:
            n[08:12:2].example.test:
`

func inventoryFile(file string) []importer.File {
	return []importer.File{{Name: "hosts", Data: []byte(file), Inventory: true}}
}

var inARange = []string{"cidr: CHANGE-ME", "cidr: 10.1.0.0/24"}

func adoptedRoles(spec *cluster.Spec) string {
	var lines []string
	for _, r := range spec.Roles {
		line := fmt.Sprintln(r.Name, r.Kind, r.HostType, r.NodeGroup, r.Adopted, r.Inventory.Groups, r.Inventory.Vars)
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n")
}

// importTree writes files, given as names and contents in turn, and imports the paths.
func importTree(t *testing.T, paths []string, namesAndContents ...string) imported {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, f := range files(namesAndContents...) {
		if err := os.MkdirAll(filepath.Dir(f.Name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(f.Name, f.Data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	list, notes, err := ansible.ReadFiles(paths)
	if err != nil {
		t.Fatal(err)
	}
	got := run(t, ansible.Import, list)
	got.Notes = append(got.Notes, notes...)
	return got
}

func TestAnInventoryGivesServersToAdopt(t *testing.T) {
	for _, file := range []string{iniInventory, yamlInventory} {
		got := importTree(t, []string{"hosts"}, "hosts", file)
		is(t, "[coordinator.address networks[0].cidr] []", got.placeholders(), got.Notes)
		spec := got.spec(inARange...)
		is(t, `master master node-config-master [m0 m1 m2] [] map[zone:"none"]
lb_server lb [front] [] map[ansible_port:2222]
nfs_server [store] [OSEv3 nfs] map[]
infra worker node-config-infra [ia ib] [] map[labels:{"tier":"front end"} zone:"none"]
worker worker node-config-compute [n08 n10 n12] [rack_a] map[zone:"a"]`, adoptedRoles(spec))
		is(t, "[openshift_hostname openshift_public_hostname openshift_node_labels]", spec.Inventory.Unset)
		is(t, "none example.test 443 3.11 0", spec.Provider.Name(), spec.Domain, spec.APIPort, spec.Inventory.OpenShiftRelease, len(spec.Nodes()))
		is(t, `map[containerized:true debug_level:2 openshift_master_api_port:443 openshift_release:"3.11" `+
			`origins:[{"name":"a\\.b","ports":[80,443],"extra":null}] use_firewalld:"true"]`, spec.Inventory.GroupVars["OSEv3"])
	}
}

func TestAnINIInventoryAsPeopleSaveIt(t *testing.T) {
	want := run(t, ansible.Import, inventoryFile(iniInventory))
	for _, name := range []string{"BOM", "CRLF", "CR", "UTF-16LE", "UTF-16BE", "trailing spaces"} {
		is(t, string(want.File), string(importTree(t, []string{"hosts"}, "hosts", harmless[name](iniInventory)).File))
	}
}

// layered has a variable at each level of Ansible's precedence, named for the level that wins.
var layered = []string{
	"inv/hosts", `[all:vars]
child=0
all_file=0
[nodes]
a host_line=1 host_file=0
[zone]
a
[nodes:children]
inner
[inner]
a
[early]
a
[early:vars]
ansible_group_priority=5
priority=1
[zone:vars]
priority=0
name_order=1
child=0
[nodes:vars]
name_order=0
[inner:vars]
child=1
all_file=0
group_file=0
host_line=0
`,
	"inv/group_vars/all.yml", "all_file: 1",
	"inv/group_vars/nodes.yml", "group_file: 1",
	"inv/host_vars/a.yml", "host_file: 1",
	"inv/site.yml", "- hosts: all",
	"inv/dynamic.py", "#!/bin/false\n[x]\ny",
}

func TestVariablesKeepAnsiblesPrecedence(t *testing.T) {
	for _, paths := range [][]string{{"inv"}, {"inv/hosts"}, {"inv/group_vars", "inv/hosts"}} {
		spec := importTree(t, paths, layered...).spec(inARange...)
		is(t, "worker worker node-config-compute [a] [zone early inner] "+
			"map[child:1 group_file:1 host_file:1 host_line:1 name_order:1 priority:1]", adoptedRoles(spec))
		is(t, "1 true", spec.Inventory.GroupVars["all"]["all_file"], spec.Inventory.GroupVars["inner"]["all_file"] == "")
	}
	importTree(t, []string{"inv"}, layered...).notes("site.yml: not carried over: it is no inventory",
		"dynamic.py: not carried over: muster runs no inventory script", "inv/hosts:25: all_file: not carried over: inv/group_vars/all.yml:1")
}

func TestHostsThatMusterNamesOrGroupsOtherwise(t *testing.T) {
	got := run(t, ansible.Import, inventoryFile(`localhost ansible_connection=local
[masters]
M0.dc1.example.test ansible_host=10.1.0.5
[etcd]
e0.dc2.example.test
[nodes]
10.1.0.7
[new_nodes]
n1.dc1.example.test public="{{ inventory_hostname }}"
[app]
n1.dc1.example.test
[app:vars]
only_n1=1
`))
	spec := got.spec("- CHANGE-ME", "- n0", "cidr: CHANGE-ME", "cidr: 10.1.0.0/24")
	is(t, `master master node-config-master [m0.dc1] [] map[]
etcd_server etcd [e0.dc2] [] map[]
worker worker node-config-compute [n0] [] map[]
worker_2 worker node-config-compute [n1.dc1] [] map[only_n1:1 public:"{{ inventory_hostname }}"]`, adoptedRoles(spec))
	is(t, "example.test map[]", spec.Domain, spec.Inventory.GroupVars)
	got.notes("hosts:1: not carried over: localhost is", "hosts:3: ansible_host: not carried over",
		"hosts:3: warning: this master is not among", "hosts:7: warning: muster adopts a server by its host name",
		"hosts:9: public: warning: this reads hosts' names")

	run(t, ansible.Import, inventoryFile("[masters]\nb\na\n[nodes:children]\nmasters")).
		notes("hosts:2: warning: this host is the first of masters")

	namesakes := run(t, ansible.Import, inventoryFile("[nodes]\na\na.local")).spec(inARange...)
	is(t, "localdomain [a a.local]", namesakes.Domain, namesakes.Roles[0].Adopted)
}

func TestALoneNameUnderChildrenIsAGroup(t *testing.T) {
	got := run(t, ansible.Import, inventoryFile("nodes: {children: masters, vars: unused}\nmasters: {hosts: a}"))
	roles := got.spec(inARange...).Roles
	is(t, "1 master [a]", len(roles), roles[0].Kind, roles[0].Adopted)
}

func TestInventoryMistakes(t *testing.T) {
	for file, want := range map[string]string{
		"[nodes]\na b":                        "hosts:2: expected name=value after the host",
		"[nodes]\na b='c":                     "hosts:2: a quote is not closed",
		"[nodes]\nn[1-3]":                     "hosts:2: cannot read the range",
		"[nodes]\nn[0:9999]\nm":               "hosts:3: this takes the cluster past 10000 nodes",
		"[nodes]\ndebug_level=2":              "hosts:2: this is a variable among hosts",
		"[nodes]\na b=“c”":                    "hosts:2: b: there are curly quotes",
		"[all:vars]\nb=[{’c’: 1}]":            "hosts:2: b: there are curly quotes",
		"[my nodes]\na":                       "hosts:1: cannot read the section",
		"[nodes:var]\na":                      "hosts:1: Ansible has no such kind of section",
		"[nodes]\na\n[node:vars]\nb=1":        "hosts:3: this group has no section of hosts or children",
		"[a:children]\nb":                     "hosts:2: this group has no section of hosts or children",
		"[a:children]\nb\n[b:children]\na":    "hosts:1: this group is among its own children",
		"[all:vars]\na=[1,\n 2]":              "hosts:3: expected name=value; Ansible joins no lines",
		"```ini\n[nodes]\na\n```":             "hosts:1: this is a Markdown code fence",
		"nodes:\n  hosts: [a, b]":             "hosts:2: nodes.hosts: expected a set of keys",
		"nodes: {children: {nodes: {}}}":      "hosts:1: nodes: this group is among its own children",
		"[nodes]\n[masters]\n[masters:vars]#": "the files hold no settings",
	} {
		_, err := ansible.Import(inventoryFile(file))
		contains(t, fmt.Sprint(err), want)
	}
}

func TestNoSecretOfAnInventoryIsCopiedOrShown(t *testing.T) {
	for _, lines := range []string{
		"a ansible_ssh_pass=hunter2", "a ansible_become_password='hunter2' motd=hunter2", "a password=x hunter2", "a password='hunter2",
		"ops:hunter2@a.example.test", "password=hunter2", "a password='{{ b }}'\n[all:vars]\nb=hunter2", "a password=hunter2\na password=other",
		"a b=hunter2\n[all:vars]\npassword={{ b }}",
		"a\n[all:vars]\noreg_auth_password=hunter2", "a\n[all:vars]\nopenshift_master_htpasswd_users={'ops': 'hunter2'}",
		"a\n[all:vars]\nproviders=[{'name': 'ldap', 'bindPassword': 'hunter2'}]",
		"a\n[all:vars]\nproviders=[{'login': true, 'clientSecret': 'hunter2'}]",
		"a\n[all:vars]\nproviders=[{'name': 'ldap',\n'bindPassword':\n'hunter2='}]", "a\n[all:vars]\npassword: hunter2",
		"a\n[all:vars]\npassword=hunter2\npassword=other\nmotd=hunter2", "a\n[all:vars]\nproxy=http://ops:hunter2@proxy.example.test",
		"a\n[all:vars]\nb=1 # the password is hunter2", "a\n[all:vars]\nb=c password=hunter2",
		"a\n[app]\na\n[app:vars]\npassword=hunter2",
	} {
		result, err := ansible.Import(inventoryFile("[nodes]\n" + lines))
		if out := fmt.Sprint(string(result.File), result.Notes, err); strings.Contains(out, "hunter2") {
			t.Errorf("%q shows the secret in:\n%s", lines, out)
		}
	}
}
