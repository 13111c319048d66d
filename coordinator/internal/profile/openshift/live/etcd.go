package live

import (
	"cmp"
	"slices"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Why a server is held to be a member of etcd.
const (
	// etcdAssumed is for a server that was there when the cluster was installed by other means than muster playbook.
	etcdAssumed = "assumed"
	// etcdInstalled is for a server on which muster playbook has installed etcd.
	etcdInstalled = "installed"
)

// mayRunEtcd reports whether the node is wanted as a master or as an etcd host, or has been made a member all the same.
func mayRunEtcd(n *roster.Node) bool {
	return n.Wanted() && (n.Kind == setting.Master || n.Role.AsksForEtcd() || n.Etcd != "")
}

// installed reports whether the node is known to run OpenShift.
func installed(n *roster.Node) bool {
	return runsOpenShift(n) && n.Reported() && n.Summary.Container.State != wire.Unknown && !newness(n).Node
}

// membersKnown is needed because whether a host is a member depends on what the others hold.
func membersKnown(nodes []*roster.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *roster.Node) bool { return mayRunEtcd(n) && n.UnheardSinceRestore() })
}

// etcdMembers returns the nodes whose present servers are members of etcd.
func etcdMembers(nodes []*roster.Node) []*roster.Node {
	clusterInstalled := slices.ContainsFunc(nodes, installed)
	hosts := slices.DeleteFunc(slices.Clone(nodes), func(n *roster.Node) bool { return !mayRunEtcd(n) || !n.Reported() })
	anyRecord := slices.ContainsFunc(hosts, func(n *roster.Node) bool { return n.Etcd != "" })
	// A cluster may keep etcd's data elsewhere, so a lack of it counts only when another host has some.
	anyData := slices.ContainsFunc(hosts, func(n *roster.Node) bool { return n.Summary.EtcdData == wire.EtcdDataPresent })
	lacksData := func(n *roster.Node) bool { return anyData && n.Summary.EtcdData == wire.EtcdDataAbsent }
	beganOnOwnHosts := slices.ContainsFunc(hosts, func(n *roster.Node) bool {
		return n.Role.IsEtcdHost() && n.Arrival == 0 && !lacksData(n)
	})

	isMember := func(n *roster.Node) bool {
		switch {
		case n.Pending.Etcd:
			return false
		case n.Summary.EtcdData == wire.EtcdDataPresent:
			return true
		case newness(n).Master:
			return false
		case n.Etcd == etcdInstalled:
			return true
		case lacksData(n):
			return false
		case anyRecord:
			return n.Etcd == etcdAssumed
		}
		return clusterInstalled && n.Arrival == 0 && (n.Role.AsksForEtcd() || !beganOnOwnHosts)
	}
	return slices.DeleteFunc(hosts, func(n *roster.Node) bool { return !isMember(n) })
}

// recordEtcdMembers must come before a server is added or replaced, as the founders cannot be told from the spec after that.
func recordEtcdMembers(nodes []*roster.Node) {
	if !membersKnown(nodes) {
		return // a record of the others would make the unheard one look like no member
	}
	for _, n := range etcdMembers(nodes) {
		n.Etcd = cmp.Or(n.Etcd, etcdAssumed)
	}
}

// Arrival records etcd's members before a node gets a new server, and returns an Arrival above that of every installed one.
func Arrival(tx *state.Tx, n *roster.Node) int {
	if !mayRunEtcd(n) || tx.Desired.Spec().IsGeneral() {
		return 0
	}
	return nextArrival(tx.Roster.Nodes())
}

func nextArrival(nodes []*roster.Node) (next int) {
	recordEtcdMembers(nodes)
	for _, n := range nodes {
		if installed(n) || n.Etcd != "" || n.UnheardSinceRestore() {
			next = max(next, n.Arrival+1)
		}
	}
	return next
}
