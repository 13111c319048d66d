package openstack

import (
	"net/netip"

	"github.com/muster/muster/coordinator/internal/provider/openstack/firewall"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// Profile says what the software on a cluster needs from the cloud.
type Profile func(*cluster.Spec) Design

// Design is what a profile adds to the cluster file's own networks, ports and rules. Its functions must be set.
type Design struct {
	// Networks are made besides the file's. Those with a gateway are joined to the router.
	Networks []Network
	// Roles has an entry for each of the file's, by name.
	Roles map[string]Role
	Pods  Pods
	// Balancers are made besides the file's loadBalancers.
	Balancers []Balancer
	// Rules adds the rules of the roles' groups. FirstRules adds all that the first release made.
	Rules, FirstRules func(*firewall.Book)
	// Metadata returns the items of a node's server.
	Metadata func(cluster.Node) map[string]string
	// Claims reports whether a server's items say that it is a node of a cluster with this one's name.
	Claims func(node string, metadata map[string]string) bool
}

// Network describes a network and subnet to make.
type Network struct {
	// Name is the one in plans. Suffix follows the cluster's prefix in the cloud's names.
	Name, Suffix string
	CIDR         netip.Prefix
	Gateway      netip.Addr
	Pools        []cluster.AddressPool
	NoDHCP       bool
	// Unguarded turns port security off.
	Unguarded bool
}

// Role is what a role's nodes have.
type Role struct {
	// Groups are its security groups, besides the common one and its own.
	Groups []string
	// Networks are those of the design's on which a node has a port, with no security groups.
	Networks []Network
	// Trunk makes a node's first port a trunk to the pods' network.
	Trunk          bool
	VolumeMetadata map[string]string
	// Quorum names the quorum that the nodes are members of, if any. Members are kept on separate hosts.
	Quorum string
}

// Pods describes workloads that have addresses of their own in the cloud. The zero value has none.
type Pods struct {
	// Ranges count as the cluster's own.
	Ranges []netip.Prefix
	// Each trunk has Subports ports on Network, in the security group Group.
	Network, Group, DeviceOwner string
	Subports                    int
}

// Balancer describes a load balancer.
type Balancer struct {
	// Name is the one in plans, and Key is where the cluster file describes it.
	Name, Key string
	// Unfiltered says how to do without a filter on sources, after "set KEY.".
	Unfiltered string
	// Existing names one that muster did not make, whose pools the members join.
	Existing string
	// Provider is Octavia's driver, or empty for the cloud's default.
	Provider string
	// Network, if set, is one of the design's, in place of the primary network. Address may be left to Octavia.
	Network    string
	Address    netip.Addr
	FloatingIP bool
	Fronts     []Front
	// Members names the roles whose nodes stand behind each front.
	Members []string
	// FollowsReadiness means that the members follow the request's Pooling. Otherwise each node is one, and the monitors alone decide.
	FollowsReadiness bool
	// Group is the security group that decides who may connect, where the driver keeps the client's address.
	Group string
}

// Front is a port of a load balancer.
type Front struct {
	// Name tells it from the fronts of every load balancer.
	Name       string
	Port       setting.Port
	MemberPort int
	// Sources are the ranges that may connect. With none, anyone may.
	Sources []netip.Prefix
}
