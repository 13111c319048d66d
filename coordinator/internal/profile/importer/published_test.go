package importer_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/coordinator/internal/profile/openshift/ansible"
)

// published returns operators' own files, which are not ours to ship, if they lie beside the repository.
func published(t *testing.T, pattern string) []importer.File {
	if testing.Short() {
		t.Skip("each file is imported in many forms")
	}
	paths, _ := filepath.Glob("../../../../../shared/userfiles/" + pattern)
	if len(paths) == 0 {
		t.Skip("there is no ../shared/userfiles")
	}
	list, _, err := ansible.ReadFiles(paths)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestPublishedDeployedServers(t *testing.T) {
	list := published(t, "esi-*")
	got := run(t, tripleO, list)
	spec := got.spec()
	is(t, "esi-controller-0 192.168.24.10 129.10.5.141, esi-controller-1 192.168.24.11 129.10.5.142, esi-controller-2 192.168.24.12 129.10.5.143", nodes(spec))
	is(t, "ctlplane 192.168.24.0/24 via 192.168.24.1, external 129.10.5.0/24 via 129.10.5.1", networks(spec))
	is(t, "1 Controller [ctlplane external] false", len(spec.Roles), spec.Roles[0].Name, spec.Roles[0].Networks, spec.Networks[1].Pool.Start.IsValid())
	got.notes("esi-deploy.yaml:10: parameter_defaults.ComputeCount: not carried over")
	is(t, "overcloud-controller-0", nodes(run(t, tripleO, list[1:]).spec("cidr: CHANGE-ME", "cidr: 10.1.0.0/24")))
	checkSavedCopies(t, tripleO, list)
}

func TestPublishedEnvironments(t *testing.T) {
	list := published(t, "lab13-*")
	got := run(t, tripleO, list)
	spec := got.spec()
	on := func(host string, subnets ...string) (addresses string) {
		for _, subnet := range subnets {
			addresses += " 192.168." + subnet + "." + host
		}
		return addresses
	}
	five, four := []string{"104", "105", "103", "102", "0"}, []string{"104", "103", "102", "0"}
	is(t, "controller-1"+on("111", five...)+", controller-2"+on("112", five...)+", controller-3"+on("113", five...)+
		", overcloud-novacompute-0"+on("114", four...)+", overcloud-novacompute-1"+on("115", four...), nodes(spec))
	is(t, "ctlplane 192.168.101.0/24 via 192.168.101.101, storage 192.168.104.0/24 vlan 30, storage_mgmt 192.168.105.0/24 vlan 40, "+
		"internal_api 192.168.103.0/24 vlan 20, tenant 192.168.102.0/24 vlan 50, external 192.168.0.0/24 via 192.168.0.1 vlan 10", networks(spec))
	controller, compute := spec.Roles[0], spec.Roles[1]
	is(t, "baremetal map[capabilities:node:controller-%index%]", controller.Flavor.Name, controller.SchedulerHints)
	is(t, "baremetal map[cababilities:node:compute-%index%] [ctlplane storage internal_api tenant external]", compute.Flavor.Name, compute.SchedulerHints, compute.Networks) //nolint:misspell // the file has it so
	got.notes("overcloud-compute-0: warning: this key matches no host", "overcloud-compute-1: warning: this key matches no host")

	renamed := run(t, tripleO, slices.Concat(list, files("format", "parameter_defaults: {ComputeHostnameFormat: '%stackname%-compute-%index%'}"))).spec().Nodes()
	is(t, "compute-1 compute-2", renamed[3].Name, renamed[4].Name)
	checkSavedCopies(t, tripleO, list)
}

func TestPublishedGroupVars(t *testing.T) {
	list := published(t, "kuryr-*")
	got := run(t, ansible.Import, list)
	spec := got.spec()
	is(t, "master-0, master-1, master-2, infra-node-0, infra-node-1, infra-node-2, app-node-0, app-node-1, app-node-2", nodes(spec))
	for i, flavor := range []string{"ocp1.master", "ocp1.master", "ocp1.node"} {
		is(t, flavor+" rhel76 80", spec.Roles[i].Flavor.Name, spec.Roles[i].Image, spec.Roles[i].Volume.Size)
	}
	cloud, vars := spec.Provider.OpenStack, spec.Inventory.GroupVars
	is(t, "openshift.hattrick2.lab nodes 192.168.99.0/24 public 443 true true 3",
		spec.Domain, networks(spec), cloud.ExternalNetwork, spec.APIPort, cloud.Kuryr != nil, cloud.LoadBalancer != nil, len(spec.Roles))
	is(t, `"cni" "redhat/openshift-ovs-networkpolicy" "{{ lookup('env','OS_AUTH_URL') }}" "hattrick2.lab"`, vars["all"]["os_sdn_network_plugin_name"],
		vars["OSEv3"]["os_sdn_network_plugin_name"], vars["OSEv3"]["openshift_cloudprovider_openstack_auth_url"], vars["all"]["openshift_openstack_public_dns_domain"])
	if all := string(got.File) + strings.Join(got.Notes, "\n"); strings.Contains(all, "**") || strings.Contains(all, "dummy") {
		t.Errorf("a masked secret is in:\n%s", all)
	}
	alone := run(t, ansible.Import, published(t, "kuryr-OSEv3.yml"))
	is(t, "[coordinator.address networks roles]", alone.placeholders())
	contains(t, string(alone.File), "| ternary(openshift_openstack_public_dns_domain")
	checkSavedCopies(t, ansible.Import, list)
}
