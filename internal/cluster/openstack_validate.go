package cluster

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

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

// cloudChecker checks the keys of the openstack provider.
type cloudChecker checker

// check leaves the keys of roles and networks alone under another provider, so that one file serves both.
func (c cloudChecker) check() {
	cloud := c.spec.Provider.OpenStack
	if cloud == nil || len(c.spec.Networks) == 0 {
		return
	}
	c.checkKeys(cloud)
	c.checkIngress(cloud)
	c.checkOverlays(cloud)
	c.checkBalancer(cloud)
	c.checkMetadata(c.spec.Metadata, "metadata")
	for i, network := range c.spec.Networks {
		c.checkNetwork(network, itemPath("networks", i))
	}
	for path, role := range c.spec.eachRole() {
		c.checkServer(role, path)
		c.checkDisks(role, path)
		c.checkRoleMetadata(role, path)
		c.checkFloatingIP(role.FloatingIP, path)
	}
}

func (c cloudChecker) checkKeys(cloud *OpenStack) {
	if !slices.Contains([]string{"", "public", "internal", "admin"}, cloud.Interface) {
		c.add(openStackPath+".interface", "must be public, internal or admin")
	}
	if cloud.Prefix != "" && !cloudNamePart.MatchString(cloud.Prefix) {
		c.add(openStackPath+".prefix", "must be at most 100 letters, digits and _.-")
	}
	if cloud.PublicKey != "" {
		// The text is not echoed: it may be a private key.
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(cloud.PublicKey)); err != nil || strings.Contains(strings.TrimSpace(cloud.PublicKey), "\n") {
			c.add(openStackPath+".publicKey", "is not an SSH public key: paste the one line of a .pub file")
		}
	}
	if c.spec.Primary().ProviderNetwork && (cloud.ExternalNetwork != "" || len(cloud.FloatingIPPools) > 0) {
		c.add("networks[0].providerNetwork", "a provider network has no router or floating IP: remove externalNetwork and floatingIPPools")
	}
	if cloud.Router != "" && !c.spec.Primary().Create && cloud.Kuryr == nil {
		c.add(openStackPath+".router", "muster makes no network to join to it: remove it, or set create on the first network")
	}
	if c.spec.Primary().Create && len(cloud.FloatingIPPools) > 0 && cloud.ExternalNetwork == "" && cloud.Router == "" {
		c.add(openStackPath+".floatingIPPools", "floating IPs need a router: set externalNetwork or router")
	}
}

