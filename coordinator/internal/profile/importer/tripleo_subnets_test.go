package importer_test

import ()

import ()

import ()

import "testing"

const routedNetworks = `- name: InternalApi
  name_lower: internal_api
  subnets:
    far: {ip_subnet: 10.12.0.0/24, vlan: 12, gateway_ip: 10.12.0.254}
    internal_api_subnet: {ip_subnet: 10.11.0.0/24, vlan: 11}
- name: Storage
  ip_subnet: 10.21.0.0/24
  vlan: 21
  subnets:
    storage_leaf1: {ip_subnet: 10.22.0.0/24, vlan: 22}
`

const edgeRole = `- name: Edge
  CountDefault: 1
  networks:
    InternalApi: {subnet: far}
    Storage: {subnet: storage_leaf1}
`

const leafRoles = "- {name: Central, CountDefault: 1, networks: [InternalApi, Storage]}\n" + edgeRole

const nodePorts = `parameter_defaults:
  EdgeControlPlaneSubnet: leaf1
  HostnameMap: {overcloud-central-0: hub}
  NodePortMap:
    hub:
      ctlplane: {ip_address: 10.1.0.5, ip_address_uri: 10.1.0.5, ip_subnet: 10.1.0.5/25}
      internal_api: {ip_address: 10.11.0.5, ip_subnet: 10.11.0.5/24}
    overcloud-edge-0:
      ctlplane: {ip_address: 10.2.0.6, ip_subnet: 10.2.0.6/24}
      internal_api: {ip_address: 10.12.0.6, ip_subnet: 10.12.0.6/24}
    stranger:
      ctlplane: {ip_address: 10.1.0.7}
`

var onCtlplane = []string{"cidr: CHANGE-ME # the under", "cidr: 10.1.0.0/24 # the under"}

func TestARoleIsOnItsOwnSubnet(t *testing.T) {
	spec := run(t, tripleO, files("roles", edgeRole, "networks", routedNetworks)).spec(onCtlplane...)
	is(t, "ctlplane 10.1.0.0/24, internal_api 10.12.0.0/24 via 10.12.0.254 vlan 12, storage 10.22.0.0/24 vlan 22", networks(spec))
}

func TestEachSubnetInUseIsANetwork(t *testing.T) {
	got := run(t, tripleO, files("roles", leafRoles, "networks", routedNetworks, "env", `parameter_defaults:
  StorageNetworkVlanID: 31
  StorageSubnetCidr_storage_leaf1: 10.32.0.0/24
  EdgeIPs: {storage: [10.32.0.9]}
`))
	spec := got.spec(onCtlplane...)
	is(t, "ctlplane 10.1.0.0/24, internal_api 10.11.0.0/24 vlan 11, internal_api_far 10.12.0.0/24 via 10.12.0.254 vlan 12, "+
		"storage 10.21.0.0/24 vlan 31, storage_leaf1 10.32.0.0/24 vlan 22", networks(spec))
	central, edge := &spec.Roles[0], &spec.Roles[1]
	is(t, "[ctlplane internal_api storage] internal_api", central.Networks, spec.HostnameNetworkOf(central))
	is(t, "[ctlplane internal_api_far storage_leaf1] internal_api_far", edge.Networks, spec.HostnameNetworkOf(edge))
	is(t, "overcloud-central-0, overcloud-edge-0 10.32.0.9", nodes(spec))
	got.notes("roles:5: [1].networks.InternalApi.subnet: warning: a network has one range in muster, so role Edge is on internal_api_far")
}

func TestASubnetThatTheFilesLackIsNotGuessed(t *testing.T) {
	for _, networks := range []string{"", "- {name: Storage, ip_subnet: 10.21.0.0/24}"} {
		got := run(t, tripleO, files("roles", "- {name: Edge, networks: {Storage: {subnet: leaf9}}}", "networks", networks))
		is(t, "[coordinator.address networks[0].cidr networks[1].cidr defaults.networkConfig.osNetConfig]", got.placeholders())
		got.notes("roles:1: [0].networks.Storage.subnet: warning: the files have no such subnet")
	}
}

func TestAnEnvironmentChoosesTheIPv6Range(t *testing.T) {
	const template = "resource_registry: {OS::TripleO::Network::Storage: ../network/storage_v6.yaml}"
	for _, env := range []string{template, "parameter_defaults: {ControllerIPs: {storage: ['fd00:21::5']}}"} {
		got := run(t, tripleO, files("env", env, "networks", "- {name: Storage, ip_subnet: 10.21.0.0/24, ipv6_subnet: 'fd00:21::/64'}"))
		is(t, "ctlplane 10.1.0.0/24, storage fd00:21::/64", networks(got.spec(onCtlplane...)))
	}
	got := run(t, tripleO, files("env", template, "roles", "- {name: A, networks: [Storage]}"))
	is(t, "[coordinator.address networks[0].cidr networks[1].cidr defaults.networkConfig.osNetConfig]", got.placeholders())
}

func TestNodePortMap(t *testing.T) {
	got := run(t, tripleO, files("roles", leafRoles, "networks", routedNetworks, "env", nodePorts))
	spec := got.spec()
	is(t, "hub 10.1.0.5 10.11.0.5, overcloud-edge-0 10.12.0.6", nodes(spec))
	is(t, "10.1.0.0/25", spec.Primary().CIDR)
	got.notes("NodePortMap: warning: these servers exist already", "NodePortMap.stranger: not carried over: it matches no host",
		"overcloud-edge-0.ctlplane.ip_address: not carried over: it is on another subnet of ctlplane")

	alone := run(t, tripleO, files("env", `parameter_defaults:
  NodePortMap: {overcloud-controller-0: {tenant: {ip_address: 10.7.0.5, ip_subnet: 10.7.0.5/23}}}
`)).spec(onCtlplane...)
	is(t, "overcloud-controller-0 10.7.0.5, overcloud-novacompute-0", nodes(alone))
	contains(t, networks(alone), "tenant 10.7.0.0/23")
}
