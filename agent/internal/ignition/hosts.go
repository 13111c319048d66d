package ignition

import (
	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition/tree"
)

// keepHostsInode writes a node's new /etc/hosts ahead of the commit, whose rename would hide it from the containers
// that bind-mount the file. The mode and owner are left to the commit.
func (p *plan) keepHostsInode() error {
	if !p.Hold && !p.live() {
		return nil
	}
	for _, change := range p.tree.Changes() {
		if change.Path != hostsPath || !change.Replaced || change.Old.Kind != tree.File || change.New.Kind != tree.File {
			continue
		}
		node := change.New
		if _, err := host.EditShared(p.Host, hostsPath, func(string) string { return string(node.Data) }); err != nil {
			return err
		}
		node.Data = nil
		return p.tree.Put(hostsPath, node)
	}
	return nil
}
