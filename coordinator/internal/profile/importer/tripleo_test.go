package importer_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/coordinator/internal/profile/tripleo/heat"
)

const rolesData = `- name: Master
  CountDefault: 1
  tags: [primary, controller]
  networks:
    InternalApi: {subnet: private_subnet}
    External: {subnet: external_subnet}
  ServicesDefault: [OS::TripleO::Services::OpenShift::Master, OS::TripleO::Services::HAproxy, OS::TripleO::Services::Ntp]
- name: Worker
  HostnameFormatDefault: '%stackname%-w%index%'
  FlavorDefault: big
  deprecated_param_ips: OldIPs
  networks: [InternalApi, Tenant]
  RoleParametersDefault: {OpenShiftNodeGroupName: node-config-gpu}
  ServicesDefault: [OS::TripleO::Services::OpenShift::Worker]
`

const networkData = `- name: InternalApi
  name_lower: private
  service_net_map_replace: internal_api
  vlan: 20
  ip_subnet: 10.2.0.0/24
  allocation_pools: [{start: 10.2.0.1, end: 10.2.0.99}, {start: 10.2.0.200, end: 10.2.0.209}]
- name: External
  ipv6: true
  ip_subnet: 10.3.0.0/24
  ipv6_subnet: fd00:3::/64
  gateway_ipv6: fd00:3::fe
  routes_ipv6: [{destination: "fd00:4::/64", nexthop: "fd00:3::fe"}]
- name: Tenant
  enabled: false
`

const environment = `parameter_defaults:
  CloudDomain: Example.Test
  ControlPlaneSubnetCidr: 24
  ControlPlaneDefaultRoute: 10.1.0.254
  WorkerCount: 3
  WorkerRemovalPolicies: [{resource_list: [1]}]
  OldIPs:
    private: [10.2.0.110, DELETED, 10.2.0.112, 10.2.0.113]
  HostnameMap:
    overcloud-w2: Big-One
    overcloud-w9: later
    overcloud-worker-0: never
  ServiceNetMap:
    HaproxyNetwork: external
    GlanceApiNetwork: storage
    WorkerHostnameResolveNetwork: ctlplane
  ExtraConfig:
    nova::debug: true
    nova::workers: 4
  WorkerExtraConfig:
    tuned::profiles: [a, {b: 1.5}]
  OpenShiftGlobalVariables:
    openshift_release: "3.10"
  NtpServer: ntp.example.test
`

var tripleOFiles = files("roles.yaml", rolesData, "networks.yaml", networkData, "env.yaml", environment)

func TestTripleOInAnyOrder(t *testing.T) {
	got := run(t, tripleO, tripleOFiles)
	is(t, "[coordinator.address defaults.networkConfig.osNetConfig]", got.placeholders())
	spec := got.spec()
	master, worker := spec.Roles[0], spec.Roles[1]
	is(t, "overcloud-master-0, overcloud-w0 10.2.0.110, big-one 10.2.0.112, overcloud-w3 10.2.0.113", nodes(spec))
	is(t, "ctlplane 10.1.0.0/24 via 10.1.0.254, private 10.2.0.0/24 vlan 20, external fd00:3::/64 via fd00:3::fe", networks(spec))
	is(t, "internalapi {10.2.0.2 10.2.0.99} true [{fd00:4::/64 fd00:3::fe}]", spec.Networks[1].DNSLabel(), spec.Networks[1].Pool, spec.Networks[1].Unattached, spec.Networks[2].Routes)
	is(t, "example.test private map[glance_api:ctlplane haproxy:external]", spec.Domain, spec.ServiceNetwork, spec.ServiceNetMap)
	is(t, "master node-config-master-infra [openshift_master haproxy] [ctlplane private external] baremetal overcloud-full heat-admin",
		master.Kind, master.NodeGroup, master.Services, master.Networks, master.Flavor.Name, master.Image, master.SSHUser)
	is(t, "worker node-config-gpu [ctlplane private] big ctlplane", worker.Kind, worker.NodeGroup, worker.Networks, worker.Flavor.Name, worker.HostnameNetwork)
	is(t, `map[nova::debug:true nova::workers:4] map[tuned::profiles:["a",{"b":1.5}]] map[OSEv3:map[openshift_release:"3.10"]]`, spec.ExtraConfig, worker.ExtraConfig, spec.Inventory.GroupVars)

	// The list is whole: what is not in it was carried over.
	var places []string
	for _, note := range got.Notes {
		places = append(places, note[:strings.Index(note, ": ")])
	}
	is(t, "[roles.yaml:3 roles.yaml:7 roles.yaml:12 networks.yaml:6 networks.yaml:6 networks.yaml:9 networks.yaml:13 env.yaml:11 env.yaml:12 env.yaml:15 env.yaml:24]", places)
	got.notes("env.yaml:12: parameter_defaults.HostnameMap.overcloud-worker-0: warning: this key matches no host", "env.yaml:24: parameter_defaults.NtpServer: not carried over")

	reversed := run(t, tripleO, []importer.File{tripleOFiles[2], tripleOFiles[1], tripleOFiles[0]})
	is(t, string(got.File), string(reversed.File))
}

