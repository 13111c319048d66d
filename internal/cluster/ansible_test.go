package cluster_test

import (
	"testing"

	"github.com/muster/muster/internal/cluster"
)

// twoRoles has a role of masters on line 6, another role on line 7, and further keys from line 8.
func twoRoles(second, rest string) string {
	return `apiVersion: muster/v1
name: demo
provider: {process: {}}
networks: [{name: ctl, cidr: 127.9.0.0/24}]
roles:
- {name: head-nodes, kind: master, count: 1}
- {count: 1, ` + second + "}\n" + rest
}

func TestInventoryMistakes(t *testing.T) {
	role := func(keys string) string { return twoRoles(keys, "") }
	key := func(line string) string { return twoRoles("name: b", line) }
	runMistakes(t, []mistakeCase{
		{"release", key("inventory: {openshiftRelease: 3.10}"), `f:8: inventory.openshiftRelease: there are no variables for "3.10"; use "3.11"`},
		{"misspelt unset", key("inventory: {unset: [containerised]}"), `f:8: inventory.unset[0]: muster sets no variable "containerised"; did you`},
		{"foreign unset", role("name: b, inventory: {unset: [my_zone]}"), "f:7: roles[1].inventory.unset[0]: muster sets no variable"},
		{"another role's group", role("name: b, inventory: {groups: [head_nodes]}"), `f:7: roles[1].inventory.groups[0]: "head_nodes" is the group of role head-nodes`},
		{"with a hyphen", role("name: b, inventory: {groups: [head-nodes]}"), "is the group of role head-nodes"},
		{"a role's group for all", key("inventory: {groups: [b]}"), "f:8: inventory.groups[0]: "},
		{"service for new hosts", role("name: b, services: [new_nodes]"), "f:7: roles[1].services[0]: a service is also an Ansible group"},
		{"service for a kind", role("name: b, services: [masters]"), "the group masters is one that muster fills"},
		{"service for a role", role("name: b, services: [head_nodes]"), "the group head_nodes is that of role head-nodes"},
		{"etcd's name", role("name: Etcd, hostType: etcd"), `f:7: roles[1].name: "demo-etcd-0.localdomain" would name both the node demo-etcd-0 and a master's`},
		{"etcd's later name", role("name: b, hostnameFormat: 'etcd-%index%.demo'"), "f:7: roles[1].hostnameFormat: "},
		{"the API's name", key("hostnameMap: {demo-b-0: demo-api}"), "would name both the node demo-api and the API"},
		{"an adopted name", role("name: b, adopted: [demo-etcd-7]"), "f:7: roles[1].adopted[0]: "},
		{"a name on a network", key("hostnameMap: {demo-b-0: demo-head-nodes-0.ctl}"), "and another node"},
	})
}

func TestGroupsAndNamesThatClashWithNothing(t *testing.T) {
	for _, file := range []string{
		twoRoles("name: b, services: [b, etcd, haproxy], inventory: {groups: [b, glusterfs], unset: [ctl_ip, haproxy_ip]}", ""),
		twoRoles("name: Etcd, hostType: etcd, hostnameFormat: 'etcd-%index%'", ""),
		edited(twoRoles("name: Etcd", ""), "kind: master, ", ""),
	} {
		if _, err := cluster.Parse("f", []byte(file)); err != nil {
			t.Errorf("%v in\n%s", err, file)
		}
	}
}
