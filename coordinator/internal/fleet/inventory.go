package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/coordinator/internal/profile/openshift"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/text"
)

// Inventory fails, unless allowPartial, when a wanted node has not reported the addresses that the inventory needs.
func (f *Fleet) Inventory(ctx context.Context, allowPartial bool, o inventory.Options) (*inventory.Inventory, error) {
	f.awaitCertainty(ctx)
	f.mu.Lock()
	spec := f.desired.Spec()
	hosts, err := f.inventoryHosts(allowPartial)
	f.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return openshift.Inventory(spec, hosts, o), nil
}

func (f *Fleet) inventoryHosts(allowPartial bool) ([]openshift.Host, error) {
	if !f.desired.Live() {
		return nil, ErrNoCluster
	}
	if err := f.checkWhole(); err != nil && !allowPartial {
		return nil, fmt.Errorf("the inventory is not whole: %w, or pass --allow-partial", err)
	}
	nodes := f.roster.Nodes()
	// Whether a host is a member depends on what the others hold.
	membersKnown := !slices.ContainsFunc(nodes, func(n *roster.Node) bool { return n.MayRunEtcd() && n.UnheardSinceRestore() })
	hosts := make([]openshift.Host, 0, len(nodes))
	members := f.roster.EtcdMembers()
	var lacking []string
	for _, n := range nodes {
		if !n.Wanted() {
			continue
		}
		if !n.Reported() {
			lacking = append(lacking, fmt.Sprintf("%s has never reported (it is %s)", n.Name, f.status(n).Phase))
		} else if network := n.Unaddressed(); network != "" {
			lacking = append(lacking, fmt.Sprintf("%s has no address on %s", n.Name, network))
		} else if usurped := f.roster.Usurped(n); usurped != "" {
			lacking = append(lacking, n.Name+" "+usurped)
		} else {
			host := inventoryHost(n, slices.Contains(members, n))
			host.NewEtcd = host.NewEtcd && membersKnown
			hosts = append(hosts, host)
		}
	}
	if len(lacking) > 0 && !allowPartial {
		return nil, fmt.Errorf("the inventory is not whole; see muster why NODE, or pass --allow-partial:\n  %s", strings.Join(text.Abridge(lacking, 20), "\n  "))
	}
	return hosts, nil
}

func inventoryHost(n *roster.Node, etcdMember bool) openshift.Host {
	isNew, sure := n.Newness(), !n.InDoubt()
	return openshift.Host{
		Host: inventory.Host{
			Name: n.Name, Role: n.Role, Unreachable: n.Unreachable,
			Addresses: n.Summary.AddressesOn(n.Template.Shared().Networks), FloatingIP: n.Server.FloatingIP,
			ServerID: n.Server.ServerID, VolumePath: n.Report.VolumePath,
			Container: n.Summary.Container, HostKeys: n.Report.HostKeys,
		},
		Arrival: n.Arrival,
		New:     isNew.Node && sure, NewMaster: isNew.Master && sure,
		EtcdMember: etcdMember, NewEtcd: !etcdMember && sure,
	}
}

// awaitCertainty gives the nodes a moment after a restart of the daemon: one that was new may have been installed meanwhile.
func (f *Fleet) awaitCertainty(ctx context.Context) {
	f.await(ctx, func(n *roster.Node) bool {
		return n.Wanted() && (n.InDoubt() || (n.UnheardSinceRestore() && !n.Unreachable))
	})
}