func TestLaterEnvironmentsWin(t *testing.T) {
	const first = `parameter_defaults:
  ComputeCount: 5
  ComputeRemovalPolicies: [{resource_list: ['0']}]
  ExtraConfig: {a: 1, b: {x: 1}, c: [1]}
  ServerMetadata: {kept: me}
`
	const second = `parameter_defaults:
  ComputeCount: 2
  ComputeRemovalPolicies: [{resource_list: ['1']}]
  ExtraConfig: {a: 2, b: {y: 2}, c: [2]}
  ServerMetadata:
`
	for strategies, want := range map[string]string{
		"":                        `[1] map[a:2 b:{"x":1,"y":2} c:[2]]`,
		"default: overwrite":      `[1] map[a:2 b:{"y":2} c:[2]]`,
		"ExtraConfig: deep_merge": `[1] map[a:2 b:{"x":1,"y":2} c:[1,2]]`,
		"ComputeRemovalPolicies: merge, ExtraConfig: merge": `[0 1] map[a:2 b:{"y":2} c:[2]]`,
	} {
		got := run(t, tripleO, files("1", first, "2", second+"parameter_merge_strategies: {"+strategies+"}"))
		spec := got.spec("cidr: CHANGE-ME", "cidr: 10.1.0.0/24")
		is(t, "2 map[kept:me] "+want, spec.Roles[1].Count, spec.Metadata, spec.Roles[1].SkipIndexes, spec.ExtraConfig)
		got.notes("1:2: parameter_defaults.ComputeCount: not carried over: 2:2 overrides it")
	}
	got := run(t, tripleO, files("1", "parameters: {ComputeCount: 4}", "2", second))
	is(t, "4", got.spec("cidr: CHANGE-ME", "cidr: 10.1.0.0/24").Roles[1].Count)
}

func TestStockRolesAndOldAliases(t *testing.T) {
	result, err := heat.Import("Lab", files("env", `resource_registry:
  OS::TripleO::Compute::Ports::ExternalPort: ../network/ports/external_from_pool.yaml
  OS::TripleO::Compute::Ports::TenantPort: ../network/ports/noop.yaml
  OS::TripleO::Network::StorageMgmt: OS::Heat::None
parameter_defaults:
  CephStorageCount: 1
  OvercloudControlFlavor: old
  OvercloudControllerFlavor: new
  NovaImage: overcloud-full
  ComputeImage: mine
  NovaComputeSchedulerHints: {'capabilities:node': 'c-%index%', zone: old}
  ComputeSchedulerHints: {zone: new}
  controllerExtraConfig: {a: old, b: old}
  ControllerExtraConfig: {b: new}
  NovaComputeIPs: {external: [10.0.0.3], tenant: [172.16.0.3]}
  DeployedServerPortMap:
    ctl-ctlplane: {fixed_ips: [{ip_address: 10.1.0.10}], subnets: [{cidr: 25}]}
    lab-controller-0-ctlplane: {fixed_ips: [{ip_address: 10.1.0.99}]}
  HostnameMap: {lab-controller-0: ctl}
  InternalApiNetCidr: 10.2.0.0/24
  UpgradeInitCommand: yum clean all
`))
	if err != nil {
		t.Fatal(err)
	}
	got := imported{t, result}
	spec := got.spec()
	controller, compute, ceph := spec.Roles[0], spec.Roles[1], spec.Roles[2]
	is(t, "ctl 10.1.0.10, lab-novacompute-0 10.0.0.3, lab-cephstorage-0", nodes(spec))
	is(t, "ctlplane 10.1.0.0/25, storage 172.16.1.0/24 vlan 30, internal_api 10.2.0.0/24 vlan 20, tenant 172.16.0.0/24 vlan 50, external 10.0.0.0/24 vlan 10", networks(spec))
	is(t, `old map[a:"old" b:"new"] yum clean all`, controller.Flavor.Name, controller.ExtraConfig, controller.UpgradeInit.Command)
	is(t, "mine map[capabilities:node:c-%index% zone:new] [ctlplane storage internal_api external]", compute.Image, compute.SchedulerHints, compute.Networks)
	is(t, "storage", ceph.HostnameNetwork)
	got.notes("NovaComputeIPs.tenant: not carried over: role Compute is on no such network", "lab-controller-0-ctlplane: not carried over: it matches no host")
}

