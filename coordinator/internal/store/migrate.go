package store

import (
	"encoding/json"
	"net/netip"

	bolt "go.etcd.io/bbolt"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/cluster"
)

// fromFormat1 converts what was read from a store of format 1, and returns the batch that brings the file to the present format.
// The first Write commits that with its own changes. So opening writes nothing, and a kill leaves one format or the other, whole.
func (c *Contents) fromFormat1(tx *bolt.Tx) (migration batch, err error) {
	if c.Desired != nil { // it had each file's contents in every place where the file is used
		*c.Desired = new(desired.Files).Share(*c.Desired)
	}
	for i := range c.Nodes {
		n := &c.Nodes[i]
		if err := nameOperation(&n.Turn, tx.Bucket(nodesBucket).Get([]byte(n.Name))); err != nil {
			return migration, err
		}
	}
	var balancer *netip.Addr // that of the API was the only shared address
	if err := get(tx.Bucket(metaBucket), []byte("balancer"), &balancer); err != nil {
		return migration, err
	}
	if balancer != nil && balancer.IsValid() {
		c.Shared = &cluster.SharedIPs{cluster.BalancerKey(cluster.APIBalancer): {Address: *balancer}}
	}
	migration.add(Contents{Desired: c.Desired, Nodes: c.Nodes, Shared: c.Shared}, nil)
	return migration, migration.err
}

// nameOperation completes a turn from its node's record in format 1, which had a boolean for each operation but new settings.
func nameOperation(t *rollout.Turn, record []byte) error {
	var old struct {
		Turn struct{ NewServer, Agent, Restore bool }
	}
	err := json.Unmarshal(record, &old)
	t.Soak = old.Turn.Restore // a turn of another operation could gain it midway
	switch {
	case old.Turn.NewServer:
		t.Operation = rollout.OpReplace
	case old.Turn.Agent:
		t.Operation = rollout.OpUpgrade
	case old.Turn.Restore:
		t.Operation = rollout.OpRestoreDrift
	case t.Open() || t.Unproven:
		t.Operation = rollout.OpSettings
	}
	return err
}
