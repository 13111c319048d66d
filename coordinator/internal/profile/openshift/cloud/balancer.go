package cloud

import (
	"net/netip"
	"slices"

	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/internal/cluster"
)

// servicePort is where pods expect the API, on the first service address.
const servicePort = 443

// balancersOf returns the load balancer in front of the API, if the file has one.
func balancersOf(spec *cluster.Spec) []openstack.Balancer {
	cloud := settingsOf(spec)
	given := cloud.LoadBalancer
	if given == nil {
		return nil
	}
	b := openstack.Balancer{
		Name:       cluster.APIBalancer,
		Key:        "loadBalancer",
		Unfiltered: "filter to false",
		Existing:   given.Name,
		Provider:   given.Provider,
		Address:    given.Address,
		FloatingIP: given.FloatingIP == nil || *given.FloatingIP,
		Fronts:     frontsOf(spec),
		Group:      groupMaster,
	}
	if cloud.Kuryr != nil {
		b.Network, b.Address = kuryrService, cloud.Kuryr.ServiceCIDR.Addr().Next()
	}
	for i := range spec.Roles {
		if role := &spec.Roles[i]; role.Traits().BehindAPI {
			b.Members = append(b.Members, role.Name)
		}
	}
	return []openstack.Balancer{b}
}

// frontsOf has each front repeat the masters' security group, which sees only the load balancer's own address.
func frontsOf(spec *cluster.Spec) []openstack.Front {
	cloud := settingsOf(spec)
	if cloud.LoadBalancer == nil {
		return nil
	}
	inside := []netip.Prefix{spec.Primary().CIDR}
	var pods, clients []netip.Prefix
	if kuryr := cloud.Kuryr; kuryr != nil {
		inside, pods = append(inside, kuryr.ServiceCIDR), []netip.Prefix{kuryr.PodCIDR}
	}
	if len(cloud.Ingress.API) > 0 {
		clients = slices.Concat(inside, cloud.Ingress.API, pods)
	}
	if filter := cloud.LoadBalancer.Filter; filter != nil && !*filter {
		inside, clients = nil, nil
	}
	front := func(name string, port, memberPort int, sources []netip.Prefix) openstack.Front {
		return openstack.Front{Name: name, Port: tcp(port)[0], MemberPort: memberPort, Sources: sources}
	}
	fronts := []openstack.Front{front("api", spec.APIPort, spec.APIPort, clients)}
	if spec.BootstrapRole() != nil {
		fronts = append(fronts, front("config", spec.Endpoint.Port, spec.Endpoint.Port, inside))
	}
	if cloud.Kuryr != nil && spec.APIPort != servicePort {
		fronts = append(fronts, front("service", servicePort, spec.APIPort, clients))
	}
	return fronts
}