func TestAScriptKeepsTheRulesThatTripleORanItBy(t *testing.T) {
	got := run(t, tripleO, files("env", `parameter_defaults:
  UpgradeInitCommand: "rpm -e old\nyum clean all\n"
  ConfigCommand: "#!/bin/dash -e\na; b"
`))
	role := got.spec("cidr: CHANGE-ME", "cidr: 10.1.0.0/24").Roles[0]
	is(t, "#!/bin/bash\nrpm -e old\nyum clean all\n #!/bin/dash -e\na; b", role.UpgradeInit.Command, role.ConfigCommand.Command)
}

func TestWhatTripleOsFilesCannotTell(t *testing.T) {
	got := run(t, tripleO, files("env", "parameter_defaults: {ControllerCount: 2, ControllerIPs: {external: [192.0.2.9]}}"))
	is(t, "[coordinator.address networks[0].cidr networks[5].cidr defaults.networkConfig.osNetConfig roles[0].fixedIPs.external[1]]", got.placeholders())
}

func TestNetworkDataWithSubnets(t *testing.T) {
	got := run(t, tripleO, files("net", "- {name: Storage, subnets: {storage_subnet: {ip_subnet: 10.4.0.0/24, vlan: 7}, leaf: {ip_subnet: 10.5.0.0/24}}}"))
	is(t, "ctlplane 10.1.0.0/24, storage 10.4.0.0/24 vlan 7", networks(got.spec("cidr: CHANGE-ME", "cidr: 10.1.0.0/24")))
	got.notes("net:1: [0].subnets.leaf: not carried over")
}

func TestTripleOMistakes(t *testing.T) {
	for file, want := range map[string]string{
		"":                                                  "the files hold no settings",
		"heat_template_version: rocky":                      "the file is a Heat template",
		"parameter_default: {a: 1}":                         "f:1: cannot tell what this file is",
		"- name: Controller":                                "f:1: cannot tell what this file is",
		"- {CountDefault: 1}":                               "f:1: [0]: this item has no name",
		"- {name: A, tags: []}\n- name: A":                  "f:2: [1]: line 1 has the same name",
		"parameter_defaults: [a]":                           "f:1: parameter_defaults: expected a set of keys",
		"parameter_defaults:\n  ComputeCount: three":        "f:2: parameter_defaults.ComputeCount: write a whole number",
		"parameter_defaults:\n  ComputeCount: 010":          "no leading zero",
		"parameter_defaults:\n  ComputeCount: 9999999999":   "past 10000 nodes",
		"parameter_defaults:\n  NovaImage: “a”":             "f:2: parameter_defaults.NovaImage: there are curly quotes",
		"parameter_defaults:\n  TenantNetCidr: 10.0.0/24":   "f:2: parameter_defaults.TenantNetCidr: write an address range",
		"parameter_defaults:\n  ComputeHostnameFormat: a_b": `f:2: parameter_defaults.ComputeHostnameFormat: as roles[1].hostnameFormat in the cluster file: "a_b" is not a host name`,
		"parameter_defaults:\n  TenantNetCidr: 10.9.0.0/24\n  ComputeIPs:\n    tenant:\n    - 10.8.0.5": "f:5: parameter_defaults.ComputeIPs.tenant[0]: as roles[1].fixedIPs.tenant[0] in the cluster file: 10.8.0.5 is outside 10.9.0.0/24",
	} {
		if _, err := tripleO(files("f", file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", file, err, want)
		}
	}
	if _, err := heat.Import("my stack", tripleOFiles); err == nil || !strings.Contains(err.Error(), "the stack's name") {
		t.Errorf("a bad stack name gives %v", err)
	}
	run(t, tripleO, files("f", "parameter_defaults:\nComputeCount: 3")).notes("f:2: ComputeCount: not carried over: an environment has no such section")
	run(t, tripleO, files("f", "parameter_defaults: {ComputeCount:3}")).notes("ComputeCount:3: not carried over: it has no value; check for a missing space")
}
