package cluster

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/internal/setting"
)

// SharedAddresses holds the addresses that belong to no one node.
type SharedAddresses struct {
	// LoadBalancers gives names to up to 64 Octavia load balancers, each in front of a role. Only the openstack provider makes them.
	LoadBalancers map[string]Balancer `json:"loadBalancers,omitempty"`
	// VirtualIPs gives names to up to 64 addresses that the nodes of some roles may pass among themselves, as keepalived does.
	VirtualIPs map[string]VirtualIP `json:"virtualIPs,omitempty"`
}

// RoleAddresses holds what a role's nodes may use besides their own addresses.
type RoleAddresses struct {
	// AllowedAddresses are ranges or addresses, such as those of pods, that the nodes may send from and receive for. Each is allowed on
	// the role's network that holds it, or else on the primary. At most 10 on one network, with the role's virtual IPs.
	AllowedAddresses []setting.Range `json:"allowedAddresses,omitempty"`
}

// Balancer is a load balancer on the primary network, with the nodes of one role behind it.
type Balancer struct {
	// Role names the role whose nodes are its members.
	Role string `json:"role" public:"true"`
	// Ports lists 1 to 32 ports that it serves, as in 443, 53/udp or `{port: 80, memberPort: 8080}`. They are opened on the members too.
	Ports []BalancedPort `json:"ports"`
	// From has who may connect: ranges, roles, cluster or anywhere. The primary network always may. Default: anywhere with a floating IP,
	// and else cluster.
	From []PortSource `json:"from,omitzero" public:"true"`
	// FloatingIP gives it a floating IP. Default: false.
	FloatingIP bool `json:"floatingIP,omitempty"`
	// Address is its fixed address. Default: Octavia's choice.
	Address netip.Addr `json:"address,omitzero"`
	// Provider is Octavia's driver, such as amphora or ovn. Default: the cloud's.
	Provider string `json:"provider,omitempty" public:"true"`
	// DrainTime is how long a node is out of the pools before its turn in a rollout, for its requests to end. Default: 10s.
	DrainTime setting.Duration `json:"drainTime,omitempty"`
}

// BalancedPort is one port of a load balancer. Plain text in the file sets Port.
type BalancedPort struct {
	// Port is where clients connect, as in 443 or 53/udp.
	Port setting.Port `json:"port" shorthand:"true"`
	// Protocol is tcp or udp. Default: tcp, or what follows the slash in Port.
	Protocol setting.Protocol `json:"protocol,omitempty"`
	// MemberPort is where the nodes listen. Default: the same number.
	MemberPort int `json:"memberPort,omitempty"`
}

// VirtualIP is an address that is reserved for some roles. Their own software decides which node has it.
type VirtualIP struct {
	// Roles names the roles whose nodes may have it. VRRP is opened among them.
	Roles []string `json:"roles" public:"true"`
	// Network is the network that it is on, as each of the roles must be. Default: the primary.
	Network string `json:"network,omitempty" public:"true"`
	// Address is the address. Default: Neutron's choice. The other providers need one.
	Address netip.Addr `json:"address,omitzero"`
	// FloatingIP gives it a floating IP, on the primary network of the openstack provider. Default: false.
	FloatingIP bool `json:"floatingIP,omitempty"`
}

// APIBalancer is the name of the load balancer that provider.openstack.loadBalancer describes.
const APIBalancer = "api"

const defaultDrainTime = 10 * time.Second

// Drain returns DrainTime, or its default.
func (b Balancer) Drain() time.Duration { return cmp.Or(time.Duration(b.DrainTime), defaultDrainTime) }

// Name tells the port from the load balancer's others, in the names of resources.
func (p BalancedPort) Name() string { return strconv.Itoa(p.Port.From) + "-" + p.Port.Protocol }

// OnMember returns the port that the nodes listen on.
func (p BalancedPort) OnMember() setting.Port {
	number := cmp.Or(p.MemberPort, p.Port.From)
	return setting.Port{From: number, To: number, Protocol: p.Port.Protocol}
}

// NetworkOfVirtualIP returns the network that a virtual IP is on, and reports whether the file has it.
func (s *Spec) NetworkOfVirtualIP(v VirtualIP) (Network, bool) {
	name := cmp.Or(v.Network, s.Primary().Name)
	if at := slices.IndexFunc(s.Networks, func(n Network) bool { return n.Name == name }); at >= 0 {
		return s.Networks[at], true
	}
	return Network{}, false
}

// BalancersOf names the load balancers that are made in front of a role, sorted.
func (s *Spec) BalancersOf(role string) (names []string) {
	for name, b := range s.LoadBalancers {
		if b.Role == role && s.Provider.OpenStack != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// VirtualIPsOf names the virtual IPs that a role's nodes may have on a network, sorted.
func (s *Spec) VirtualIPsOf(role *Role, network string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.VirtualIPs)), func(name string) bool {
		v := s.VirtualIPs[name]
		return !slices.Contains(v.Roles, role.Name) || cmp.Or(v.Network, s.Primary().Name) != network
	})
}

// AllowedAddressesOf returns those of a role's allowed addresses that go on a network.
func (s *Spec) AllowedAddressesOf(role *Role, network string) (ranges []netip.Prefix) {
	for _, allowed := range role.AllowedAddresses {
		home := s.Primary().Name
		for _, n := range s.NetworksOf(role) {
			if n.CIDR.Contains(allowed.Addr()) && n.CIDR.Bits() <= allowed.Bits() && !n.Unattached {
				home = n.Name
			}
		}
		if home == network && !slices.Contains(ranges, allowed.Prefix) {
			ranges = append(ranges, allowed.Prefix)
		}
	}
	return ranges
}

// chosenAddress is an address that the file gives to a load balancer or a virtual IP, and the key that does.
type chosenAddress struct {
	address netip.Addr
	path    string
}

// chosenAddresses returns them in a fixed order.
func (s *Spec) chosenAddresses() (all []chosenAddress) {
	if cloud := s.Provider.OpenStack; cloud != nil && cloud.LoadBalancer != nil {
		all = append(all, chosenAddress{cloud.LoadBalancer.Address, openStackPath + ".loadBalancer.address"})
	}
	for _, name := range slices.Sorted(maps.Keys(s.LoadBalancers)) {
		all = append(all, chosenAddress{s.LoadBalancers[name].Address, "loadBalancers." + name + ".address"})
	}
	for _, name := range slices.Sorted(maps.Keys(s.VirtualIPs)) {
		all = append(all, chosenAddress{s.VirtualIPs[name].Address, "virtualIPs." + name + ".address"})
	}
	return slices.DeleteFunc(all, func(c chosenAddress) bool { return !c.address.IsValid() })
}

// SharedIPs has the addresses that have been given to load balancers and virtual IPs, by BalancerKey or VirtualIPKey.
type SharedIPs map[string]SharedIP

// SharedIP is the address of a load balancer or a virtual IP, with its floating IP if it has one.
type SharedIP struct {
	Address    netip.Addr `json:"address"`
	FloatingIP netip.Addr `json:"floatingIP,omitzero"`
}

// BalancerKey returns the name of a load balancer in SharedIPs.
func BalancerKey(name string) string { return "load balancer " + name }

// VirtualIPKey returns the name of a virtual IP in SharedIPs.
func VirtualIPKey(name string) string { return "virtual IP " + name }
