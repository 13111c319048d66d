package openstack

import (
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/cluster"
)

// firstRulebook returns the rules that the first release made for a spec. It describes what is in clouds, so it never changes.
func firstRulebook(spec *cluster.Spec, cloud cluster.OpenStack) map[string][]rule {
	b := emptyRulebook(spec, cloud)
	ingress, primary, everyone := cloud.Ingress, []netip.Prefix{spec.Primary().CIDR}, b.orAnywhere(nil)
	b.fromRanges(groupCommon, b.orAnywhere(ingress.SSH), tcp(22), ping)
	b.fromNodes(groupCommon, spec.GossipPorts())

	b.fromRanges(groupBootstrap, b.orAnywhere(ingress.API), tcp(spec.APIPort))
	b.fromRanges(groupMaster, b.orAnywhere(ingress.API), tcp(spec.APIPort))
	b.fromRanges(groupMaster, everyone, tcp(4001, 8053, 24224, 2224, 9090), udp(8053, 24224), span(5404, 5405, "udp"))
	if cloud.Flannel != nil {
		b.fromGroup(groupMaster, groupCommon, tcp(2379))
	}
	b.fromGroup(groupEtcd, groupMaster, tcp(2379))
	b.fromGroup(groupEtcd, groupEtcd, tcp(2380))

	b.fromRanges(groupNode, everyone, tcp(53), udp(53))
	b.fromGroup(groupNode, groupNode, tcp(10250, 10255), udp(10255, 4789))
	b.fromRanges(groupNode, b.orAnywhere(ingress.Node), nodePorts)
	b.fromRanges(groupNode, primary, nodePorts)

	b.fromRanges(groupInfra, everyone, tcp(80, 443, 1936))
	b.fromRanges(groupStorage, everyone, tcp(111, 2222, 3260, 10250, 24007, 24008, 24010), span(49152, 49251, "tcp"))
	b.fromRanges(groupBalancer, b.orAnywhere(ingress.API), tcp(443, spec.APIPort))
	for i := range spec.Roles {
		role := &spec.Roles[i]
		b.fromGroup(groupOfKind(role.Kind), groupCommon, spec.ServicePorts(&cluster.Role{Kind: role.Kind}))
		b.fromRanges(groupOfRole(role), b.orAnywhere(ingress.Node), role.Ports)
		b.fromGroup(groupOfRole(role), groupCommon, role.Ports)
	}
	b.addBalancerAndPods()
	return b.rules
}

// findUnmarkedRules picks out the first release's rules. From the next approved plan on they go by id,
// so a rule that someone puts back by hand, after muster has removed it, is theirs.
func (s *survey) findUnmarkedRules() {
	history := s.cluster.Rules
	var first map[string][]rule
	if spec := history.FirstSpec; spec != nil && spec.Provider.OpenStack != nil {
		first = firstRulebook(spec, *spec.Provider.OpenStack)
	}
	for i := range s.groups.rows {
		group := &s.groups.rows[i]
		key, ours := s.mark.read(group.Description)
		if !ours {
			continue
		}
		for _, r := range s.ingressOf(group) {
			if slices.Contains(history.Unmarked, r.id) || (r.description == "" && slices.Contains(first[key.Name], r.rule)) {
				s.unmarked = append(s.unmarked, r.id)
			}
		}
	}
	slices.Sort(s.unmarked)
}

// UnmarkedRules serves provider.UnmarkedRules.
func (s *survey) UnmarkedRules() []string { return s.unmarked }
