package restore

import (
	"crypto/ed25519"
	"crypto/x509"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
)

// RecoverKey takes the key of a node that enrolled after the backup from its certificate, if the cluster's CA signed that.
func (m *Manager) RecoverKey(id wire.Identity, chain []*x509.Certificate) {
	public, ok := chain[0].PublicKey.(ed25519.PublicKey)
	predatesRestore := state.Read(m.state, func(v *state.View) bool { return id.Generation <= v.Restore.Floor })
	if !ok || !predatesRestore || !m.state.CA.Issued(chain) {
		return
	}
	m.state.Observe(func(live *state.Live) {
		n := live.Roster.Node(id.Node)
		if n == nil || n.PublicKey.Equal(public) {
			return
		}
		if n.Adopted && id.Generation > n.Generation { // no cloud marks it, so the spec vouches for it
			live.HangUp(n)
			live.Roster.Recognise(id, n.Server, time.Now())
		}
		if live.Roster.Current(id) != nil && n.PublicKey == nil {
			n.BindKey(public, time.Now())
			live.Touch(n)
		}
	})
}

// catchUp learns from a node what the daemon could not know without hearing it.
func catchUp(live *state.Live, message state.Message) {
	n := message.Link.Node
	if hello := message.Hello; hello != nil && n.SettingsUnknown() {
		// The backup's counters must not look like a new retry or mark.
		n.Retries = max(n.Retries, hello.Retries)
		n.Marks = max(n.Marks, hello.Marks)
		if n.Found && hello.AssignmentID != 0 && hello.EtcdIndex >= 0 {
			takeMemberIndex(live, n, hello.EtcdIndex)
		}
		live.Touch(n)
	}
	if message.Hello != nil && n.Off && live.Restore.Unconfirmed { // it has been started since the backup
		n.Off = false
		live.Touch(n)
	}
	if live.NeedsNoTurn(n) {
		n.Follow(n.Latest)
		message.Link.Refresh()
		live.Touch(n)
	}
}

// takeMemberIndex puts right the index of a quorum member that is newer than the backup, which was a guess until the member told it.
// It takes none from a member whose own is known.
func takeMemberIndex(live *state.Live, n *roster.Node, index int) {
	mayBeMember := (n.Traits().Quorum && n.Traits().BehindAPI) || n.RoleName == "" // only those are told their index
	if !mayBeMember || n.MemberIndex == index {
		return
	}
	if live.Restore.Unconfirmed {
		n.MemberIndex = index // Want settles any clash
		return
	}
	for _, other := range live.Roster.Nodes() {
		if !other.Traits().Quorum || other.QuorumName() != n.QuorumName() || other.MemberIndex != index {
			continue
		}
		if !other.Found || !settingsUnreported(live.View, other) {
			return
		}
		other.MemberIndex = n.MemberIndex
		live.Touch(other)
	}
	n.MemberIndex = index
	live.Readdressed(nil)
}

// settingsUnreported reports whether a node may run on settings from after a backup, and has no uplink to tell.
func settingsUnreported(v *state.View, n *roster.Node) bool {
	return n.SettingsUnknown() && n.MayBeEnrolled() && !v.Links[n.Name].Greeted()
}
