package fleet

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/names"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// hostsPause, for each node, is how long a change of addresses may wait for others.
// A table costs time in proportion to the nodes, so this keeps its share of the coordinator and of each node constant.
const hostsPause = time.Millisecond

// sharedHosts is what the nodes' hosts files have in common.
type sharedHosts struct {
	names.Feed
	// stale means that some address has changed since the last table, which is not to be followed before due.
	stale bool
	due   time.Time
}

func hostOf(n *roster.Node) names.Host {
	return names.Host{Node: cluster.Node{Name: n.Name, Role: n.Role, Index: n.Index}, Addresses: n.Server.Addresses}
}

func isListed(role *cluster.Role) bool { return role.InHostsFiles == nil || *role.InHostsFiles }

func (f *Fleet) wantedHosts() (hosts []names.Host) {
	for _, n := range f.roster.Nodes() {
		if n.Wanted() {
			hosts = append(hosts, hostOf(n))
		}
	}
	return hosts
}

// publishHosts gives the uplinks the table as it is now.
func (f *Fleet) publishHosts() {
	if f.hosts.stale = false; !f.desired.Live() {
		return
	}
	hosts := slices.DeleteFunc(f.wantedHosts(), func(h names.Host) bool { return !isListed(h.Role) })
	if f.hosts.Publish(names.HostsTable(f.desired.Spec(), hosts)) {
		f.hosts.due = time.Now().Add(time.Duration(len(hosts)) * hostsPause)
		for _, l := range f.links {
			l.Wake.Ring()
		}
	}
}

// flushHosts is called every second.
func (f *Fleet) flushHosts() {
	if f.hosts.stale && !time.Now().Before(f.hosts.due) {
		f.publishHosts()
	}
}

// ownHosts returns the lines of a node that the shared table leaves out.
func (f *Fleet) ownHosts(n *roster.Node) []wire.HostsEntry {
	if isListed(n.Role) {
		return nil
	}
	return names.HostsTable(f.desired.Spec(), []names.Host{hostOf(n)}).Entries()
}

// Hosts returns every wanted node's lines of a hosts file. Unless allowPartial, it fails while one lacks an address.
func (f *Fleet) Hosts(allowPartial bool) ([]byte, error) {
	var spec *cluster.Spec
	var hosts []names.Host
	var incomplete error
	f.locked(func() {
		incomplete = f.checkWhole()
		if f.desired.Live() {
			spec, hosts = f.desired.Spec(), f.wantedHosts()
		}
	})
	if spec == nil {
		return nil, ErrNoCluster
	}
	if incomplete != nil && !allowPartial {
		return nil, fmt.Errorf("%w, or pass --allow-partial", incomplete)
	}
	var missing []string
	for _, host := range hosts {
		if slices.ContainsFunc(host.Role.Networks, func(network string) bool { return !host.Addresses[network].IsValid() }) {
			missing = append(missing, host.Name)
		}
	}
	if len(missing) > 0 && !allowPartial {
		return nil, fmt.Errorf("an address is still missing for %s: wait for muster apply or muster-agent join, or pass --allow-partial",
			strings.Join(text.Abridge(missing, 5), ", "))
	}
	lines := []byte{}
	for _, entry := range names.HostsTable(spec, hosts).Entries() {
		lines = fmt.Appendln(lines, entry)
	}
	return lines, nil
}

// Addresses returns the addresses on record for each node, by network. The inner maps must not be changed.
func (f *Fleet) Addresses() map[string]map[string]netip.Addr {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := map[string]map[string]netip.Addr{}
	for _, n := range f.roster.Nodes() {
		all[n.Name] = n.Server.Addresses
	}
	return all
}
