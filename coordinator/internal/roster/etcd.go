package roster

import (
	"slices"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// EtcdRecord says why the coordinator holds a server to be a member of etcd. The zero value gives no reason.
type EtcdRecord string

const (
	// EtcdAssumed is for a server that was there when the cluster was installed by other means than muster playbook.
	EtcdAssumed EtcdRecord = "assumed"
	// EtcdInstalled is for a server on which muster playbook has installed etcd.
	EtcdInstalled EtcdRecord = "installed"
)

// MayRunEtcd reports whether the node is wanted as a master or as an etcd host, or has been made a member all the same.
func (n *Node) MayRunEtcd() bool {
	return n.Wanted() && (n.Kind == setting.Master || n.Role.AsksForEtcd() || n.Etcd != "")
}

// installed reports whether the node is known to run OpenShift.
func (n *Node) installed() bool {
	isNode := n.Kind == setting.Master || n.Kind == setting.Worker
	return isNode && n.Reported() && n.Summary.Container.State != wire.Unknown && !n.Newness().Node
}

// EtcdMembers returns the nodes whose present servers are members of etcd.
func (r *Roster) EtcdMembers() []*Node {
	nodes := r.Nodes()
	clusterInstalled := slices.ContainsFunc(nodes, (*Node).installed)
	hosts := slices.DeleteFunc(nodes, func(n *Node) bool { return !n.MayRunEtcd() || !n.Reported() })
	anyRecord := slices.ContainsFunc(hosts, func(n *Node) bool { return n.Etcd != "" })
	// A cluster may keep etcd's data elsewhere, so a lack of it counts only when another host has some.
	anyData := slices.ContainsFunc(hosts, func(n *Node) bool { return n.Summary.EtcdData == wire.EtcdDataPresent })
	lacksData := func(n *Node) bool { return anyData && n.Summary.EtcdData == wire.EtcdDataAbsent }
	beganOnOwnHosts := slices.ContainsFunc(hosts, func(n *Node) bool {
		return n.Role.IsEtcdHost() && n.Arrival == 0 && !lacksData(n)
	})

	isMember := func(n *Node) bool {
		switch {
		case n.Pending.Etcd:
			return false
		case n.Summary.EtcdData == wire.EtcdDataPresent:
			return true
		case n.Newness().Master:
			return false
		case n.Etcd == EtcdInstalled:
			return true
		case lacksData(n):
			return false
		case anyRecord:
			return n.Etcd == EtcdAssumed
		}
		return clusterInstalled && n.Arrival == 0 && (n.Role.AsksForEtcd() || !beganOnOwnHosts)
	}
	return slices.DeleteFunc(hosts, func(n *Node) bool { return !isMember(n) })
}

// RecordEtcdMembers makes a record of each member that has none, and returns those nodes.
// It must come before a server is added or replaced, as the founders cannot be told from the spec after that.
func (r *Roster) RecordEtcdMembers() []*Node {
	if slices.ContainsFunc(r.Nodes(), func(n *Node) bool { return n.MayRunEtcd() && n.UnheardSinceRestore() }) {
		return nil // a record of the others would make this one look like no member
	}
	unrecorded := slices.DeleteFunc(r.EtcdMembers(), func(n *Node) bool { return n.Etcd != "" })
	for _, n := range unrecorded {
		n.Etcd = EtcdAssumed
	}
	return unrecorded
}

// NextArrival returns the Arrival of a server that is made now. It is above that of every installed one.
func (r *Roster) NextArrival() int {
	next := 0
	for _, n := range r.Nodes() {
		if n.installed() || n.Etcd != "" || n.UnheardSinceRestore() {
			next = max(next, n.Arrival+1)
		}
	}
	return next
}
