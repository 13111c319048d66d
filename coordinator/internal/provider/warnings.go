package provider

import (
	"slices"

	"github.com/muster/muster/internal/cluster"
)

// IdleBalancer returns a warning if the spec makes a load balancer that nothing stands behind, and else "".
func IdleBalancer(spec *cluster.Spec) string {
	cloud := spec.Provider.OpenStack
	serves := func(n cluster.Node) bool { return n.Role.Traits().BehindAPI }
	if cloud == nil || cloud.LoadBalancer == nil || cloud.LoadBalancer.Name != "" || slices.ContainsFunc(spec.Nodes(), serves) {
		return ""
	}
	return "the load balancer has no members, as only masters and the bootstrap node stand behind it: " +
		"give a role kind: master, or remove provider.openstack.loadBalancer"
}
