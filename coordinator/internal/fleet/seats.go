package fleet

import (
	"slices"

	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/setting"
)

// vanishedMasters returns the masters of a restored spec whose servers have gone. Nobody knows whether they left etcd first.
// It is nil unless the state is held and some other master remains, since etcd has otherwise gone with them.
func (f *Fleet) vanishedMasters() map[string]bool {
	remains := func(n *roster.Node) bool { return n.Kind == setting.Master && n.MayBeEnrolled() }
	if !f.restore.Unconfirmed || !slices.ContainsFunc(f.roster.Nodes(), remains) {
		return nil
	}
	vanished := map[string]bool{}
	for _, node := range f.desired.Nodes() {
		if node.Role.Kind == setting.Master && f.wentSinceBackup(node) {
			vanished[node.Name] = true
		}
	}
	return vanished
}

// reserveSeats counts as members of etcd the masters that the first plan after a restore makes, and those whose servers have
// yet to enrol, so that the others wait for them. One with an order to join is a member from its turn on.
func (f *Fleet) reserveSeats(vanished map[string]bool) {
	for _, n := range f.roster.Nodes() {
		// An adopted server has no mark, so nothing shows whether it has joined.
		mayHaveSeat := vanished != nil || n.Adopted
		order := f.orderOf(n)
		joins := order != nil && order.Action == rollout.Add
		if n.Wanted() && n.Kind == setting.Master && n.PublicKey == nil && mayHaveSeat && !joins {
			n.Joined, n.Vanished = true, vanished[n.Name]
			f.touch(n)
		}
	}
}

// takeEtcdIndex puts right the index of a master that is newer than the backup, which was a guess until the master told it.
// It takes none from a master whose own is known.
func (f *Fleet) takeEtcdIndex(n *roster.Node, index int) {
	mayBeMaster := n.Kind == setting.Master || n.RoleName == ""
	if !mayBeMaster || n.EtcdIndex == index {
		return
	}
	if f.restore.Unconfirmed {
		n.EtcdIndex = index // Want settles any clash
		return
	}
	for _, other := range f.roster.Nodes() {
		if other.Kind != setting.Master || other.EtcdIndex != index {
			continue
		}
		if !other.Found || !f.settingsUnreported(other) {
			return
		}
		other.EtcdIndex = n.EtcdIndex
		f.touch(other)
	}
	n.EtcdIndex = index
	f.rename()
}
