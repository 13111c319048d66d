package cluster

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/muster/muster/internal/text"
)

const (
	openStackPath   = "provider.openstack"
	maxVolumeGB     = 1024
	maxVLANSubports = 4094
)

var (
	cloudNamePart       = text.NewPattern(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,99}$`)
	serverGroupPolicies = []string{"affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"}
)

// validateOpenStack leaves the keys of roles and networks alone under another provider, so that one file serves both.
func validateOpenStack(s *Spec, p *problems) {
	cloud := s.Provider.OpenStack
	if cloud == nil || len(s.Networks) == 0 {
		return
	}
	validateCloudKeys(s, cloud, p)
	validateIngress(s, cloud, p)
	validateCloudOverlays(s, cloud, p)
	validateCloudBalancer(s, cloud, p)
	validateMetadata(s.Metadata, "metadata", p)
	for i, network := range s.Networks {
		validateCloudNetwork(network, fmt.Sprintf("networks[%d]", i), p)
	}
	for i := range s.Roles {
		role, path := &s.Roles[i], fmt.Sprintf("roles[%d]", i)
		validateCloudServer(role, path, p)
		validateCloudDisks(role, path, p)
		validateRoleMetadata(s, role, path, p)
		validateFloatingIP(s, role.FloatingIP, path, p)
	}
}

func validateCloudKeys(s *Spec, cloud *OpenStack, p *problems) {
	if !slices.Contains([]string{"", "public", "internal", "admin"}, cloud.Interface) {
		p.add(openStackPath+".interface", "must be public, internal or admin")
	}
	if cloud.Prefix != "" && !cloudNamePart.MatchString(cloud.Prefix) {
		p.add(openStackPath+".prefix", "must be at most 100 letters, digits and _.-")
	}
	if cloud.PublicKey != "" {
		// The text is not echoed: it may be a private key.
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(cloud.PublicKey)); err != nil || strings.Contains(strings.TrimSpace(cloud.PublicKey), "\n") {
			p.add(openStackPath+".publicKey", "is not an SSH public key: paste the one line of a .pub file")
		}
	}
	if s.Primary().ProviderNetwork && (cloud.ExternalNetwork != "" || len(cloud.FloatingIPPools) > 0) {
		p.add("networks[0].providerNetwork", "a provider network has no router or floating IP: remove externalNetwork and floatingIPPools")
	}
	if cloud.Router != "" && !s.Primary().Create && cloud.Kuryr == nil {
		p.add(openStackPath+".router", "muster makes no network to join to it: remove it, or set create on the first network")
	}
	if s.Primary().Create && len(cloud.FloatingIPPools) > 0 && cloud.ExternalNetwork == "" && cloud.Router == "" {
		p.add(openStackPath+".floatingIPPools", "floating IPs need a router: set externalNetwork or router")
	}
}

func validateCloudOverlays(s *Spec, cloud *OpenStack, p *problems) {
	ranges := slices.Clone(s.Networks)
	check := func(key string, cidr netip.Prefix) {
		path := openStackPath + "." + key
		if !cidr.Addr().Is4() || cidr != cidr.Masked() || cidr.Bits() > 28 {
			p.add(path, "must be an IPv4 range of /28 or larger, written with its first address")
		}
		for _, other := range ranges {
			if other.CIDR.Overlaps(cidr) {
				p.add(path, "%s overlaps %s (%s): choose another range", cidr, other.Name, other.CIDR)
			}
		}
		ranges = append(ranges, Network{Name: key, CIDR: cidr})
	}
	if cloud.Flannel != nil {
		check("flannel.cidr", cloud.Flannel.CIDR)
	}
	kuryr := cloud.Kuryr
	if kuryr == nil {
		return
	}
	check("kuryr.podCIDR", kuryr.PodCIDR)
	check("kuryr.serviceCIDR", kuryr.ServiceCIDR)
	if cloud.Flannel != nil {
		p.add(openStackPath+".kuryr", "a cluster has one pod network: remove kuryr or flannel")
	}
	if kuryr.Subports < 0 || kuryr.Subports > maxVLANSubports {
		p.add(openStackPath+".kuryr.subports", "must be from 0 to %d, as each takes a VLAN id", maxVLANSubports)
	}
	if !s.Primary().Create && cloud.Router == "" {
		p.add(openStackPath+".kuryr", "pods and nodes need a router in common: set router, or set create on the first network")
	}
}

func validateCloudBalancer(s *Spec, cloud *OpenStack, p *problems) {
	const path = openStackPath + ".loadBalancer"
	balancer := cloud.LoadBalancer
	if balancer == nil {
		return
	}
	if balancer.Name != "" && *balancer != (LoadBalancer{Name: balancer.Name}) {
		p.add(path+".name", "muster does not change an existing load balancer: remove name, or the other keys")
	}
	if address := balancer.Address; address.IsValid() && cloud.Kuryr != nil {
		p.add(path+".address", "under Kuryr it is the first service address: remove it")
	} else if address.IsValid() && !s.Primary().CIDR.Contains(address) {
		p.add(path+".address", "must lie in %s, the first network", s.Primary().CIDR)
	} else if address.IsValid() {
		s.checkChosen(s.Primary(), address, path+".address", p)
	}
	validateFloatingIP(s, balancer.FloatingIP, path, p)
}

func validateFloatingIP(s *Spec, wanted *bool, path string, p *problems) {
	if cloud := s.Provider.OpenStack; wanted != nil && *wanted && cloud.ExternalNetwork == "" && len(cloud.FloatingIPPools) == 0 {
		p.add(path+".floatingIP", "there is no pool to take one from: set externalNetwork or floatingIPPools under %s", openStackPath)
	}
}

func validateCloudNetwork(n Network, path string, p *problems) {
	hasPool := n.Pool != AddressPool{}
	switch {
	case n.Create && (n.Existing != "" || n.Subnet != "" || n.ProviderNetwork):
		p.add(path+".create", "existing, subnet and providerNetwork describe a network that is there already: remove them, or create")
	case !n.Create && (hasPool || len(n.Nameservers) > 0):
		p.add(path, "muster does not change an existing network: remove pool and nameservers, or set create")
	case n.Create && n.PortSecurity != nil && !*n.PortSecurity:
		p.add(path+".portSecurity", "a network that muster makes always has port security: remove portSecurity, or create")
	case n.ProviderNetwork && n.Subnet != "":
		p.add(path+".subnet", "Neutron picks the subnet of a provider network: remove subnet or providerNetwork")
	}
}

func validateCloudServer(role *Role, path string, p *problems) {
	if role.Image == "" {
		p.add(path+".image", "role %s has no image: give a name or id here or under defaults", role.Name)
	}
	switch flavor := role.Flavor; {
	case flavor.Name != "" && flavor != Flavor{Name: flavor.Name}:
		p.add(path+".flavor", "give either a name, or ram with an optional include")
	case flavor.Name == "" && flavor.RAM <= 0:
		p.add(path+".flavor", "role %s has no flavor: give a name, an id or {ram: MB}, here or under defaults", role.Name)
	}
	if slices.Contains(role.AvailabilityZone, "") {
		p.add(path+".availabilityZone", "has an empty entry: name a zone, or remove it")
	}
	switch group := role.ServerGroup; {
	case group.Name != "" && group.Policy != "":
		p.add(path+".serverGroup", "give either the name of an existing group, or the policy of a new one")
	case group.Policy != "" && !slices.Contains(serverGroupPolicies, group.Policy):
		p.add(path+".serverGroup.policy", "must be one of %s", strings.Join(serverGroupPolicies, ", "))
	case group != ServerGroup{} && role.SchedulerHints["group"] != "":
		p.add(path+".schedulerHints.group", "serverGroup sets this hint: remove one of them")
	}
	if role.HostType != "" && !cloudNamePart.MatchString(role.HostType) {
		p.add(path+".hostType", "must be a word such as etcd, lb or cns")
	}
}

func validateCloudDisks(role *Role, path string, p *problems) {
	if size := role.Volume.Size; size < 0 || size > maxVolumeGB {
		p.add(path+".volume.size", "must be from 1 to %d GB, or 0 for no volume", maxVolumeGB)
	}
	if slices.Contains(role.Volume.Zones(), "") {
		p.add(path+".volume.zone", "has an empty entry: name a zone, or remove it")
	}
	if role.BootVolume.Size < 0 {
		p.add(path+".bootVolume.size", "must be 1 GB or more, or 0 for the flavor's disk")
	}
}
