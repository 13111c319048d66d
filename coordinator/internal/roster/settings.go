package roster

import (
	"maps"
	"net/netip"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// Wants is what the spec wants of a node. It is zero for one that is no longer wanted.
type Wants struct {
	Role *cluster.Role
	// Template is what the node gets, and Latest its role's.
	Template, Latest *desired.Template
	// ofRole is Latest for a server that muster makes.
	ofRole *desired.Template
	// Floor is a generation that the next has to be above, after a restore.
	Floor uint64

	// agent is the record's as of the last Follow.
	agent *wire.Agent
	// hostnames are as the template namedBy gives them. Every status shares the map.
	hostnames map[string]string
	namedBy   *desired.Template
}

// unknownSettings are those of a node that may have been changed after a backup was taken.
const unknownSettings = "unknown"

// Wanted reports whether the node is in the spec.
func (w *Wants) Wanted() bool { return w.Role != nil }

// SettingsUnknown reports whether nobody knows which settings the node runs on. It is sent none until it follows a template again.
func (r *Rollout) SettingsUnknown() bool { return r.Settings == unknownSettings }

// Follow puts a node on a template.
func (n *Node) Follow(template *desired.Template) {
	n.Template = template
	n.Settings = template.Version
	n.agent = n.Agent
}

// Behind reports whether a wanted node runs on older settings than its role's.
func (n *Node) Behind() bool { return n.Wanted() && n.Settings != n.Latest.Version }

// InService reports whether a change could disturb what the node does, and so waits for a rollout. A node that serves configs
// never waits, since the others fetch theirs from it. Nor does one that is settling into a change already,
// unless it is a quorum member that is ready again, or may be so unheard: the quorum may have come to rest on it.
func (n *Node) InService() bool {
	settling := n.Turn.Stage == rollout.Settle && n.Turn.Operation != rollout.OpUpgrade && n.Turn.Operation != rollout.OpStart
	serving := n.Traits().Quorum && (n.Summary.State == wire.Ready || (n.Reported() && !n.Connected))
	return n.MayHaveServed() && !n.Traits().ServesConfigs && (!settling || serving)
}

// Particulars returns the node's own part of its assignment.
func (n *Node) Particulars() desired.Particulars {
	etcdIndex := 0
	if n.Traits().BehindAPI { // no node of another quorum has a use for its place
		etcdIndex = n.MemberIndex
	}
	return desired.Particulars{
		Index:     n.Index,
		EtcdIndex: etcdIndex,
		Retries:   n.Retries,
		Marks:     n.Marks,
		Agent:     n.agent,
		Name:      n.Name,
		Addresses: addressesEverHad(&n.Cloud),
		Volumes:   volumesEverHad(&n.Cloud),
	}
}

// addressesEverHad returns the last that the node has had on each network. The map must not be changed.
func addressesEverHad(c *Cloud) map[string]netip.Addr {
	if len(c.Former.Addresses) == 0 {
		return c.Server.Addresses
	}
	all := maps.Clone(c.Former.Addresses)
	maps.Copy(all, c.Server.Addresses)
	return all
}

// keepFormer comes before the next view of the server takes the place of the present one.
func keepFormer(c *Cloud, next provider.Server) {
	former := provider.Server{Addresses: maps.Clone(addressesEverHad(c))}
	maps.DeleteFunc(former.Addresses, func(network string, _ netip.Addr) bool { return next.Addresses[network].IsValid() })
	if len(former.Addresses) == 0 {
		former.Addresses = nil
	}
	staying := next.AllVolumes()
	for name, volume := range volumesEverHad(c) {
		if staying[name].ID == "" {
			former.SetVolume(name, wire.CloudVolume{ID: volume.ID})
		}
	}
	c.Former = former
}

// Informed reports whether a wanted node is to keep the assignment that it has, or has taken up its present one whole.
func (n *Node) Informed() bool {
	return n.SettingsUnknown() ||
		(n.Summary.Assignment == n.Template.ID(n.Particulars()) && len(n.Template.Beyond(n.Report.Levels.Assignment)) == 0)
}

// Hostnames returns a wanted node's name on each network. The map must not be changed.
func (n *Node) Hostnames() map[string]string {
	if n.namedBy != n.Template {
		n.hostnames = n.Template.Shared().Hostnames(n.Name)
		n.namedBy = n.Template
	}
	return n.hostnames
}
