package names

import (
	"slices"

	"github.com/muster/muster/internal/wire"
)

// keptChanges is how far behind a node may be, and still be spared the whole table.
const keptChanges = 16

// Feed is the one hosts table that all uplinks share. Each change is encoded once, and an uplink keeps only an id.
// The zero value has no table.
type Feed struct {
	table wire.HostsTable
	// whole is made when first asked for.
	whole []byte
	// changes lead up to table, each from the id at its place in from.
	changes [][]byte
	from    []uint64
}

// Publish takes the newest table, and reports whether it differs from the last.
// Its id follows from its contents, so what a node holds stays good through a restart of the daemon.
func (f *Feed) Publish(table wire.HostsTable) bool {
	table.ID = table.Digest()
	if table.ID == f.table.ID {
		return false
	}
	if f.table.ID != 0 {
		stale := max(0, len(f.from)+1-keptChanges)
		// A message on its way may still hold the old list.
		f.changes = append(slices.Clone(f.changes[stale:]), table.Since(f.table))
		f.from = append(f.from[stale:], f.table.ID)
	}
	f.table, f.whole = table, nil
	return true
}

// Since returns the changes that a holder of one table lacks, which must not be altered, and the id that they lead to.
func (f *Feed) Since(id uint64) ([][]byte, uint64) {
	if id == f.table.ID || f.table.ID == 0 {
		return nil, id
	}
	for at, from := range slices.Backward(f.from) {
		if from == id {
			return f.changes[at:], f.table.ID
		}
	}
	if f.whole == nil {
		f.whole = f.table.Since(wire.HostsTable{})
	}
	return [][]byte{f.whole}, f.table.ID
}
