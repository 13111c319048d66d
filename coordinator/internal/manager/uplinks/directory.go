package uplinks

import (
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/names"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
)

const (
	wantedPeers = 4
	// gatherPause, for each node, is how long a change of addresses or clients may wait for others.
	// A table costs time in proportion to the nodes, so this keeps its share of the coordinator and of each node constant.
	gatherPause = time.Millisecond
)

// directory is what the nodes' directories and hosts files have in common.
type directory struct {
	sharedNames func(*state.View) names.Shared
	names       names.Shared
	hosts       names.Feed
	// hostsStale means that some address has changed since the last table, which is not to be followed before hostsDue.
	hostsStale bool
	hostsDue   time.Time
	// clientsDue is set while news for the nodes that serve configs waits for more.
	clientsDue bool
}

// directoryOf returns a node's directory. It keeps the peers of the last one, which may be nil.
func (d *directory) directoryOf(v *state.View, n *roster.Node, last *wire.Directory) *wire.Directory {
	spec := v.Desired.Spec()
	next := &wire.Directory{
		Addresses:  n.Server.Addresses,
		VolumeID:   n.Server.VolumeID,
		VolumeSize: n.Server.VolumeSize,
		Volumes:    n.Server.Volumes,
		Bootstrap:  d.names.ConfigServers,
		Hosts:      d.names.Hosts,
		Missing:    d.names.Awaited(n.Traits()),
		Standbys:   spec.StandbyAddresses(),

		Awaited:     v.Workloads.Awaited[n.RoleName],
		Permit:      v.Permit(n),
		Unpublished: v.Desired.Unpublished(n.Role),
	}
	if l := v.Links[n.Name]; l != nil && v.Uninvited(l) {
		next.Permit = wire.Permit{Wait: "an invitation from a node of role " + n.Role.Manager() + " that is set up"}
	} else if l != nil {
		next.Invitation = l.Invitation
	}
	if next.Permit.Part != "" && d.hostsStale {
		d.publishHosts(v) // the script gets the members from that table
	}
	if !isListed(n.Role) {
		next.Own = names.HostsTable(spec, []names.Host{hostOf(n)}).Entries()
	}
	for _, peer := range peersOf(v, n, last) {
		if address, ok := peer.Server.Addresses[spec.Primary().Name]; ok {
			next.Peers = append(next.Peers, wire.Peer{Identity: peer.Identity(), Address: netip.AddrPortFrom(address, uint16(spec.GossipPort))})
		}
	}
	if n.Template.Shared().Serve != nil {
		next.Clients = map[string]wire.Client{}
		for _, other := range v.Roster.Nodes() {
			if other.Wanted() && !other.Spent && other.Traits().FetchesConfig {
				next.Clients[other.Name] = wire.Client{Kind: other.Kind, Generation: other.Generation, EtcdIndex: other.MemberIndex}
			}
		}
	}
	return next
}

// peersOf returns a few other enrolled nodes: those of the last directory that still qualify, then connected ones at random, then any.
func peersOf(v *state.View, self *roster.Node, last *wire.Directory) (peers []*roster.Node) {
	keep := func(n *roster.Node) {
		if n != nil && n != self && n.Wanted() && n.PublicKey != nil && !slices.Contains(peers, n) {
			peers = append(peers, n)
		}
	}
	enough := func(n *roster.Node) bool {
		if len(peers) < wantedPeers && !n.Unreachable && (!n.Adopted || len(n.Server.Addresses) > 0) {
			keep(n)
		}
		return len(peers) >= wantedPeers
	}
	if last != nil {
		for _, peer := range last.Peers {
			keep(v.Roster.Current(peer.Identity))
		}
	}
	for _, l := range v.Links {
		if enough(l.Node) {
			return peers
		}
	}
	for _, n := range v.Roster.Nodes() {
		if enough(n) {
			break
		}
	}
	return peers
}

func (d *directory) specChanged(live *state.Live) {
	d.readdressed(live, nil)
	refreshAll(live.View)
}

func (d *directory) readdressed(live *state.Live, n *roster.Node) {
	if n == nil {
		d.publishHosts(live.View)
	} else {
		d.hostsStale = true
		live.Links[n.Name].Refresh()
	}
	if n != nil && !n.Traits().BehindAPI {
		return
	}
	if next := d.sharedNames(live.View); !reflect.DeepEqual(next, d.names) {
		d.names = next
		refreshAll(live.View)
	}
}

func refreshAll(v *state.View) {
	for _, l := range v.Links {
		l.Refresh()
	}
}

// announceClient has the nodes that serve configs told of a client. They get the whole list, so a large fleet's news is gathered.
func (m *Manager) announceClient(live *state.Live, n *roster.Node) {
	if m.clientsDue || !live.Desired.HadBootstrap || !n.Traits().FetchesConfig {
		return
	}
	m.clientsDue = true
	time.AfterFunc(time.Duration(live.Roster.Size())*gatherPause, func() {
		m.state.View(func(v *state.View) {
			m.clientsDue = false
			for _, l := range v.Links {
				if l.Node.Traits().ServesConfigs {
					l.Refresh()
				}
			}
		})
	})
}