func (c cloudChecker) checkOverlays(cloud *OpenStack) {
	ranges := slices.Clone(c.spec.Networks)
	check := func(key string, cidr netip.Prefix) {
		path := openStackPath + "." + key
		if !cidr.Addr().Is4() || cidr != cidr.Masked() || cidr.Bits() > 28 {
			c.add(path, "must be an IPv4 range of /28 or larger, written with its first address")
		}
		for _, other := range ranges {
			if other.CIDR.Overlaps(cidr) {
				c.add(path, "%s overlaps %s (%s): choose another range", cidr, other.Name, other.CIDR)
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
		c.add(openStackPath+".kuryr", "a cluster has one pod network: remove kuryr or flannel")
	}
	if kuryr.Subports < 0 || kuryr.Subports > maxVLANSubports {
		c.add(openStackPath+".kuryr.subports", "must be from 0 to %d, as each takes a VLAN id", maxVLANSubports)
	}
	if !c.spec.Primary().Create && cloud.Router == "" {
		c.add(openStackPath+".kuryr", "pods and nodes need a router in common: set router, or set create on the first network")
	}
}

func (c cloudChecker) checkBalancer(cloud *OpenStack) {
	const path = openStackPath + ".loadBalancer"
	balancer := cloud.LoadBalancer
	if balancer == nil {
		return
	}
	if balancer.Name != "" && *balancer != (LoadBalancer{Name: balancer.Name}) {
		c.add(path+".name", "muster does not change an existing load balancer: remove name, or the other keys")
	}
	if address := balancer.Address; address.IsValid() && cloud.Kuryr != nil {
		c.add(path+".address", "under Kuryr it is the first service address: remove it")
	} else if address.IsValid() && !c.spec.Primary().CIDR.Contains(address) {
		c.add(path+".address", "must lie in %s, the first network", c.spec.Primary().CIDR)
	} else if address.IsValid() {
		addressChecker(c).checkChosen(c.spec.Primary(), address, path+".address")
	}
	c.checkFloatingIP(balancer.FloatingIP, path)
}

func (c cloudChecker) checkFloatingIP(wanted *bool, path string) {
	if cloud := c.spec.Provider.OpenStack; wanted != nil && *wanted && cloud.ExternalNetwork == "" && len(cloud.FloatingIPPools) == 0 {
		c.add(path+".floatingIP", "there is no pool to take one from: set externalNetwork or floatingIPPools under %s", openStackPath)
	}
}

func (c cloudChecker) checkNetwork(n Network, path string) {
	hasPool := n.Pool != AddressPool{}
	switch {
	case n.Create && (n.Existing != "" || n.Subnet != "" || n.ProviderNetwork):
		c.add(path+".create", "existing, subnet and providerNetwork describe a network that is there already: remove them, or create")
	case !n.Create && (hasPool || len(n.Nameservers) > 0):
		c.add(path, "muster does not change an existing network: remove pool and nameservers, or set create")
	case n.Create && n.PortSecurity != nil && !*n.PortSecurity:
		c.add(path+".portSecurity", "a network that muster makes always has port security: remove portSecurity, or create")
	case n.ProviderNetwork && n.Subnet != "":
		c.add(path+".subnet", "Neutron picks the subnet of a provider network: remove subnet or providerNetwork")
	}
}

func (c cloudChecker) checkServer(role *Role, path string) {
	if role.Image == "" {
		c.add(path+".image", "role %s has no image: give a name or id here or under defaults", role.Name)
	}
	switch flavor := role.Flavor; {
	case flavor.Name != "" && flavor != Flavor{Name: flavor.Name}:
		c.add(path+".flavor", "give either a name, or ram with an optional include")
	case flavor.Name == "" && flavor.RAM <= 0:
		c.add(path+".flavor", "role %s has no flavor: give a name, an id or {ram: MB}, here or under defaults", role.Name)
	}
	if slices.Contains(role.AvailabilityZone, "") {
		c.add(path+".availabilityZone", "has an empty entry: name a zone, or remove it")
	}
	switch group := role.ServerGroup; {
	case group.Name != "" && group.Policy != "":
		c.add(path+".serverGroup", "give either the name of an existing group, or the policy of a new one")
	case group.Policy != "" && !slices.Contains(serverGroupPolicies, group.Policy):
		c.add(path+".serverGroup.policy", "must be one of %s", strings.Join(serverGroupPolicies, ", "))
	case group != ServerGroup{} && role.SchedulerHints["group"] != "":
		c.add(path+".schedulerHints.group", "serverGroup sets this hint: remove one of them")
	}
	if role.HostType != "" && !cloudNamePart.MatchString(role.HostType) {
		c.add(path+".hostType", "must be a word such as etcd, lb or cns")
	}
}

func (c cloudChecker) checkDisks(role *Role, path string) {
	if size := role.Volume.Size; size < 0 || size > maxVolumeGB {
		c.add(path+".volume.size", "must be from 1 to %d GB, or 0 for no volume", maxVolumeGB)
	}
	if slices.Contains(role.Volume.Zones(), "") {
		c.add(path+".volume.zone", "has an empty entry: name a zone, or remove it")
	}
	for i, v := range role.Volumes {
		if v.Size < 1 || v.Size > maxVolumeGB {
			c.add(itemPath(path+".volumes", i)+".size", "must be from 1 to %d GB", maxVolumeGB)
		}
		if slices.Contains(v.Volume().Zones(), "") {
			c.add(itemPath(path+".volumes", i)+".zone", "has an empty entry: name a zone, or remove it")
		}
	}
	if role.BootVolume.Size < 0 {
		c.add(path+".bootVolume.size", "must be 1 GB or more, or 0 for the flavor's disk")
	}
	if role.BootVolume.Size > 0 && role.Rebuilds() {
		c.add(path+".imageChange", "a server with a bootVolume cannot be rebuilt: use replace, which keeps its addresses and other volumes too")
	}
}

// maxIngressPorts is ten times the number of rules that a project may have by default.
const maxIngressPorts = 1000

func (c cloudChecker) checkIngress(cloud *OpenStack) {
	const path = openStackPath + ".ingress.ports"
	openings := cloud.Ingress.Ports
	if len(openings) > maxIngressPorts {
		c.add(path, "has %d entries, and the limit is %d: join neighbouring ports, as in 8000-8099", len(openings), maxIngressPorts)
		return
	}
	if len(openings) > 0 && cloud.CreateSecurityGroups != nil && !*cloud.CreateSecurityGroups {
		c.add(path, "muster makes no security group to open them in: remove ports, or createSecurityGroups")
	}
	for i, opening := range openings {
		at := itemPath(path, i)
		if opening.Role == "" {
			c.add(at+".role", "is missing; name the role whose nodes have the port")
		} else if !slices.ContainsFunc(c.spec.Roles, func(r Role) bool { return strings.EqualFold(r.Name, opening.Role) }) {
			c.add(at+".role", "there is no role %s: name one of those under roles", quoted(opening.Role))
		}
		const noRange = "needs the ranges that may connect, such as 10.0.0.0/24, or 0.0.0.0/0 for anywhere"
		if len(opening.From) == 0 {
			c.add(at+".from", noRange)
		}
		for j, from := range opening.From {
			if !from.IsValid() { // at the item's own path, so that one which could not be read is reported once
				c.add(itemPath(at+".from", j), noRange)
			}
		}
	}
}

// Nova's limits on metadata. Of its 128 items, muster keeps some for its marks.
const (
	maxMetadataLength = 255
	maxMetadataItems  = 120
)

var metadataKey = text.NewPattern(`^[a-zA-Z0-9_:. -]{1,255}$`)

func (c cloudChecker) checkMetadata(metadata map[string]string, path string) {
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		switch length := utf8.RuneCountInString(metadata[key]); {
		case !metadataKey.MatchString(key):
			c.add(path+"."+key, "Nova takes keys of 1 to 255 letters, digits, spaces and _:.- only: rename it")
		case strings.HasPrefix(key, "muster:"):
			c.add(path+"."+key, "keys that start with muster: are muster's own marks: rename it")
		case length > maxMetadataLength:
			c.add(path+"."+key, "has %d characters, and Nova takes %d: shorten it", length, maxMetadataLength)
		}
	}
}

func (c cloudChecker) checkRoleMetadata(role *Role, path string) {
	c.checkMetadata(role.Metadata, path+".metadata")
	c.checkMetadata(role.ServiceMetadata, path+".serviceMetadata")
	if items := len(c.spec.ServerMetadata(Node{Role: role})); items > maxMetadataItems {
		c.add(path+".metadata", "comes to %d items with the cluster's and muster's, and %d fit on a server: remove some", items, maxMetadataItems)
	}
	derived := c.spec.upstreamMetadata(Node{Role: role})
	for _, key := range slices.Sorted(maps.Keys(derived)) {
		if length := utf8.RuneCountInString(derived[key]); length > maxMetadataLength {
			at := path
			if key == "node_labels" {
				at += ".nodeLabels"
			}
			c.add(at, "the metadata item %s would have %d characters, and Nova takes %d: shorten what it is made from", key, length, maxMetadataLength)
		}
	}
}
