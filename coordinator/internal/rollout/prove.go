package rollout

// OpProve does what is left of a turn that was cut short, so that its member counts for the quorum again before its next turn.
const OpProve Operation = "prove"

// No node is ever due for this, as it is only needed where members wait for each other.
var prove = &operation{
	name:        OpProve,
	stages:      []Stage{Settle, Undrain, ReadyHook},
	keepsServer: true,
	due:         func(*Node) bool { return false },
	health:      func(_ *decider, n *Node, _ *Turn) Health { return n.Health },
}

// startProof ends a wait in which each of two members needs the other to count, and one is ready but for its unfinished turn.
func (d *decider) startProof() {
	heldBack := func(n *Node) bool {
		return n.member() && !n.sound() && !n.Unheard && n.awaited() != nil && !d.quorumAllows(n)
	}
	n := d.find(func(n *Node) bool {
		waitsToo := func(other *Node) bool { return other != n && other.sharesQuorum(n) && heldBack(other) }
		return n.Health == Up && n.Connected && heldBack(n) && d.anyNode(waitsToo)
	})
	if n != nil {
		d.open(n, prove)
	}
}
