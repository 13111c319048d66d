package node

import (
	"log/slog"

	"github.com/muster/muster/internal/wire"
)

const hostsFile = "hosts"

// takeHosts follows a message's changes to the hosts block. After an error, the next uplink brings what is missing.
func (n *node) takeHosts(down wire.Down) (err error) {
	if down.Hosts == nil && down.Directory == nil {
		return nil
	}
	var table wire.HostsTable
	directory := down.Directory
	n.locked(func() {
		table = n.hostsTable
		if directory == nil {
			directory = n.directory
		}
	})
	for _, change := range down.Hosts {
		table, err = table.After(change)
		if err != nil {
			return err
		}
	}
	n.locked(func() { n.hostsTable = table })
	if down.Hosts != nil {
		if err := n.dir.Save(hostsFile, table); err != nil {
			slog.Error("cannot record the hosts table", "error", err)
		}
	}
	n.hosts.Set(table, directory)
	return nil
}
