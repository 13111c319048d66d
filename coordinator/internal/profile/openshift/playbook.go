package openshift

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// Playbook names one of openshift-ansible's playbooks.
type Playbook string

// The playbooks.
const (
	Prerequisites Playbook = "prerequisites"
	Install       Playbook = "install"
	MasterScaleUp Playbook = "master-scaleup"
	NodeScaleUp   Playbook = "node-scaleup"
	EtcdScaleUp   Playbook = "etcd-scaleup"
)

// Run is one playbook with its inventory.
type Run struct {
	Playbook Playbook
	// Installs names the hosts that are installed once it has succeeded, and EtcdMembers those of them that have then joined etcd.
	Installs, EtcdMembers []string
	Inventory             *inventory.Inventory
}

// backlog names the hosts that are new as a master, as a node only, and to etcd.
type backlog struct{ masters, nodes, etcd []string }

// Runs returns the playbooks that would install the new hosts, in order. With no new host, there is none.
func Runs(spec *cluster.Spec, hosts []Host, o inventory.Options) ([]Run, error) {
	var todo backlog
	for i := range hosts {
		h := &hosts[i]
		if h.isNewMaster() {
			todo.masters = append(todo.masters, h.Name)
		} else if h.isNew() {
			todo.nodes = append(todo.nodes, h.Name)
		}
		if h.NewEtcd && !h.Unreachable && wantsEtcd(spec, h.Role) {
			todo.etcd = append(todo.etcd, h.Name)
		}
	}
	hasMaster := slices.ContainsFunc(hosts, func(h Host) bool { return h.Role.Kind == setting.Master && !h.isNewMaster() })
	hasNode := slices.ContainsFunc(hosts, func(h Host) bool { return isNode(h.Role) && !h.isNew() && !h.isNewMaster() })
	hasMember := slices.ContainsFunc(hosts, func(h Host) bool { return h.EtcdMember })
	switch {
	case !hasMaster && !hasNode:
		return installRuns(spec, hosts, o, todo), nil
	case len(todo.masters) > 0 && !hasMaster:
		return nil, errNothingToJoin("master", todo.masters)
	case len(todo.etcd) > 0 && !hasMember:
		return nil, errNothingToJoin("member of etcd", todo.etcd)
	}
	return scaleUpRuns(spec, hosts, o, todo), nil
}

func errNothingToJoin(what string, names []string) error {
	return fmt.Errorf("the cluster has installed nodes, but no installed %s for %s to join: restore one from a backup, "+
		"or replace the other nodes too and install afresh", what, strings.Join(names, ", "))
}

// view builds a playbook's inventory after changing each host, and keeps those for which change returns true.
func view(spec *cluster.Spec, hosts []Host, o inventory.Options, scaleUp bool, change func(*Host) bool) *inventory.Inventory {
	var kept []Host
	for _, h := range hosts {
		if change(&h) {
			kept = append(kept, h)
		}
	}
	inv := build(spec, kept, o, scaleUp)
	// The first member has etcd's CA. That is the playbooks' own choice, but Ansible on Python 2 loses the order of a YAML file's hosts.
	if members := inv.Groups.Members(etcdGroup); len(members) > 0 {
		giveAll(inv, "etcd_ca_host", inventory.Text(members[0]))
	}
	if scaleUp {
		// If the CA went with a replaced host, the playbook would make a second one, which no member trusts.
		giveAll(inv, "etcd_ca_setup", inventory.Bool(false))
	}
	return inv
}

func installRuns(spec *cluster.Spec, hosts []Host, o inventory.Options, todo backlog) []Run {
	installs := slices.Concat(todo.masters, todo.nodes)
	if len(installs) == 0 {
		return nil
	}
	var members []string
	all := view(spec, hosts, o, false, func(h *Host) bool {
		// With hosts in the new groups, openshift-ansible would take an install for a scale-up.
		h.New, h.NewMaster, h.NewEtcd = false, false, false
		h.EtcdMember = wantsEtcd(spec, h.Role)
		if h.EtcdMember {
			members = append(members, h.Name)
		}
		if h.EtcdMember && !isNode(h.Role) {
			installs = append(installs, h.Name)
		}
		return true
	})
	return []Run{
		{Playbook: Prerequisites, Inventory: all},
		{Playbook: Install, Installs: installs, EtcdMembers: members, Inventory: all},
	}
}

// scaleUpRuns gives each playbook only its own new hosts, and shows it those of the earlier ones as installed.
func scaleUpRuns(spec *cluster.Spec, hosts []Host, o inventory.Options, todo backlog) []Run {
	var runs []Run
	// With no new node, the prerequisites would set up the container runtime again on every installed one.
	if len(todo.masters)+len(todo.nodes) > 0 {
		runs = append(runs, Run{Playbook: Prerequisites, Inventory: view(spec, hosts, o, true, func(*Host) bool { return true })})
	}
	if len(todo.masters) > 0 {
		inv := view(spec, hosts, o, true, func(h *Host) bool {
			h.NewEtcd = false
			return !h.isNew() || h.Role.Kind == setting.Master
		})
		runs = append(runs, Run{Playbook: MasterScaleUp, Installs: todo.masters, Inventory: inv})
	}
	if len(todo.nodes) > 0 {
		inv := view(spec, hosts, o, true, func(h *Host) bool {
			h.New, h.NewMaster, h.NewEtcd = h.New && !h.isNewMaster(), false, false
			return true
		})
		runs = append(runs, Run{Playbook: NodeScaleUp, Installs: todo.nodes, Inventory: inv})
	}
	// This comes last, because the playbook needs a host that is also a master or a node to be installed as that.
	if len(todo.etcd) > 0 {
		inv := view(spec, hosts, o, true, func(h *Host) bool {
			h.New, h.NewMaster = false, false
			return true
		})
		runs = append(runs, Run{Playbook: EtcdScaleUp, Installs: todo.etcd, EtcdMembers: todo.etcd, Inventory: inv})
	}
	return runs
}

// giveAll sets a variable for every host, unless the operator has set or unset it.
func giveAll(inv *inventory.Inventory, name string, v inventory.Value) {
	if !slices.Contains(inv.Spec.Inventory.Unset, name) {
		inv.Vars = inventory.Mapping{}.With(name, v).Overlaid(inv.Vars)
	}
}
