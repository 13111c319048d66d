package plan

// The kinds of the resources behind addresses that belong to no one node, in a provider that has them.
const (
	LoadBalancer = "load-balancer"
	VirtualIP    = "virtual-ip"
	// Member is a node's place in one pool of a load balancer.
	Member = "member"
)

// MemberKey returns the key of a node's place behind one front, which is a port of a load balancer.
func MemberKey(node, front string) Key { return Key{Member, node + "/" + front} }
