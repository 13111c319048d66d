// Package live is the part of the OpenShift profile that reads the daemon's state: who is new, who is a member of etcd,
// which playbooks are due, and where the API's and etcd's names lead.
package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/coordinator/internal/profile/openshift"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// Profile is safe for concurrent use.
type Profile struct{ State *state.State }

// plainPath passes through Jinja, a shell's splitting and ssh's own expansions unchanged.
var plainPath = text.NewPattern(`^(/[\w@+/.,:=-]*)?$`)

func checked(o api.InventoryOptions) (inventory.Options, error) {
	var err error
	if o.Style != "" && !slices.Contains(cluster.Styles(), o.Style) {
		err = fmt.Errorf("there is no inventory style %q: use %s", o.Style, strings.Join(cluster.Styles(), ", "))
	} else if !plainPath.MatchString(o.KnownHosts) {
		err = fmt.Errorf("ssh and Ansible would misread the path %q: keep the host keys in one with only letters, digits and _@+/.,:=-", o.KnownHosts)
	}
	return inventory.Options{Style: o.Style, KnownHosts: o.KnownHosts}, api.WithKind(client.ErrInvalid, err)
}

// Inventory fails, unless the query allows a part, when a wanted node has not reported the addresses that the inventory needs.
func (p Profile) Inventory(ctx context.Context, q api.InventoryQuery) (*inventory.Inventory, error) {
	options, err := checked(q.InventoryOptions)
	if err != nil {
		return nil, err
	}
	if q.Format == "files" {
		options.Style = cluster.StyleTripleO
	}
	p.State.Await(ctx, mayHaveChanged)
	var spec *cluster.Spec
	var secrets map[string][]byte
	hosts, err := state.Try(p.State, func(v *state.View) ([]openshift.Host, error) {
		spec = v.Desired.Spec()
		secrets = v.Desired.SecretValues()
		return hostsOf(v, q.AllowPartial)
	})
	if err != nil {
		return nil, err
	}
	if q.Host == "" && (q.Format == "known-hosts" || q.Format == "ssh-config") {
		return inventory.ForSSH(spec, plainHosts(spec, hosts), options), nil
	}
	spec, err = inventory.WithSecrets(spec, secrets)
	if err != nil {
		return nil, err
	}
	if cmp.Or(options.Style, spec.Inventory.Style) == cluster.StylePlain {
		return inventory.Plain(spec, plainHosts(spec, hosts), options), nil
	}
	return openshift.Inventory(spec, hosts, options), nil
}

// plainHosts leaves out what is OpenShift's, its node container included.
func plainHosts(spec *cluster.Spec, hosts []openshift.Host) []inventory.Host {
	plain := make([]inventory.Host, len(hosts))
	for i, h := range hosts {
		plain[i] = h.Host
		if len(h.Role.Containers) == 0 || cluster.RunsOpenShift(spec, h.Role) {
			plain[i].Container = wire.NodeContainer{}
		}
	}
	return plain
}

// mayHaveChanged holds for a moment after a restart of the daemon: a node that was new may have been installed meanwhile.
func mayHaveChanged(_ *state.View, n *roster.Node) bool {
	return n.Wanted() && (n.InDoubt() || (n.UnheardSinceRestore() && !n.Unreachable))
}

func hostsOf(v *state.View, allowPartial bool) ([]openshift.Host, error) {
	if !v.Desired.Live() {
		return nil, state.ErrNoCluster
	}
	if err := v.CheckWhole(); err != nil && !allowPartial {
		return nil, fmt.Errorf("the inventory is not whole: %w, or pass --allow-partial", err)
	}
	nodes := v.Roster.Nodes()
	members, known := etcdMembers(nodes), membersKnown(nodes)
	hosts := make([]openshift.Host, 0, len(nodes))
	var lacking []string
	for _, n := range nodes {
		if !n.Wanted() {
			continue
		}
		if !n.Reported() {
			lacking = append(lacking, fmt.Sprintf("%s has never reported (it is %s)", n.Name, status.OfNode(v, n).Phase))
		} else if network := status.Unaddressed(n); network != "" {
			lacking = append(lacking, fmt.Sprintf("%s has no address on %s", n.Name, network))
		} else if usurped := v.Roster.Usurped(n); usurped != "" {
			lacking = append(lacking, n.Name+" "+usurped)
		} else {
			hosts = append(hosts, hostOf(n, slices.Contains(members, n), known))
		}
	}
	if len(lacking) > 0 && !allowPartial {
		return nil, fmt.Errorf("the inventory is not whole; see muster why NODE, or pass --allow-partial:\n  %s",
			strings.Join(text.Abridge(lacking, 20), "\n  "))
	}
	return hosts, nil
}

func hostOf(n *roster.Node, etcdMember, membersKnown bool) openshift.Host {
	isNew, sure := newness(n), !n.InDoubt()
	index := n.Index
	if n.Adopted {
		index = cluster.AdoptedIndex
	}
	return openshift.Host{
		Host: inventory.Host{
			Name:        n.Name,
			Role:        n.Role,
			Index:       index,
			Unreachable: n.Unreachable || n.Off,
			Addresses:   n.ReportedAddresses(),
			FloatingIP:  n.Server.FloatingIP,
			ServerID:    n.Server.ServerID,
			VolumePath:  n.Report.VolumePath,
			Container:   n.Summary.Container,
			HostKeys:    n.Report.HostKeys,
		},
		Arrival:    n.Arrival,
		New:        isNew.Node && sure,
		NewMaster:  isNew.Master && sure,
		NewEtcd:    !etcdMember && sure && membersKnown,
		EtcdMember: etcdMember,
	}
}

// newness joins what the node says with what is pending. Membership of etcd is not for one node to tell.
func newness(n *roster.Node) roster.Newness {
	return roster.Newness{
		Node:   n.Summary.New || n.Pending.Node,
		Master: n.Kind == setting.Master && ((n.Summary.New && !n.Summary.MasterAPI) || n.Pending.Master),
	}
}

func runsOpenShift(n *roster.Node) bool { return n.Kind == setting.Master || n.Kind == setting.Worker }
