package cluster

import (
	"cmp"
	"net/netip"
)

// OpenStack makes each node a Nova server. Wherever a key names something in the cloud, an id will do too.
type OpenStack struct {
	// Cloud is an entry of the daemon's clouds.yaml. Without it, the daemon's OS_* variables apply.
	Cloud string `json:"cloud,omitempty"`
	// Region and Interface override those of the credentials.
	Region    string `json:"region,omitempty"`
	Interface string `json:"interface,omitempty"`
	// Prefix starts the names of what the nodes share, as in <prefix>-net. Without it, the cluster's name does.
	Prefix string `json:"prefix,omitempty"`
	// ExternalNetwork is the gateway of the router that muster makes, and the default floating IP pool.
	ExternalNetwork string `json:"externalNetwork,omitempty"`
	// Router is an existing router, to which the networks that muster makes are joined.
	Router string `json:"router,omitempty"`
	// FloatingIPPools are external networks, tried in order.
	FloatingIPPools []string `json:"floatingIPPools,omitempty"`
	// PublicKey is uploaded as the key pair of each role that has no keyName.
	PublicKey string `json:"publicKey,omitempty"`
	// CreateSecurityGroups is true unless set. When false, ports get only their role's securityGroups.
	CreateSecurityGroups *bool         `json:"createSecurityGroups,omitempty"`
	Ingress              Ingress       `json:"ingress,omitzero"`
	LoadBalancer         *LoadBalancer `json:"loadBalancer,omitempty"`
	Flannel              *Flannel      `json:"flannel,omitempty"`
	Kuryr                *Kuryr        `json:"kuryr,omitempty"`
}

// Ingress says who may connect from outside the cluster. An empty list means anyone.
type Ingress struct {
	// SSH covers ping too.
	SSH []netip.Prefix `json:"ssh,omitempty"`
	API []netip.Prefix `json:"api,omitempty"`
	// Node covers node ports and each role's own ports.
	Node []netip.Prefix `json:"node,omitempty"`
}

// LoadBalancer is the Octavia load balancer in front of the API.
type LoadBalancer struct {
	// Name is an existing load balancer, whose pools the masters join. Without it, muster makes one.
	Name    string     `json:"name,omitempty"`
	Address netip.Addr `json:"address,omitzero"`
	// Provider is Octavia's driver, such as amphora or ovn.
	Provider string `json:"provider,omitempty"`
	// FloatingIP is true unless set, where the cluster has a pool.
	FloatingIP *bool `json:"floatingIP,omitempty"`
}

// Flannel gives masters and workers a data port without port security.
type Flannel struct {
	CIDR netip.Prefix `json:"cidr,omitzero"`
}

// Kuryr gives masters and workers a trunk, and the cluster a pod and a service network.
type Kuryr struct {
	PodCIDR     netip.Prefix `json:"podCIDR,omitzero"`
	ServiceCIDR netip.Prefix `json:"serviceCIDR,omitzero"`
	// Subports is how many pod ports each trunk starts with.
	Subports    int    `json:"subports,omitempty"`
	DeviceOwner string `json:"deviceOwner,omitempty"`
}

// NetworkCloud holds a network's OpenStack keys.
type NetworkCloud struct {
	// Create makes the network and its subnet. Otherwise both are looked up.
	Create bool `json:"create,omitempty"`
	// Existing is the network to look up, when the cloud has another name for it.
	Existing string `json:"existing,omitempty"`
	// Subnet picks an existing subnet, when its range alone does not.
	Subnet string `json:"subnet,omitempty"`
	// ProviderNetwork means that fixed addresses are the public ones: no subnet, router or floating IP is involved.
	ProviderNetwork bool `json:"providerNetwork,omitempty"`
	// Pool is where nodes without a fixed address get theirs, on a network that muster makes, with any provider.
	// Without it, the whole range is. The gateway and the fixed addresses are always left out.
	Pool AddressPool `json:"pool,omitzero"`
	// Nameservers are given out by DHCP, on a Neutron network that muster makes.
	Nameservers []netip.Addr `json:"nameservers,omitempty"`
}

// AddressPool is a range of addresses, both ends included.
type AddressPool struct {
	Start netip.Addr `json:"start,omitzero"`
	End   netip.Addr `json:"end,omitzero"`
}

// RoleCloud holds a role's OpenStack keys.
type RoleCloud struct {
	Flavor  Flavor `json:"flavor,omitzero"`
	KeyName string `json:"keyName,omitempty"`
	// AvailabilityZone spreads the role's nodes over its entries, by index.
	AvailabilityZone []string `json:"availabilityZone,omitempty"`
	// SchedulerHints have %index% expanded in their values.
	SchedulerHints map[string]string `json:"schedulerHints,omitempty"`
	ServerGroup    ServerGroup       `json:"serverGroup,omitzero"`
	ConfigDrive    bool              `json:"configDrive,omitempty"`
	BootVolume     BootVolume        `json:"bootVolume,omitzero"`
	Volume         Volume            `json:"volume,omitzero"`
	// FixedIPs has a list for each network, read by a node's index, with any provider. It must cover every node of the role.
	FixedIPs map[string][]netip.Addr `json:"fixedIPs,omitempty"`
	// FloatingIP is true unless set, where the cluster has a pool.
	FloatingIP *bool `json:"floatingIP,omitempty"`
	// SecurityGroups are existing groups, added to muster's.
	SecurityGroups []string `json:"securityGroups,omitempty"`
	// HostType is the host-type of openshift-ansible, when the role's kind and name do not give it.
	HostType   string            `json:"hostType,omitempty"`
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`
	// ServiceMetadata wins over the role's metadata and the cluster's.
	ServiceMetadata map[string]string `json:"serviceMetadata,omitempty"`
}

// Flavor picks a flavor. Plain text in the file sets Name, which may also be an id.
type Flavor struct {
	Name string `json:"name,omitempty"`
	// RAM, in MB, picks the smallest flavor that has as much and whose name contains Include.
	RAM     int    `json:"ram,omitempty"`
	Include string `json:"include,omitempty"`
}

func (f *Flavor) setShorthand(text string) { f.Name = text }

// ServerGroup is made with Policy, or looked up by Name. Plain text in the file sets Name.
type ServerGroup struct {
	Name   string `json:"name,omitempty"`
	Policy string `json:"policy,omitempty"`
}

func (g *ServerGroup) setShorthand(text string) { g.Name = text }

// BootVolume is a root disk in Cinder, which goes when its server does. With no size, the flavor's disk is used.
type BootVolume struct {
	// Size is in GB.
	Size int    `json:"size,omitempty"`
	Type string `json:"type,omitempty"`
}

// Volume is a node's data volume, which outlives a replaced server. With no size, the node has none.
type Volume struct {
	// Size is in GB.
	Size int    `json:"size,omitempty"`
	Type string `json:"type,omitempty"`
	// Zone is Cinder's availability zone, which need not be the server's.
	Zone string `json:"zone,omitempty"`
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
