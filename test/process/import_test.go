package process

import (
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
	"github.com/muster/muster/test/harness"
)

func TestImportNeedsNoDaemon(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	c.Write("env.yaml", "parameter_defaults:\n  ComputeCount: 2\n  AdminPassword: hunter2\n")
	c.Write("all.yml", "openshift_openstack_num_nodes: 4\nrhsub_pass: hunter2\n")
	c.Write("hosts", "[masters]\nm0\n[nodes]\nm0\nn[1:3] ansible_ssh_pass=hunter2\n")
	c.Write("nodes.yaml", "- {name: Compute, count: 4, defaults: {config_drive: {cloud_config: {password: hunter2}}}}\n")
	for _, tc := range []struct{ args, lists, valid string }{
		{"import tripleo --stack lab env.yaml", "env.yaml:3: parameter_defaults.AdminPassword: not carried over", "is valid: 3 nodes in 2 roles"},
		{"import openshift-ansible all.yml", "all.yml:2: rhsub_pass: not carried over", "is valid: 6 nodes in 3 roles"},
		{"import openshift-ansible hosts", "hosts:5: ansible_ssh_pass: not carried over", "in 2 roles"},
		{"import tripleo nodes.yaml", "nodes.yaml:1: [0].defaults.config_drive: not carried over", "is valid: 4 nodes in 1 role"},
	} {
		imported := c.Try(strings.Fields(tc.args)...)
		must(t, imported.Err())
		harness.Contains(t, imported.Stderr, tc.lists)
		if strings.Contains(imported.Stdout+imported.Stderr, "hunter2") {
			t.Errorf("%s shows the password", tc.args)
		}
		c.Write("cluster.yaml", imported.Stdout)
		checked := c.Try("validate", "-f", "cluster.yaml")
		must(t, checked.Err())
		harness.Contains(t, checked.Stderr, "warning: cluster.yaml:", "coordinator.address: CHANGE-ME is a placeholder")

		c.Write("cluster.yaml", strings.NewReplacer("cidr: CHANGE-ME", "cidr: 192.0.2.0/24", "CHANGE-ME", "filled").Replace(imported.Stdout))
		harness.Contains(t, c.Run("validate", "-f", "cluster.yaml"), tc.valid)
	}
	if refused := c.Refuses([]string{"import", "tripleo", "env.yaml", "all.yml"}, "all.yml:1: cannot tell what this file is"); refused.Stdout != "" {
		t.Errorf("a failed import printed %s", refused.Stdout)
	}
	c.Refuses([]string{"import", "tripleo", "missing.yaml"}, "missing.yaml", "no such file")
}

func TestPlaceholdersAreRefused(t *testing.T) {
	f := start(t)
	f.Write("cluster.yaml", f.file("roles: [{name: a, count: 1, image: CHANGE-ME}]"))
	const says = "roles[0].image: CHANGE-ME is a placeholder"
	harness.Contains(t, f.Try("validate", "-f", "cluster.yaml").Stderr, "warning: cluster.yaml:9: "+says)
	f.Refuses([]string{"plan", "-f", "cluster.yaml"}, "cluster.yaml:9: "+says)
	f.Refuses(applyYes, "cluster.yaml:9: "+says)

	// Another program need not use muster's reader.
	spec, err := cluster.Parse("", []byte(f.file("roles: [{name: a, count: 1}]")))
	must(t, err)
	spec.Roles[0].Image = cluster.Placeholder
	_, err = client.New(f.StateDir).Call(t.Context(), http.MethodPost, "/v1/plans", map[string]cluster.Bundle{"bundle": {Spec: *spec}})
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("the daemon answered %v", err)
	}
	must(t, equal(len(f.Nodes()), 0))
}
