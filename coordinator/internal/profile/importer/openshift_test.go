package importer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/profile/openshift/ansible"
)

const allVars = `site: lab
openshift_openstack_clusterid: "{{ site }}"
openshift_openstack_public_dns_domain: example.test
openshift_openstack_external_network_name: "ext-{{ site }}"
openshift_openstack_dns_nameservers: ["{{ resolver | default('192.0.2.53') }}"]
openshift_openstack_default_image_name: centos
openshift_openstack_infra_image_name: other
openshift_openstack_default_flavor: small
openshift_openstack_master_flavor: "{{ openshift_openstack_default_flavor }}.big"
openshift_openstack_num_masters: 3
openshift_openstack_num_nodes: "{{ openshift_openstack_num_masters | int }}"
openshift_openstack_num_etcd: 1
openshift_openstack_num_cns: 1
openshift_openstack_nodes_to_remove: [1]
openshift_openstack_node_volume_size: 40
openshift_openstack_compute_floating_ip: false
openshift_openstack_master_server_group_policies: [anti-affinity]
openshift_openstack_cluster_node_labels: {app: {region: "{{ site }}"}}
openshift_openstack_ssh_ingress_cidr: 192.0.2.0/24
openshift_openstack_use_lbaas_load_balancer: true
openshift_openstack_flat_secgrp: true
openshift_use_kuryr: true
openshift_kuryr_precreate_subports: 4
plugin: cni
`

const osev3Vars = `openshift_master_api_port: 443
plugin: sdn
subdomain: "apps.{{ openshift_openstack_public_dns_domain | lower }}"
raw: !unsafe "{{ not evaluated }}"
`

var ansibleFiles = files("all.yml", allVars, "OSEv3.yml", osev3Vars)

func TestOpenShiftAnsible(t *testing.T) {
	got := run(t, ansible.Import, ansibleFiles)
	is(t, "[coordinator.address]", got.placeholders())
	spec := got.spec()
	cloud, master, infra, app := spec.Provider.OpenStack, spec.Roles[0], spec.Roles[1], spec.Roles[2]
	is(t, "master-0, master-1, master-2, infra-node-0, app-node-0, app-node-2, app-node-3, cns-0, etcd-0", nodes(spec))
	is(t, "lab.example.test 443 openshift-ansible", spec.Domain, spec.APIPort, spec.Inventory.Style)
	is(t, "nodes 192.168.99.0/24 {192.168.99.3 192.168.99.254} [192.0.2.53]", networks(spec), spec.Networks[0].Pool, spec.Networks[0].Nameservers)
	is(t, "ext-lab 4 [192.0.2.0/24] true", cloud.ExternalNetwork, cloud.Kuryr.Subports, cloud.Ingress.SSH, cloud.LoadBalancer != nil)
	is(t, "small.big centos 15 anti-affinity openshift openshift", master.Flavor.Name, master.Image, master.Volume.Size, master.ServerGroup.Policy, master.SSHUser, master.KeyName)
	is(t, "other infra_hosts glusterfs etcd 2", infra.Image, infra.TypeGroup(), spec.Roles[3].TypeGroup(), spec.Roles[4].TypeGroup(), spec.Roles[4].Volume.Size)
	is(t, "small 40 false map[region:lab]", app.Flavor.Name, app.Volume.Size, *app.FloatingIP, app.NodeLabels)
	metadata := spec.ServerMetadata(spec.Nodes()[0])
	is(t, "lab.example.test masters.lab.example.test", metadata["clusterid"], metadata["group"])
	is(t, `map[openshift_kuryr_precreate_subports:4 openshift_openstack_flat_secgrp:true openshift_openstack_public_dns_domain:"example.test" openshift_use_kuryr:true plugin:"cni" site:"lab"]`,
		spec.Inventory.GroupVars["all"])
	is(t, `map[openshift_master_api_port:443 plugin:"sdn" raw:{"__ansible_unsafe":"{{ not evaluated }}"} subdomain:"apps.{{ openshift_openstack_public_dns_domain | lower }}"]`,
		spec.Inventory.GroupVars["OSEv3"])
	got.notes("all.yml:7: openshift_openstack_infra_image_name: warning", "all.yml:21: openshift_openstack_flat_secgrp: not carried over")
	is(t, "2", len(got.Notes))
}

func TestWhatOnlyAnsibleCanTell(t *testing.T) {
	got := run(t, ansible.Import, files("all", `openshift_openstack_num_nodes: "{{ lookup('env', 'N') }}"
openshift_openstack_default_flavor: "{{ a }}"
a: "{{ a }}{{ a }}"
openshift_openstack_public_dns_domain: "{% if a %}x{% endif %}"
openshift_openstack_provider_network_name: datacentre
openshift_openstack_default_image_name: centos
openshift_use_flannel: "{{ undefined }}"
openshift_release: 3.10
`))
	is(t, "[domain coordinator.address provider.openstack.flannel networks[0].cidr roles[0].flavor roles[1].flavor roles[2].count roles[2].flavor]", got.placeholders())
	got.notes("all:1: openshift_openstack_num_nodes: warning: only Ansible can work this out", "all:8: openshift_release: warning: 3.10 could be a number or text")
	contains(t, string(got.File), `openshift_release: "3.10"`, "existing: datacentre", "lookup('env', 'N')")

	is(t, "[coordinator.address networks roles]", run(t, ansible.Import, ansibleFiles[1:]).placeholders())
}

