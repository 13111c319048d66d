package inventory

import (
	"slices"

	"github.com/muster/muster/pkg/cluster"
)

// Playbook is one of openshift-ansible's.
type Playbook string

// The playbooks.
const (
	Prerequisites Playbook = "prerequisites"
	Install       Playbook = "install"
	MasterScaleUp Playbook = "master-scaleup"
	NodeScaleUp   Playbook = "node-scaleup"
)

// Run is one playbook with its inventory.
type Run struct {
	Playbook Playbook
	// Installs names the hosts that are installed once it has succeeded.
	Installs  []string
	Inventory *Inventory
}

// Runs returns the playbooks that would install the new hosts, in order. With no new host, there is none.
func Runs(spec *cluster.Spec, hosts []Host, o Options) []Run {
	var masters, nodes []string
	installed := false
	for i := range hosts {
		switch h := &hosts[i]; {
		case h.isNewMaster():
			masters = append(masters, h.Name)
		case h.isNew():
			nodes = append(nodes, h.Name)
			installed = installed || h.Role.Kind == cluster.Master
		case h.isNode():
			installed = true
		}
	}
	// view builds an inventory after changing each host, and keeps those for which change returns true.
	view := func(change func(*Host) bool) *Inventory {
		var kept []Host
		for _, h := range hosts {
			if change(&h) {
				kept = append(kept, h)
			}
		}
		return Build(spec, kept, o)
	}
	if len(masters)+len(nodes) == 0 {
		return nil
	} else if !installed {
		// With hosts in the new groups, openshift-ansible would take an install for a scale-up.
		all := view(func(h *Host) bool { h.New, h.NewMaster = false, false; return true })
		return []Run{{Prerequisites, nil, all}, {Install, slices.Concat(masters, nodes), all}}
	}

	o.scaleUp = true
	runs := []Run{{Prerequisites, nil, Build(spec, hosts, o)}}
	if len(masters) > 0 {
		runs = append(runs, Run{MasterScaleUp, masters, view(func(h *Host) bool { return !h.isNew() || h.Role.Kind == cluster.Master })})
	}
	if len(nodes) > 0 {
		runs = append(runs, Run{NodeScaleUp, nodes, view(func(h *Host) bool {
			h.New, h.NewMaster = h.New && !h.isNewMaster(), false
			return true
		})})
	}
	return runs
}
