package store

import (
	bolt "go.etcd.io/bbolt"

	"github.com/muster/muster/coordinator/internal/desired"
)

// fromFormat1 converts what was read from a store of format 1, and returns the batch that brings the file to the present format.
// The first Write commits that with its own changes. So opening writes nothing, and a kill leaves one format or the other, whole.
func (c *Contents) fromFormat1(tx *bolt.Tx) (migration batch, err error) {
	if c.Desired != nil { // it had each file's contents in every place where the file is used
		*c.Desired = new(desired.Files).Share(*c.Desired)
	}
	migration.add(Contents{Desired: c.Desired, Nodes: c.Nodes}, nil)
	return migration, migration.err
}
