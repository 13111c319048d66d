package node

import (
	"cmp"
	"slices"
)

// coordinators returns the addresses that the node was last told, the last that worked, in case that was a mistake, those in
// its config, which an operator can edit, and any from gossip. That is only hearsay, but costs a handshake at worst.
func (n *node) coordinators() []string {
	told, standbys := n.config.Coordinator, n.config.Standbys
	n.locked(func() {
		if a := n.assigned.Assignment; a != nil {
			told = a.Coordinator
		}
		if n.directory != nil {
			standbys = n.directory.Standbys
		}
	})
	return distinct(slices.Concat([]string{told, n.reached}, standbys, []string{n.config.Coordinator, n.gossip.Hint()}))
}

func distinct(addresses []string) (each []string) {
	for _, address := range addresses {
		if address != "" && !slices.Contains(each, address) {
			each = append(each, address)
		}
	}
	return each
}

// reachedAt notes where the uplink has opened. If the node was never told that address, nor were its peers.
func (n *node) reachedAt(address string) {
	n.gossip.SetCoordinator(address) // this drops the hint
	if !slices.Contains(n.coordinators(), address) {
		n.gossip.SpreadCoordinator()
	}
	if address != cmp.Or(n.reached, n.config.Coordinator) {
		n.reached = address
		n.saveOrLog(reachedFile, "the coordinator's address", address)
	}
}
