package workload

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/cluster"
)

// The fields of Data that hold addresses which belong to no one node.
const (
	balancersField  = "LoadBalancers"
	virtualIPsField = "VirtualIPs"
	eitherField     = "Shared"
)

func isSharedField(name string) bool {
	return name == balancersField || name == virtualIPsField || name == eitherField
}

// Shared is a load balancer or a virtual IP, as a template sees it.
type Shared struct {
	// FloatingIP is empty where there is none.
	Address, FloatingIP string
	// Prefix is the length of its network's range.
	Prefix int
	// Virtual is true of a virtual IP, which the nodes have to pass among themselves.
	Virtual bool `json:",omitempty"`
}

// sharedSource is a load balancer or a virtual IP that the spec has.
type sharedSource struct {
	// field and name lead to it in Data, and key in cluster.SharedIPs.
	field, name, key string
	network          netip.Prefix
	// floats means that it is not whole without a floating IP.
	floats bool
	// chosen is the address that the file gives it, if any. unreserved means that no cloud has to confirm that.
	chosen     netip.Addr
	unreserved bool
}

// sharedOf leaves out the load balancers where the provider makes none.
func sharedOf(spec *cluster.Spec) (all []sharedSource) {
	if len(spec.Networks) == 0 {
		return nil
	}
	cloud := spec.Provider.OpenStack
	for _, name := range slices.Sorted(maps.Keys(spec.VirtualIPs)) {
		v := spec.VirtualIPs[name]
		network, _ := spec.NetworkOfVirtualIP(v)
		all = append(all, sharedSource{field: virtualIPsField, name: name, key: cluster.VirtualIPKey(name), network: network.CIDR,
			floats: v.FloatingIP && cloud != nil, chosen: v.Address, unreserved: cloud == nil})
	}
	if cloud == nil {
		return all
	}
	balancer := func(name string, network netip.Prefix, floats bool, chosen netip.Addr) sharedSource {
		return sharedSource{field: balancersField, name: name, key: cluster.BalancerKey(name), network: network, floats: floats, chosen: chosen}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.LoadBalancers)) {
		b := spec.LoadBalancers[name]
		all = append(all, balancer(name, spec.Primary().CIDR, b.FloatingIP, b.Address))
	}
	if api := cloud.LoadBalancer; api != nil {
		network, hasPool := spec.Primary().CIDR, cloud.ExternalNetwork != "" || len(cloud.FloatingIPPools) > 0
		if cloud.Kuryr != nil {
			network = cloud.Kuryr.ServiceCIDR
		}
		floats := hasPool && api.Name == "" && (api.FloatingIP == nil || *api.FloatingIP)
		all = append(all, balancer(cluster.APIBalancer, network, floats, api.Address))
	}
	return all
}

// SharedFrom returns what templates are to read of the addresses that the cloud has. One that is not whole, as while it is being
// replaced, stays as it was.
func SharedFrom(spec *cluster.Spec, inCloud, before cluster.SharedIPs) (all cluster.SharedIPs) {
	for _, source := range sharedOf(spec) {
		for _, candidates := range []cluster.SharedIPs{before, inCloud} {
			if ip, whole := source.find(candidates); whole {
				if all == nil {
					all = cluster.SharedIPs{}
				}
				all[source.key] = ip
			}
		}
	}
	return all
}

// ExpectedShared is SharedFrom with a made-up address for each that the cloud has yet to give, for a check or a plan.
func ExpectedShared(spec *cluster.Spec, known cluster.SharedIPs) cluster.SharedIPs {
	madeUp := cluster.SharedIPs{}
	for _, source := range sharedOf(spec) {
		madeUp[source.key] = cluster.SharedIP{Address: cmp.Or(source.chosen, source.network.Addr()), FloatingIP: source.network.Addr()}
	}
	return SharedFrom(spec, known, madeUp)
}

// find returns the source's addresses, and reports whether it has all that it should.
func (s sharedSource) find(among cluster.SharedIPs) (ip cluster.SharedIP, whole bool) {
	if s.unreserved {
		return cluster.SharedIP{Address: s.chosen}, true
	}
	ip = among[s.key]
	if !s.floats {
		ip.FloatingIP = netip.Addr{}
	}
	return ip, ip.Address.IsValid() && ip.Address == cmp.Or(s.chosen, ip.Address) && ip.FloatingIP.IsValid() == s.floats
}

// sharedRead returns those that a template can read, once for each field through which it does.
func (p *parsed) sharedRead(spec *cluster.Spec) (read []sharedSource) {
	for _, r := range p.shared {
		read = append(read, r.sources(spec)...)
	}
	return read
}

// sharedReference is a template's use of one load balancer or virtual IP or, with no name, of all in a field.
type sharedReference struct {
	reference
	field string
}

// sources returns those that it may stand for, under its own field.
func (r sharedReference) sources(spec *cluster.Spec) (found []sharedSource) {
	for _, s := range sharedOf(spec) {
		if (r.field == s.field || r.field == eitherField) && (r.name == "" || r.name == s.name) {
			s.field = r.field
			found = append(found, s)
		}
	}
	return found
}

// sharedData has, by a field of Data and then by name, those that some templates read.
type sharedData map[string]map[string]Shared

// take adds those that a template can read.
func (d *sharedData) take(p *parsed, spec *cluster.Spec, known cluster.SharedIPs) {
	for _, source := range p.sharedRead(spec) {
		ip, _ := source.find(known)
		seen := Shared{Address: ip.Address.String(), Prefix: source.network.Bits(), Virtual: source.key == cluster.VirtualIPKey(source.name)}
		if ip.FloatingIP.IsValid() {
			seen.FloatingIP = ip.FloatingIP.String()
		}
		if *d == nil {
			*d = sharedData{}
		}
		if (*d)[source.field] == nil {
			(*d)[source.field] = map[string]Shared{}
		}
		(*d)[source.field][source.name] = seen
	}
}

// checkShared returns the mistake, if any, in a template's use of one.
func checkShared(spec *cluster.Spec, r sharedReference) error {
	var known []string
	for _, source := range (sharedReference{field: r.field}).sources(spec) {
		if slices.Contains(known, source.name) && (r.name == "" || r.name == source.name) {
			return &mistake{r.line, fmt.Sprintf("both a load balancer and a virtual IP are named %q; remove or rename one", source.name)}
		}
		known = append(known, source.name)
	}
	switch {
	case r.name == "":
		return nil
	case r.field == eitherField:
		return unknown(r.line, "shared address", r.name, known, "add it under virtualIPs or, with the openstack provider, loadBalancers")
	case r.field == virtualIPsField:
		return unknown(r.line, "virtual IP", r.name, known, "add it under virtualIPs")
	case spec.Provider.OpenStack == nil:
		return unknown(r.line, "load balancer", r.name, known, "only the openstack provider makes them")
	}
	return unknown(r.line, "load balancer", r.name, known, "add it under loadBalancers")
}
