package provider

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/cluster"
)

// BalancerWarnings says where a spec's load balancers will not do what it seems to ask for.
func BalancerWarnings(spec *cluster.Spec) (warnings []string) {
	cloud := spec.Provider.OpenStack
	serves := func(role cluster.Role) bool { return role.Count > 0 && role.Traits().BehindAPI }
	if cloud != nil && cloud.LoadBalancer != nil && cloud.LoadBalancer.Name == "" && !slices.ContainsFunc(spec.Roles, serves) {
		warnings = append(warnings, "the load balancer has no members, as only masters and the bootstrap node stand behind it: "+
			"give a role kind: master, or use loadBalancers in place of provider.openstack.loadBalancer")
	}
	for _, name := range slices.Sorted(maps.Keys(spec.LoadBalancers)) {
		if cloud == nil {
			warnings = append(warnings, fmt.Sprintf("load balancer %s is not made, as only the openstack provider has load balancers", name))
		} else if from := spec.Resolve(spec.LoadBalancers[name].From); len(from.Roles) > 0 && !from.Anywhere && !from.Cluster {
			warnings = append(warnings, fmt.Sprintf("load balancer %s cannot tell roles apart, so all of network %s may connect to it",
				name, spec.Primary().Name))
		}
	}
	return warnings
}