func TestNodeGroupsOfTheOpenStackRole(t *testing.T) {
	spec := run(t, ansible.Import, files("all", `openshift_openstack_master_group_name: node-config-all-in-one
openshift_openstack_infra_group_name: node-config-infra-crio
openshift_openstack_compute_group_name: "node-config-{{ pool }}"
openshift_openstack_num_cns: 1
pool: gpu
`)).spec()
	master, infra, app, cns := spec.Roles[0], spec.Roles[1], spec.Roles[2], spec.Roles[3]
	is(t, "node-config-all-in-one node-config-infra-crio node-config-gpu node-config-compute",
		master.NodeGroup, infra.NodeGroup, app.NodeGroup, cns.NodeGroup)
	is(t, "infra_hosts [80/tcp 443/tcp 1936/tcp]", infra.TypeGroup(), infra.Ports)
	is(t, `map[pool:"gpu"]`, spec.Inventory.GroupVars["all"])
}

func TestAnExistingSubnetIsNotMadeAgain(t *testing.T) {
	got := run(t, ansible.Import, files("all", "openshift_openstack_node_subnet_name: shared"))
	network := got.spec("cidr: CHANGE-ME", "cidr: 10.1.0.0/24").Networks[0]
	is(t, "shared false", network.Subnet, network.Create)
}

func TestTheReleaseComesFromTheFiles(t *testing.T) {
	for variables, want := range map[string]string{
		"openshift_release: '3.9'": "3.9", "openshift_release: v3.7": "3.9", "openshift_release: 1.5": "3.9",
		"openshift_release: 3.10": "3.11", "openshift_image_tag: v3.11.0": "3.11", "openshift_pkg_version: -3.9.41": "3.9",
		"openshift_image_tag: latest": "", "debug_level: 2": "",
	} {
		got := run(t, ansible.Import, files("all", "openshift_openstack_num_nodes: 1", "OSEv3", variables))
		is(t, want, got.spec().Inventory.OpenShiftRelease)
		got = run(t, tripleO, files("env", "parameter_defaults: {OpenShiftGlobalVariables: {"+variables+"}}"))
		is(t, want, got.spec("cidr: CHANGE-ME", "cidr: 10.1.0.0/24").Inventory.OpenShiftRelease)
	}
}

func TestLoadBalancerServer(t *testing.T) {
	for variables, want := range map[string]bool{
		"num_masters: 3": true, "num_masters: 1": false, "use_vm_load_balancer: yes": true,
		"num_masters: 3\nopenshift_openstack_use_vm_load_balancer: 'False'": false,
	} {
		spec := run(t, ansible.Import, files("all", "openshift_openstack_"+variables)).spec()
		if got := strings.HasSuffix(nodes(spec), "lb-0"); got != want {
			t.Errorf("%s gives %s", variables, nodes(spec))
		}
	}
}

func TestGroupsComeFromPaths(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{
		"inv/group_vars/all/1.yml", "inv/group_vars/all/more/2.yaml", "inv/group_vars/OSEv3", "inv/group_vars/my-all.json", "inv/group_vars/.hidden",
		"inv/group_vars/all.yml~", "inv/group_vars/README.md", "inv/host_vars/a.yml", "my-app/prod-OSEv3.YML", "my-app/masters.yml", "vars.yml",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("a: "+filepath.Base(name)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	for path, want := range map[string]string{
		"inv": "[OSEv3 all all my-all] 2", "inv/group_vars/": "[OSEv3 all all my-all] 1", "inv/group_vars/all": "[all all] 0", "inv/group_vars/all/1.yml": "[all] 0",
		"my-app": "[masters OSEv3] 0", "vars.yml": "[] 0",
	} {
		list, notes, err := ansible.ReadFiles([]string{path})
		if err != nil {
			t.Fatal(err)
		}
		var groups []string
		for _, f := range list {
			groups = append(groups, f.Group)
		}
		is(t, want, groups, len(notes))
	}
	list, _, _ := ansible.ReadFiles([]string{"inv/group_vars/all", "vars.yml"})
	got := run(t, ansible.Import, list)
	contains(t, string(got.File), "all:\n      a: vars.yml")
	got.notes("1.yml:1: a: not carried over: inv/group_vars/all/more/2.yaml:1 overrides it", "vars.yml:1: warning: the file's name is no group's")
}
