package cloud

import (
	"net/netip"
	"slices"

	"github.com/muster/muster/coordinator/internal/provider/openstack/firewall"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// The security groups whose names do not come from a role.
const (
	groupBootstrap = "bootstrap"
	groupInfra     = "infra"
	groupBalancer  = "lb"
	groupStorage   = "cns"
	groupEtcd      = "etcd"
	groupMaster    = "master"
	groupNode      = "node"
	groupPods      = "pod-service"
)

var (
	tcp, udp   = firewall.TCP, firewall.UDP
	allTraffic = firewall.Span(0, 0, "")
	nodePorts  = firewall.Span(30000, 32767, "tcp")
)

// groupsOf names a role's security groups, after openshift-ansible's table.
func groupsOf(spec *cluster.Spec, role *cluster.Role) []string {
	var names []string
	switch hostType, subType := role.HostTypes(); {
	case hostType == groupMaster:
		names = append(names, groupMaster, groupNode)
		if !slices.ContainsFunc(spec.Roles, func(r cluster.Role) bool { own, _ := r.HostTypes(); return own == groupEtcd && r.Count > 0 }) {
			names = append(names, groupEtcd)
		}
	case subType == "infra":
		names = append(names, groupNode, groupInfra)
	case hostType == groupStorage:
		names = append(names, groupNode, groupStorage)
	case slices.Contains([]string{groupNode, groupEtcd, groupBalancer, groupBootstrap}, hostType):
		names = append(names, hostType)
	}
	if own := groupOfKind(role.Kind); own != "" && !slices.Contains(names, own) {
		names = append(names, own)
	}
	return names
}

func groupOfKind(kind setting.Kind) string {
	if kind == setting.Worker {
		return groupNode
	}
	return string(kind)
}

type rulebook struct {
	*firewall.Book
	cloud *cluster.OpenStack
}

// addRules adds the rules of OpenShift's groups. Only addPublic lets in anything that is not the cluster's.
func addRules(book *firewall.Book) {
	b := rulebook{book, settingsOf(book.Spec)}
	b.addPublic()
	b.addBetweenNodes()
	b.addServices()
	b.addBalancerAndPods()
}

func (b rulebook) addPublic() {
	ingress, api := b.Ingress, tcp(b.Spec.APIPort)
	for _, name := range []string{groupMaster, groupBootstrap, groupBalancer} {
		b.FromRanges(name, b.OrAnywhere(ingress.API), api)
	}
	b.FromRanges(groupInfra, b.OrAnywhere(ingress.Web), tcp(80, 443))

	b.FromRanges(groupBalancer, ingress.API, tcp(443))
	b.FromRanges(groupNode, ingress.Node, nodePorts)
}

// addBetweenNodes opens a kind's ports by group and never by range: etcd is among them, and the config server asks for no credentials.
func (b rulebook) addBetweenNodes() {
	// Pod networks tunnel over protocols and ports of their own choosing.
	peers := []string{groupNode, groupBootstrap}
	for i := range b.Spec.Roles {
		role := &b.Spec.Roles[i]
		b.FromGroup(groupOfKind(role.Kind), firewall.Common, b.Spec.ServicePorts(&cluster.Role{Kind: role.Kind}))
		if role.Kind == setting.Master && !slices.Contains(groupsOf(b.Spec, role), groupNode) {
			peers = append(peers, groupMaster)
		}
	}
	for _, name := range peers {
		for _, source := range peers {
			b.FromGroup(name, source, allTraffic)
		}
	}
	if b.cloud.Flannel != nil {
		b.FromGroup(groupMaster, firewall.Common, tcp(2379))
	}
	b.FromGroup(groupEtcd, groupMaster, tcp(2379))
	b.FromGroup(groupEtcd, groupEtcd, tcp(2380))
}

// addServices opens the rest of openshift-ansible's ports to the cluster.
func (b rulebook) addServices() {
	b.FromCluster(groupMaster, tcp(4001, 8053, 24224, 2224, 9090), udp(8053, 24224), firewall.Span(5404, 5405, "udp"))
	b.FromCluster(groupNode, tcp(53), udp(53), nodePorts)
	b.FromCluster(groupInfra, tcp(80, 443, 1936))
	b.FromCluster(groupStorage, tcp(111, 2222, 3260, 10250, 24007, 24008, 24010), firewall.Span(49152, 49251, "tcp"))
	b.FromCluster(groupBalancer, tcp(443, b.Spec.APIPort))
	// The load balancers of Kubernetes' services connect from the first network. One that muster did not make has others on it.
	if primary := b.Spec.Primary(); primary.Create {
		b.FromRanges(groupNode, []netip.Prefix{primary.CIDR}, nodePorts)
	}
}

func (b rulebook) addBalancerAndPods() {
	// A load balancer is in none of the groups. It connects from an address on the members' network or its own.
	inside := []netip.Prefix{b.Spec.Primary().CIDR}
	if kuryr := b.cloud.Kuryr; kuryr != nil {
		inside = append(inside, kuryr.ServiceCIDR)
		b.FromRanges(groupMaster, []netip.Prefix{kuryr.PodCIDR}, tcp(b.Spec.APIPort))
		b.FromRanges(groupPods, inside, allTraffic)
		b.FromGroup(groupPods, groupPods, allTraffic)
	}
	for _, front := range frontsOf(b.Spec) {
		b.FromRanges(groupMaster, inside, tcp(front.MemberPort))
		b.FromRanges(groupBootstrap, inside, tcp(front.MemberPort))
	}
}

// addFirstRules adds all that the first release made for a spec. It describes what is in clouds, so it never changes.
func addFirstRules(book *firewall.Book) {
	spec, cloud := book.Spec, settingsOf(book.Spec)
	b := rulebook{book, cloud}
	ingress, primary, everyone := cloud.Ingress, []netip.Prefix{spec.Primary().CIDR}, b.OrAnywhere(nil)
	b.FromRanges(firewall.Common, b.OrAnywhere(ingress.SSH), tcp(22), firewall.Ping)
	b.FromNodes(firewall.Common, spec.GossipPorts())

	b.FromRanges(groupBootstrap, b.OrAnywhere(ingress.API), tcp(spec.APIPort))
	b.FromRanges(groupMaster, b.OrAnywhere(ingress.API), tcp(spec.APIPort))
	b.FromRanges(groupMaster, everyone, tcp(4001, 8053, 24224, 2224, 9090), udp(8053, 24224), firewall.Span(5404, 5405, "udp"))
	if cloud.Flannel != nil {
		b.FromGroup(groupMaster, firewall.Common, tcp(2379))
	}
	b.FromGroup(groupEtcd, groupMaster, tcp(2379))
	b.FromGroup(groupEtcd, groupEtcd, tcp(2380))

	b.FromRanges(groupNode, everyone, tcp(53), udp(53))
	b.FromGroup(groupNode, groupNode, tcp(10250, 10255), udp(10255, 4789))
	b.FromRanges(groupNode, b.OrAnywhere(ingress.Node), nodePorts)
	b.FromRanges(groupNode, primary, nodePorts)

	b.FromRanges(groupInfra, everyone, tcp(80, 443, 1936))
	b.FromRanges(groupStorage, everyone, tcp(111, 2222, 3260, 10250, 24007, 24008, 24010), firewall.Span(49152, 49251, "tcp"))
	b.FromRanges(groupBalancer, b.OrAnywhere(ingress.API), tcp(443, spec.APIPort))
	for i := range spec.Roles {
		role := &spec.Roles[i]
		b.FromGroup(groupOfKind(role.Kind), firewall.Common, spec.ServicePorts(&cluster.Role{Kind: role.Kind}))
		for _, entry := range role.Ports {
			if entry.IsPlain() {
				b.FromRanges(firewall.GroupOfRole(role), b.OrAnywhere(ingress.Node), []setting.Port{entry.Port})
				b.FromGroup(firewall.GroupOfRole(role), firewall.Common, []setting.Port{entry.Port})
			}
		}
	}
	b.addBalancerAndPods()
}
