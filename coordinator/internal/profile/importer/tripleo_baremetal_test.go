package importer_test

import (
	"fmt"
	"testing"
)

const bareMetal = `- name: Controller
  count: 3
  defaults:
    image: {href: hardened}
    user_name: ops
    networks:
      - {network: ctlplane, vif: true}
      - {network: internal_api}
  instances:
    - hostname: First
      networks: [{network: internal_api, fixed_ip: 10.11.0.21}]
    - hostname: overcloud-controller-0
      name: rack1-u4
      networks: [{network: internal_api, fixed_ip: 10.11.0.20}]
    - {hostname: gone, provisioned: false}
    - name: rack1-u9
      networks: [{network: internal_api, fixed_ip: 10.11.0.23}]
- name: Compute
  count: 2
- name: Edge
  hostname_format: edge%index%
  defaults:
    networks: [{network: storage, subnet: storage_leaf1}]
    network_config: {template: bonds.j2}
`

func TestBareMetalFile(t *testing.T) {
	list := files("nodes", bareMetal, "networks", routedNetworks)
	got := run(t, tripleO, list)
	spec := got.spec(onCtlplane...)
	is(t, "overcloud-controller-0 10.11.0.20, first 10.11.0.21, rack1-u9 10.11.0.23, "+
		"overcloud-novacompute-0, overcloud-novacompute-1, edge0", nodes(spec))
	controller, compute, edge := spec.Roles[0], spec.Roles[1], spec.Roles[2]
	is(t, "[2] hardened ops [ctlplane internal_api]", controller.SkipIndexes, controller.Image, controller.SSHUser, controller.Networks)
	is(t, "[ctlplane internal_api storage] [ctlplane storage_leaf1]", compute.Networks, edge.Networks)
	got.notes("nodes:13: [0].instances[1].name: not carried over", "network_config: not carried over: write the role's networkConfig")
	checkSavedCopies(t, tripleO, list)
}

func TestInstancesKeepTheirNames(t *testing.T) {
	for file, want := range map[string]string{
		"- {name: A, count: 2, instances: [{hostname: overcloud-a-2}]}":                     "overcloud-a-0, overcloud-a-2",
		"- {name: A, count: 1, instances: [{hostname: overcloud-a-7}]}":                     "overcloud-a-7",
		"- {name: A, count: 2, instances: [{hostname: overcloud-a-0, provisioned: false}]}": "overcloud-a-1, overcloud-a-2",
		"- {name: A, instances: [{nics: [{network: ctlplane, fixed_ip: 10.1.0.9}]}]}":       "overcloud-a-0 10.1.0.9",
	} {
		is(t, want, nodes(run(t, tripleO, files("nodes", file)).spec(onCtlplane...)))
	}
}

func TestBareMetalMistakes(t *testing.T) {
	for file, want := range map[string]string{
		"- {name: A, count: }":                                             "count: it has no value",
		"- {name: A B, count: 1}":                                          "cannot name an Ansible group",
		"- {name: A, instances: [{hostname: a}, {hostname: b}]}":           "role A has 2 instances and a count of 1; raise the count",
		"- {name: A, count: 2, instances: [{hostname: a}, {hostname: a}]}": `would both be named "a"`,
		"- {name: A, count: 2, instances: [{networks: [{network: tenant, subnet: a}]}, " +
			"{networks: [{network: tenant, subnet: b}]}]}": "make a role for each subnet",
	} {
		_, err := tripleO(files("nodes", file))
		contains(t, fmt.Sprint(err), "nodes:1: ", want)
	}
}

func TestWhatABareMetalFileCannotGive(t *testing.T) {
	got := run(t, tripleO, files("vips", "- {network: ctlplane, ip_address: 10.1.0.5}", "nodes", `- name: A
  defaults: {image: {href: "file:///images/a.raw"}}
  instances: [{hostname: a, managed: false}]
`))
	is(t, "[coordinator.address networks[0].cidr roles[0].image]", got.placeholders())
	got.notes("vips:1: not carried over: the file lists virtual IPs", "upload the image", "managed: warning: these servers exist already")
}
