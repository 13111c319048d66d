package provider

import "github.com/muster/muster/internal/cluster"

// Wish is what should become of a node's members in the pools of the file's loadBalancers.
//
// A node leaves a pool by the deletion of its member. Octavia's OVN driver does not serve a member again that was only disabled,
// if its pool has a monitor, and may serve one that still is.
type Wish int

// The wishes.
const (
	// AsTheyAre makes no member, and deletes none.
	AsTheyAre Wish = iota
	InPools
	OutOfPools
)

// WishFor returns what Pooling does, or InPools without it.
func (c Cluster) WishFor(node string) Wish {
	if c.Pooling == nil {
		return InPools
	}
	return c.Pooling(node)
}

// FrontName names a port of one of the file's loadBalancers. The slash keeps it apart from a profile's.
func FrontName(balancer string, port cluster.BalancedPort) string {
	return balancer + "/" + port.Name()
}
