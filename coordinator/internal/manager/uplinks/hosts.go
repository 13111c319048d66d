package uplinks

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/names"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

func hostOf(n *roster.Node) names.Host {
	return names.Host{Node: cluster.Node{Name: n.Name, Role: n.Role, Index: n.Index}, Addresses: n.Server.Addresses}
}

func isListed(role *cluster.Role) bool { return role.InHostsFiles == nil || *role.InHostsFiles }

func wantedHosts(v *state.View) (hosts []names.Host) {
	for _, n := range v.Roster.Nodes() {
		if n.Wanted() {
			hosts = append(hosts, hostOf(n))
		}
	}
	return hosts
}

// unlistedSources returns the nodes that are in no hosts file, and that some firewall lets in. One that is leaving is among them,
// as it may have to reach its peers to do so.
func unlistedSources(v *state.View) (hosts []names.Host, leaving bool) {
	spec := v.Desired.Spec()
	sources, all := map[string]*cluster.Role{}, cluster.HasClusterSource(spec)
	for i := range spec.Roles {
		if role := &spec.Roles[i]; all || cluster.IsSource(spec, role) {
			sources[role.Name] = role
		}
	}
	if len(sources) == 0 {
		return nil, false
	}
	for _, n := range v.Roster.Nodes() {
		if role := sources[n.RoleName]; role != nil && (!n.Wanted() || !isListed(role)) {
			host := hostOf(n)
			host.Role = role
			hosts, leaving = append(hosts, host), leaving || !n.Wanted()
		}
	}
	return hosts, leaving
}

// publishHosts gives the uplinks the table as it is now.
func (d *directory) publishHosts(v *state.View) {
	d.hostsStale = false
	if !v.Desired.Live() {
		return
	}
	hosts := slices.DeleteFunc(wantedHosts(v), func(h names.Host) bool { return !isListed(h.Role) })
	unlisted, leaving := unlistedSources(v)
	changed := d.hosts.Publish(names.HostsTable(v.Desired.Spec(), hosts).WithUnlisted(names.HostsTable(v.Desired.Spec(), unlisted).Rows))
	// No hook tells of a node that has finally gone, so the table is made again for as long as one is leaving.
	d.hostsStale = leaving
	if changed || leaving {
		d.hostsDue = time.Now().Add(time.Duration(len(hosts)+len(unlisted)) * gatherPause)
	}
	if changed {
		for _, l := range v.Links {
			l.Wake.Ring()
		}
	}
}

// Hosts returns every wanted node's lines of a hosts file. Unless allowPartial, it fails while one lacks an address.
func (m *Manager) Hosts(allowPartial bool) ([]byte, error) {
	var spec *cluster.Spec
	hosts, err := state.Try(m.state, func(v *state.View) ([]names.Host, error) {
		if !v.Desired.Live() {
			return nil, state.ErrNoCluster
		}
		if err := v.CheckWhole(); err != nil && !allowPartial {
			return nil, fmt.Errorf("%w, or pass --allow-partial", err)
		}
		spec = v.Desired.Spec()
		return wantedHosts(v), nil
	})
	if err != nil {
		return nil, err
	}
	var missing []string
	for _, host := range hosts {
		if slices.ContainsFunc(host.Role.Networks, func(network string) bool { return !host.Addresses[network].IsValid() }) {
			missing = append(missing, host.Name)
		}
	}
	if len(missing) > 0 && !allowPartial {
		return nil, fmt.Errorf("an address is still missing for %s: wait for muster apply or muster-agent join, or pass --allow-partial",
			text.List(missing, 5))
	}
	lines := []byte{}
	for _, entry := range names.HostsTable(spec, hosts).Entries() {
		lines = fmt.Appendln(lines, entry)
	}
	return lines, nil
}
