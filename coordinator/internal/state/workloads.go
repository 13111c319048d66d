package state

import (
	"maps"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/setup"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// Workloads is what package workloads has last worked out. It is not stored.
type Workloads struct {
	// Awaited completes "waiting for", for each role that cannot begin or change now.
	Awaited map[string]string
	// Unsettled means that the templates' inputs may be about to change, so that no node is known to be up to date.
	Unsettled bool
}

// SettingsInUse returns those that nodes run on, or may move to under the present templates, by version.
// A node keeps them until its turn. One that is to be removed may yet be wanted again.
func (v *View) SettingsInUse() map[string]*wire.Assignment {
	inUse := map[string]*wire.Assignment{}
	for _, n := range v.Roster.Nodes() {
		if settings := v.Templates.Settings[n.Settings]; settings != nil {
			inUse[n.Settings] = settings
		}
		if n.Wanted() {
			inUse[n.Latest.Version] = n.Latest.Shared()
		}
	}
	return inUse
}

// SetupRole returns a role as package setup knows it, without its nodes.
func SetupRole(role *cluster.Role) setup.Role {
	return setup.Role{Name: role.Name, HasFirst: role.Setup.First.IsSet(), Quorum: role.Traits().Quorum}
}

// Permit returns the answer to a wanted node, which is empty unless it asks.
func (v *View) Permit(n *roster.Node) wire.Permit {
	if !n.Report.Setup.Asks || !n.Role.Setup.IsSet() {
		return wire.Permit{}
	}
	return v.Setups[n.RoleName].PermitFor(SetupRole(n.Role), n.Identity(), n.Report.Setup)
}

// Uninvited reports whether a node has its permit for setup.others, and lacks only the invitation that it has asked for.
func (v *View) Uninvited(l *Link) bool {
	n, asked := l.Node, l.Node.Report.Setup
	if !l.Greeted() || !n.Wanted() || n.Adopted || asked.Invitation == 0 || (l.Invitation != nil && l.Invitation.ID == asked.Invitation) {
		return false
	}
	permit := v.Permit(n)
	return permit.Part == wire.SetupOthers && (permit.ID == 0 || permit.ID != asked.Permit)
}

// SetupQuestion returns what the operator has to answer before a node can go on, or "".
func (v *View) SetupQuestion(n *roster.Node) string {
	record := v.Setups[n.RoleName]
	if record.Doubt == "" || !n.Wanted() || !n.Report.Setup.Asks || !n.Role.Setup.First.IsSet() {
		return ""
	}
	return record.Question(n.RoleName)
}

// SetupsUnder returns the records of setup for a spec that is about to be stored. A role that is renamed keeps its own.
func (v *View) SetupsUnder(next desired.State) map[string]setup.Record {
	if !next.Live() || len(v.Setups) == 0 {
		return nil // the next cluster has a life of its own
	}
	records := maps.Clone(v.Setups)
	for _, node := range next.Nodes() {
		n := v.Roster.Node(node.Name)
		if n == nil || n.RoleName == node.Role.Name || records[node.Role.Name].Done {
			continue
		}
		if record, known := v.Setups[n.RoleName]; known {
			records[node.Role.Name] = record
		}
	}
	return records
}
