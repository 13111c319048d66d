package names

import (
	"net/netip"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Shared are the names that a profile gives the cluster as a whole, such as those of its API.
type Shared struct {
	Hosts []wire.HostsEntry
	// ConfigServers has the primary address of each node that serves configs.
	ConfigServers []netip.Addr
	// Missing names the nodes that the names depend on, and that have no address yet. HasAPI means that the API has some.
	Missing []string
	HasAPI  bool
}

// Awaited returns what a node must wait for. A quorum needs every member; any other node needs only some way to the API.
func (s Shared) Awaited(traits setting.Traits) []string {
	if traits.BehindAPI() || (traits.FetchesConfig && !s.HasAPI) {
		return s.Missing
	}
	return nil
}
