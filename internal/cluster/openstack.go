package cluster

import (
	"cmp"
	"maps"
	"net/netip"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// OpenStack makes each node a Nova server. Wherever a key names something in the cloud, an id will do too.
type OpenStack struct {
	// Cloud is an entry of the daemon's clouds.yaml. Without it, the daemon's `OS_*` variables apply.
	Cloud string `json:"cloud,omitempty" public:"true"`
	// Region overrides that of the credentials. A cloud with several regions needs one or the other.
	Region string `json:"region,omitempty" public:"true"`
	// Interface picks the services' endpoints, and overrides that of the credentials.
	Interface string `json:"interface,omitempty" oneof:"public,internal,admin"`
	// Prefix starts the names of what the nodes share, as in `<prefix>-net`. At most 100 characters. Default: the cluster's name.
	Prefix string `json:"prefix,omitempty" public:"true"`
	// ExternalNetwork is the gateway of the router that muster makes, and the default floating IP pool.
	ExternalNetwork string `json:"externalNetwork,omitempty" public:"true"`
	// Router is an existing router, to which the networks that muster makes are joined.
	Router string `json:"router,omitempty" public:"true"`
	// FloatingIPPools are external networks, tried in order. Default: ExternalNetwork.
	FloatingIPPools []string `json:"floatingIPPools,omitempty" public:"true"`
	// PublicKey is the line in a .pub file. It is uploaded as the key pair of each role that has no keyName.
	PublicKey string `json:"publicKey,omitempty" public:"true"`
	// CreateSecurityGroups is true unless set. When false, ports get only their role's securityGroups.
	CreateSecurityGroups *bool `json:"createSecurityGroups,omitempty"`
	// Ingress says who may connect from outside the cluster.
	Ingress Ingress `json:"ingress,omitzero"`
	// LoadBalancer puts an Octavia load balancer in front of the API. `{}` makes one on the first network.
	LoadBalancer *LoadBalancer `json:"loadBalancer,omitempty"`
	// Flannel gives masters and workers a data port without port security. `{}` turns it on.
	Flannel *Flannel `json:"flannel,omitempty"`
	// Kuryr gives masters and workers a trunk, and the cluster a pod network, a service network and a load balancer. `{}` turns it on. Not
	// with flannel.
	Kuryr *Kuryr `json:"kuryr,omitempty"`
}

// LoadBalancer is the Octavia load balancer in front of the API.
type LoadBalancer struct {
	// Name is an existing load balancer, whose pools the masters join. Not with the other keys. Without it, muster makes one.
	Name string `json:"name,omitempty" public:"true"`
	// Address is its fixed address, on the first network. Default: Octavia's choice.
	Address netip.Addr `json:"address,omitzero"`
	// Provider is Octavia's driver, such as amphora or ovn.
	Provider string `json:"provider,omitempty" public:"true"`
	// FloatingIP gives it a floating IP. Default: true, where the cluster has a pool.
	FloatingIP *bool `json:"floatingIP,omitempty"`
	// Filter has it keep the config port to the cluster, and the API to `ingress.api` and the cluster. Default: true.
	Filter *bool `json:"filter,omitempty"`
}

// Flannel gives masters and workers a data port without port security.
type Flannel struct {
	// CIDR is the data network's IPv4 range. Default: 10.128.0.0/14.
	CIDR netip.Prefix `json:"cidr,omitzero"`
}

// Kuryr gives masters and workers a trunk, and the cluster a pod and a service network.
type Kuryr struct {
	// PodCIDR is the pod network's IPv4 range. Default: 10.11.0.0/16.
	PodCIDR netip.Prefix `json:"podCIDR,omitzero"`
	// ServiceCIDR is the service network's IPv4 range, whose first address is the load balancer's. Default: 172.30.0.0/16.
	ServiceCIDR netip.Prefix `json:"serviceCIDR,omitzero"`
	// Subports is how many pod ports each trunk starts with, up to 4094. Default: 0.
	Subports int `json:"subports,omitempty"`
	// DeviceOwner is the owner that those ports are made with. Default: compute:kuryr.
	DeviceOwner string `json:"deviceOwner,omitempty" public:"true"`
}

// NetworkCloud holds a network's OpenStack keys.
type NetworkCloud struct {
	// Create makes the Neutron network and its subnet. Otherwise both are looked up.
	Create bool `json:"create,omitempty"`
	// Existing is the Neutron network to look up, when the cloud has another name for it.
	Existing string `json:"existing,omitempty" public:"true"`
	// Subnet picks an existing subnet, when its range alone does not.
	Subnet string `json:"subnet,omitempty" public:"true"`
	// ProviderNetwork means that fixed addresses are the public ones: no subnet, router or floating IP is involved.
	ProviderNetwork bool `json:"providerNetwork,omitempty"`
	// PortSecurity, when false, accepts an existing network that has no port security, where no security group applies. Default: true.
	PortSecurity *bool `json:"portSecurity,omitempty"`
	// Pool is where nodes without a fixed address get theirs, on a network that muster makes, with any provider.
	// Without it, the whole range is. The gateway and the fixed addresses are always left out.
	Pool AddressPool `json:"pool,omitzero"`
	// Nameservers are given out by DHCP, on a Neutron network that muster makes.
	Nameservers []netip.Addr `json:"nameservers,omitempty"`
}

// AddressPool is a range of addresses, both ends included.
type AddressPool struct {
	// Start is the pool's first address.
	Start netip.Addr `json:"start,omitzero"`
	// End is the pool's last address.
	End netip.Addr `json:"end,omitzero"`
}

// RoleCloud holds a role's OpenStack keys.
type RoleCloud struct {
	// Flavor is the servers' size, which the openstack provider needs.
	Flavor Flavor `json:"flavor,omitzero"`
	// FlavorChange says how a running server takes a new flavor. With resize it restarts and keeps its disks, and goes back to
	// the old flavor unless the node is then healthy. Default: replace.
	FlavorChange string `json:"flavorChange,omitempty" oneof:"replace,resize"`
	// ImageChange says how a running server takes a new image. With rebuild it keeps its id and its host, and loses its root disk
	// as a replaced one does. That needs Nova's API 2.57, and no bootVolume. Default: replace.
	ImageChange string `json:"imageChange,omitempty" oneof:"replace,rebuild"`
	// KeyName is an existing key pair.
	KeyName string `json:"keyName,omitempty" public:"true"`
	// AvailabilityZone spreads the role's nodes over its entries, by index. Default: Nova's choice.
	AvailabilityZone []string `json:"availabilityZone,omitempty" public:"true"`
	// SchedulerHints go to Nova. `%index%` in a value is the node's index.
	SchedulerHints map[string]string `json:"schedulerHints,omitempty"`
	// ServerGroup keeps the servers together or apart.
	ServerGroup ServerGroup `json:"serverGroup,omitzero"`
	// ConfigDrive passes user-data on a drive, for a network with no metadata service.
	ConfigDrive bool `json:"configDrive,omitempty"`
	// BootVolume is a root disk in Cinder, which goes when its server does.
	BootVolume BootVolume `json:"bootVolume,omitzero"`
	// Volume is each node's data volume, which outlives a replaced server.
	Volume Volume `json:"volume,omitzero"`
	// Volumes are each node's named volumes, which outlive a replaced server. A node has at most 16, with the one that volume gives.
	Volumes []NamedVolume `json:"volumes,omitempty"`
	// FixedIPs has a list for each network, read by a node's index, with any provider. It must cover every node of the role.
	FixedIPs map[string][]netip.Addr `json:"fixedIPs,omitempty"`
	// FloatingIP gives each node a floating IP. Default: true, where the cluster has a pool.
	FloatingIP *bool `json:"floatingIP,omitempty"`
	// SecurityGroups are existing groups, added to muster's.
	SecurityGroups []string `json:"securityGroups,omitempty" public:"true"`
	// HostType is the host-type of openshift-ansible, such as etcd, lb or cns, when the role's kind and name do not give it.
	HostType string `json:"hostType,omitempty" public:"true"`
	// NodeLabels are the node_labels metadata, and labels that `muster nodes --label` selects by. Default: a region.
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`
	// ServiceMetadata wins over the role's metadata and the cluster's.
	ServiceMetadata map[string]string `json:"serviceMetadata,omitempty"`
}

// Flavor picks a flavor. Plain text in the file sets Name, which may also be an id.
type Flavor struct {
	// Name is a flavor's name or id.
	Name string `json:"name,omitempty" public:"true" shorthand:"true"`
	// RAM picks the smallest flavor that has as many MB and can boot the image, in place of Name.
	RAM int `json:"ram,omitempty"`
	// Include limits that choice to flavors whose name contains this text.
	Include string `json:"include,omitempty" public:"true"`
}

// ServerGroup is made with Policy, or looked up by Name. Plain text in the file sets Name.
type ServerGroup struct {
	// Name is an existing group.
	Name string `json:"name,omitempty" public:"true" shorthand:"true"`
	// Policy has muster make a group, in place of Name.
	Policy string `json:"policy,omitempty" oneof:"affinity,anti-affinity,soft-affinity,soft-anti-affinity"`
}

// BootVolume is a root disk in Cinder, which goes when its server does. With no size, the flavor's disk is used.
type BootVolume struct {
	// Size is in GB. Without it, the flavor's disk is used.
	Size int `json:"size,omitempty"`
	// Type is Cinder's volume type. It needs Nova 2.67.
	Type string `json:"type,omitempty" public:"true"`
}

// Volume is a node's data volume, which outlives a replaced server. With no size, the node has none.
type Volume struct {
	// Size is in GB, up to 1024. Without it, the node has no data volume.
	Size int `json:"size,omitempty"`
	// Type is Cinder's volume type. Default: Cinder's choice.
	Type string `json:"type,omitempty" public:"true"`
	// Zone has Cinder's availability zones, which the role's nodes take in turn by index. Default: the server's, where Cinder has it.
	Zone string `json:"zone,omitempty" public:"true" list:"comma"`
}

// Zones returns the entries of Zone, which holds a list joined by commas.
func (v Volume) Zones() []string {
	if v.Zone == "" {
		return nil
	}
	zones := strings.Split(v.Zone, ",")
	for i := range zones {
		zones[i] = strings.TrimSpace(zones[i])
	}
	return zones
}

func defaultOpenStack(s *Spec) {
	cloud := s.Provider.OpenStack
	if cloud == nil {
		return
	}
	if flannel := cloud.Flannel; flannel != nil {
		flannel.CIDR = cmp.Or(flannel.CIDR, netip.MustParsePrefix("10.128.0.0/14"))
	}
	if kuryr := cloud.Kuryr; kuryr != nil {
		kuryr.PodCIDR = cmp.Or(kuryr.PodCIDR, netip.MustParsePrefix("10.11.0.0/16"))
		kuryr.ServiceCIDR = cmp.Or(kuryr.ServiceCIDR, netip.MustParsePrefix("172.30.0.0/16"))
		kuryr.DeviceOwner = cmp.Or(kuryr.DeviceOwner, "compute:kuryr")
		// Pods reach the API through the first service address, which is the load balancer's.
		cloud.LoadBalancer = cmp.Or(cloud.LoadBalancer, &LoadBalancer{})
	}
}

// Ingress says who may connect from outside the cluster. What it does not name is open to the cluster alone.
type Ingress struct {
	// SSH has the ranges that may use SSH and ping. Default: anywhere.
	SSH []netip.Prefix `json:"ssh,omitempty"`
	// API has the ranges that may reach the masters' API. Default: anywhere.
	API []netip.Prefix `json:"api,omitempty"`
	// Web has the ranges that may reach 80 and 443 on infra nodes. Default: anywhere.
	Web []netip.Prefix `json:"web,omitempty"`
	// Node has the ranges that may reach node ports and every role's own ports. Default: none.
	Node []netip.Prefix `json:"node,omitempty"`
	// Ports has up to 1000 entries, each of which opens a port of one role to ranges.
	Ports []IngressPort `json:"ports,omitempty"`
}

// IngressPort opens a port of one role in the security groups. It does not change the nodes' own firewall.
type IngressPort struct {
	// Role is the name of the role whose nodes have the port.
	Role string `json:"role" public:"true"`
	// Port is written as in a role's ports: 80, 53/udp or 30000-32767/tcp.
	Port setting.Port `json:"port"`
	// From has the ranges that may connect. Anywhere is 0.0.0.0/0 or ::/0.
	From []netip.Prefix `json:"from"`
}

// ServerMetadata returns a node's Nova metadata: what openshift-ansible's tools read, then the cluster's,
// the role's and the service's, each winning over those before it.
func (s *Spec) ServerMetadata(node Node) map[string]string {
	metadata := s.upstreamMetadata(node)
	maps.Copy(metadata, s.Metadata)
	maps.Copy(metadata, node.Role.Metadata)
	maps.Copy(metadata, node.Role.ServiceMetadata)
	return metadata
}

// Resizes reports whether a server of the role takes a new flavor in place.
func (r RoleCloud) Resizes() bool { return r.FlavorChange == "resize" }

// Rebuilds reports whether a server of the role takes a new image in place.
func (r RoleCloud) Rebuilds() bool { return r.ImageChange == "rebuild" }
