package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cluster"
)

func parseRoles(t *testing.T, rest string) *cluster.Spec {
	t.Helper()
	const head = "apiVersion: muster/v1\nname: demo\nprovider: {process: {}}\nnetworks: [{name: ctl, cidr: 127.9.0.0/24}]\n"
	spec, err := cluster.Parse("f", []byte(head+rest))
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestInAGeneralClusterANameIsOnlyAName(t *testing.T) {
	describe := func(keys string) string {
		spec := parseRoles(t, "inventory: {style: plain}\nroles: [{name: app, count: 0}, {count: 1, "+keys+"}]")
		node := spec.Nodes()[0]
		all := fmt.Sprint(node.Role.Containers, spec.ServicePorts(node.Role), spec.ServerMetadata(node))
		return strings.NewReplacer("node_labels", "", strings.ToLower(node.Role.Name), "NAME").Replace(all)
	}
	want := describe("name: kv")
	for _, name := range []string{"etcd", "Etcd", "nodes", "masters", "workers", "bootstrap", "master", "worker", "node", "infra", "lb"} {
		if got := describe("name: " + name); got != want {
			t.Errorf("a role named %s has\n%s, want\n%s", name, got, want)
		}
	}
}

func TestWhichClustersAreGeneral(t *testing.T) {
	for file, want := range map[string]bool{
		"roles: [{name: etcd, count: 1}, {name: lb, count: 1}]":                 true,
		"roles: [{name: Etcd, count: 1, quorum: true}]":                         true,
		"roles: [{name: Etcd, count: 1}, {name: lb, count: 1}]":                 false,
		"roles: [{name: masters, kind: master, count: 1}]":                      false,
		"roles: [{name: kv, count: 1, quorum: true, hostType: etcd}]":           false,
		"inventory: {style: plain}\nroles: [{name: w, kind: worker, count: 1}]": false,
	} {
		if got := parseRoles(t, file).IsGeneral(); got != want {
			t.Errorf("IsGeneral() = %v for %s", got, file)
		}
	}
}

func TestOpenShiftKeepsTheNamesOfItsGroups(t *testing.T) {
	runMistakes(t, []mistakeCase{
		{"etcd", twoRoles("name: etcd, quorum: true", ""), "f:7: roles[1].name: role head-nodes is OpenShift's, whose playbooks would"},
		{"nodes", twoRoles("name: nodes", ""), "f:7: roles[1].name: role head-nodes is OpenShift's, so the role would merge"},
		{"workers", twoRoles("name: workers", ""), "rename it, or give it kind: worker"},
	})
}
