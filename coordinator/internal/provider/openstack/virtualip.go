package openstack

import (
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
)

const kindVirtualIP = plan.VirtualIP

// virtualIPKind reserves each virtual IP with a port that no server has. port_pairs.go lets the nodes use its address.
type virtualIPKind struct {
	*scope
	ports *portKind
}

func newVirtualIPs(s *scope, ports *portKind) *virtualIPKind {
	allows := func(role cluster.Role) bool { return len(role.AllowedAddresses) > 0 }
	needed := len(s.spec.VirtualIPs) > 0 || slices.ContainsFunc(s.spec.Roles, allows)
	s.neutron.require("allowed-address-pairs", "remove virtualIPs and allowedAddresses", needed)
	return &virtualIPKind{s, ports}
}

func (k *virtualIPKind) describe() {
	for p, o := range k.ports.table.owned(kindVirtualIP) {
		p.describe(o, k.spec)
		o.Precious = true // others rely on the address
		k.ports.reserved = append(k.ports.reserved, o)
	}
}

func (k *virtualIPKind) want() error {
	for _, name := range slices.Sorted(maps.Keys(k.spec.VirtualIPs)) {
		k.wantVirtualIP(keyOf(kindVirtualIP, name), k.spec.VirtualIPs[name])
	}
	return nil
}

func (k *virtualIPKind) wantVirtualIP(key plan.Key, given cluster.VirtualIP) {
	network, _ := k.spec.NetworkOfVirtualIP(given) // the file has been checked
	spec := portSpec{name: k.cloud.Prefix + "-" + key.Name + "-vip", on: k.ports.networks.segments[network.Name], address: given.Address}
	// Nothing passes this port, but a rule that names one of its groups then covers what a node sends from the address.
	for i := range k.spec.Roles {
		if role := &k.spec.Roles[i]; role.Count > 0 && slices.Contains(given.Roles, role.Name) {
			spec.groups = append(spec.groups, k.ports.groups.refs(k.design.groupsOf(k.spec, role)...)...)
		}
	}
	k.ports.wantPort(key, &cluster.Role{}, spec)

	// A new address needs a new port, and so the operator's word.
	w := k.wanted.byKey[key]
	if at := slices.IndexFunc(w.Fields, func(f plan.Field) bool { return f.Name == "address" }); at >= 0 {
		w.Fields[at].Fixed = true
	}
	if kept := k.found.kept[key]; kept != nil && k.stays(kept, spec) {
		k.ports.virtualIPs[key] = kept.address
	}
}

// stays reports whether the port that exists is the one that is wanted.
func (k *virtualIPKind) stays(kept *object, spec portSpec) bool {
	sameNetwork := k.found.has(kept.Key, "network") == k.found.resolve(spec.on.network)
	sameSubnet := spec.on.subnet == (ref{}) || k.found.has(kept.Key, "subnet") == k.found.resolve(spec.on.subnet)
	return sameNetwork && sameSubnet && spec.on.cidr.Contains(kept.address) && (!spec.address.IsValid() || spec.address == kept.address)
}
