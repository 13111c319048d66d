// Package cloud tells the OpenStack provider what OpenShift needs, after openshift-ansible's Heat stack.
package cloud

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// The names of the networks that are not in the cluster file's list. The slash keeps them apart from those that are.
const (
	flannelData  = "flannel/data"
	kuryrPod     = "kuryr/pod"
	kuryrService = "kuryr/service"
)

// Design is OpenShift's openstack.Profile.
func Design(spec *cluster.Spec) openstack.Design {
	d := openstack.Design{
		Roles: map[string]openstack.Role{}, Balancers: balancersOf(spec),
		Rules: addRules, FirstRules: addFirstRules, Metadata: spec.ServerMetadata, Claims: claims(spec),
	}
	cloud := settingsOf(spec)
	var data []openstack.Network
	if cloud.Flannel != nil {
		data = []openstack.Network{{Name: flannelData, Suffix: "data", CIDR: cloud.Flannel.CIDR, Unguarded: true}}
		d.Networks = append(d.Networks, data...)
	}
	if cloud.Kuryr != nil {
		addKuryr(&d, cloud.Kuryr)
	}
	for i := range spec.Roles {
		role := &spec.Roles[i]
		if spec.IsGeneral() {
			d.Roles[role.Name] = openstack.Role{Quorum: ownQuorum(role)}
			continue
		}
		hostType, _ := role.HostTypes()
		r := openstack.Role{Groups: groupsOf(spec, role), Quorum: ownQuorum(role)}
		if runsPods := role.Kind == setting.Worker || slices.Contains([]string{groupMaster, groupNode, groupStorage}, hostType); runsPods {
			r.Networks, r.Trunk = data, cloud.Kuryr != nil
		}
		if len(r.Groups) > 0 || cluster.RunsOpenShift(spec, role) {
			r.VolumeMetadata = map[string]string{"purpose": "openshift_docker_storage"}
		}
		if role.IsEtcdHost() {
			r.Quorum = groupEtcd
		} else if role.Kind == setting.Master {
			r.Quorum = groupMaster
		}
		d.Roles[role.Name] = r
	}
	return d
}

// ownQuorum names the quorum that a role asks for, if any. The slash keeps it apart from OpenShift's.
func ownQuorum(role *cluster.Role) string {
	if !role.Quorum {
		return ""
	}
	return "role/" + role.Name
}

func settingsOf(spec *cluster.Spec) *cluster.OpenStack {
	return cmp.Or(spec.Provider.OpenStack, &cluster.OpenStack{})
}

func addKuryr(d *openstack.Design, kuryr *cluster.Kuryr) {
	// Kubernetes hands out the lower half of the service range, so Neutron keeps to the upper.
	cidr := kuryr.ServiceCIDR
	gateway := cluster.LastAddress(cidr).Prev()
	upper := cluster.LastAddress(netip.PrefixFrom(cidr.Addr(), cidr.Bits()+1)).Next()
	service := openstack.Network{Name: kuryrService, Suffix: "service", CIDR: cidr, Gateway: gateway, NoDHCP: true,
		Pools: []cluster.AddressPool{{Start: upper.Next(), End: gateway.Prev()}}}
	pod := openstack.Network{Name: kuryrPod, Suffix: "pod", CIDR: kuryr.PodCIDR, Gateway: kuryr.PodCIDR.Addr().Next(), NoDHCP: true}
	d.Networks = append(d.Networks, pod, service)
	d.Pods = openstack.Pods{Ranges: []netip.Prefix{pod.CIDR, cidr}, Network: kuryrPod, Group: groupPods,
		DeviceOwner: kuryr.DeviceOwner, Subports: kuryr.Subports}
}

// claims goes by the item in which openshift-ansible has the cluster's name.
// A file can replace that item, so a node's name with the value that this file would give it counts too.
func claims(spec *cluster.Spec) func(string, map[string]string) bool {
	const nameItem = "env-host-type"
	wanted := sync.OnceValue(func() map[string]string {
		items := map[string]string{}
		for _, node := range spec.Nodes() {
			items[node.Name] = spec.ServerMetadata(node)[nameItem]
		}
		return items
	})
	return func(node string, metadata map[string]string) bool {
		item := metadata[nameItem]
		return strings.HasPrefix(item, spec.Name+"-openshift-") || (item != "" && item == wanted()[node])
	}
}
