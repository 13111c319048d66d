package provider

import (
	"context"

	"github.com/muster/muster/internal/cluster"
)

// Pooler is a Provider that makes load balancers.
type Pooler interface {
	// EnableMembers lets some members of a load balancer, by id, take new connections or not, and returns once that holds.
	// It changes only those that differ, and passes over those that are gone.
	EnableMembers(ctx context.Context, c Cluster, balancerID string, enabled map[string]bool) error
}

// FrontName names a port of one of the file's loadBalancers. The slash keeps it apart from a profile's.
func FrontName(balancer string, port cluster.BalancedPort) string {
	return balancer + "/" + port.Name()
}
