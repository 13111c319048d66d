package fleet

import (
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/names"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

const wantedPeers = 4

func (l *Link) freshDirectory() *wire.Directory {
	f, n, spec := l.fleet, l.node, l.fleet.desired.Spec()
	d := &wire.Directory{Addresses: n.Server.Addresses, VolumeID: n.Server.VolumeID, VolumeSize: n.Server.VolumeSize,
		Bootstrap: f.names.Bootstrap, Own: f.ownHosts(n), Hosts: f.names.Hosts(), Missing: f.names.Awaited(n.Kind)}

	var kept []wire.Identity
	if l.directory != nil {
		for _, peer := range l.directory.Peers {
			kept = append(kept, peer.Identity)
		}
	}
	for _, peer := range f.roster.Peers(n, kept, wantedPeers, f.candidates) {
		if address, ok := peer.Server.Addresses[spec.Primary().Name]; ok {
			d.Peers = append(d.Peers, wire.Peer{Identity: peer.Identity(), Address: netip.AddrPortFrom(address, uint16(spec.GossipPort))})
		}
	}

	if n.Template.Shared().Serve != nil {
		d.Clients = map[string]wire.Client{}
		for _, client := range f.roster.Nodes() {
			if client.Wanted() && !client.Spent && (client.Kind == setting.Master || client.Kind == setting.Worker) {
				d.Clients[client.Name] = wire.Client{Kind: client.Kind, Generation: client.Generation, EtcdIndex: client.EtcdIndex}
			}
		}
	}
	return d
}

// announceClient has the bootstrap nodes told of a new client. They get the whole list, so a large fleet's news is gathered.
func (f *Fleet) announceClient() {
	if f.newClients || len(f.servers) == 0 {
		return
	}
	f.newClients = true
	time.AfterFunc(time.Duration(f.roster.Size())*hostsPause, func() {
		f.locked(func() {
			f.newClients = false
			for l := range f.servers {
				l.refresh()
			}
		})
	})
}

// candidates has the linked nodes in random order, and then all. Most searches for peers end after a few.
func (f *Fleet) candidates(yield func(*roster.Node) bool) {
	for _, l := range f.links {
		if !yield(l.node) {
			return
		}
	}
	for _, n := range f.roster.Nodes() {
		if !yield(n) {
			return
		}
	}
}

// rename works out the cluster's names afresh, and has every uplink look for news.
func (f *Fleet) rename() {
	f.buildNames()
	f.publishHosts()
	f.refreshAll()
}

// buildNames works out the API's and etcd's names, and reports whether they changed.
func (f *Fleet) buildNames() bool {
	before := f.names
	f.names = names.Table{}
	if f.desired.Live() {
		spec := f.desired.Spec()
		var members []names.Member
		// A master that waits for its turn to go is still a member, so its successor has to wait for the name.
		kept := map[int]bool{}
		for _, n := range f.roster.Nodes() {
			if n.Kind == setting.Master && !n.Wanted() && f.orderOf(n) != nil && n.Server.Addresses[spec.Primary().Name].IsValid() {
				members, kept[n.EtcdIndex] = append(members, names.Member{Name: n.Name, Kind: n.Kind, EtcdIndex: n.EtcdIndex, Addresses: n.Server.Addresses}), true
			}
		}
		for _, n := range f.roster.Nodes() {
			if n.Wanted() && isNamed(n) && (n.Kind != setting.Master || !kept[n.EtcdIndex]) {
				service := slices.Contains(n.Role.Networks, spec.ServiceNetwork)
				members = append(members, names.Member{Name: n.Name, Kind: n.Kind, EtcdIndex: n.EtcdIndex, Addresses: n.Server.Addresses, Service: service})
			}
		}
		f.names = names.Build(spec, members, f.balancer)
	}
	return !reflect.DeepEqual(before, f.names)
}

func (f *Fleet) refreshAll() {
	for _, l := range f.links {
		l.refresh()
	}
}

// isNamed reports whether the API's and etcd's names depend on the node's addresses.
func isNamed(n *roster.Node) bool { return n.Kind == setting.Bootstrap || n.Kind == setting.Master }
