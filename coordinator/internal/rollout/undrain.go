package rollout

// OpUndrain gives its work back to a node whose drain was called off.
const OpUndrain Operation = "undrain"

var undrain = &operation{
	name:   OpUndrain,
	stages: []Stage{Undrain},
	// A node that is down waits until it is up, and holds up no other meanwhile.
	due: func(n *Node) bool { return n.Turn.OwesUndrain && n.Order == nil && n.Health == Up },
}
