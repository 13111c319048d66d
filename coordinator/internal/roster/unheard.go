package roster

import "github.com/muster/muster/internal/wire"

// A record says what a node was when the daemon last ran, or when a backup was taken. Decisions ask the methods in this
// file, and not the record, because the node may have enrolled, become ready or come back since.

// predatesRestore reports whether the node's present generation began before the last restore, so that its record may have gaps.
func predatesRestore(n *Node) bool { return !n.Spent && n.Generation > 0 && n.Generation <= n.Floor }

// MayBeEnrolled reports whether the node's server has enrolled, or may have done so after a backup was taken.
// A server that asks to enrol has shown that it did not.
func (n *Node) MayBeEnrolled() bool {
	asksToEnrol := n.Refusal != nil && n.Refusal.Cause == wire.CauseTokenExpired
	return n.PublicKey != nil || (predatesRestore(n) && !asksToEnrol)
}

// MayHaveServed reports whether the node's server has been ready, or may have been while no daemon heard or recorded it.
func (n *Node) MayHaveServed() bool {
	return !n.Ready.IsZero() || (n.MayBeEnrolled() && (n.fromStore || n.Unreachable || predatesRestore(n)))
}

// Unheard reports whether this daemon has neither heard the node nor found it unreachable. It may be up or down.
func (n *Node) Unheard() bool {
	return n.InDoubt() || (n.fromStore && n.MayBeEnrolled() && n.SilentSince.IsZero())
}

// UnheardSinceRestore reports whether all that is known of the node comes from a backup, or from its server's mark.
func (n *Node) UnheardSinceRestore() bool {
	return n.SettingsUnknown() && n.fromStore && n.MayBeEnrolled()
}
