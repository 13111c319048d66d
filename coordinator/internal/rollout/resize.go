package rollout

import "fmt"

// OpResize gives a node's server another flavor, for good only once the node is healthy on it. Its effect is that the Order is done with.
const OpResize Operation = "resize"

var resize = &operation{
	name:        OpResize,
	stages:      []Stage{Drain, Resize, Settle, Confirm, Undrain, ReadyHook},
	disturbs:    true,
	keepsServer: true,
	due:         func(n *Node) bool { return n.ordered(ResizeServer) },
	obstacle:    resizeObstacle,
	skipsHook:   skipsHookOf(OpResize),
	health:      resizeHealth,
	settled:     judgeResize,
}

func resizeObstacle(n *Node) string {
	if n.Off {
		return fmt.Sprintf("%s cannot be resized while it is stopped, as nothing would show it healthy: run muster start %[1]s", n.Name)
	}
	return ""
}

// Resizing reports whether the cloud is to change the node's flavor now.
func (t Turn) Resizing() bool { return t.Stage == Resize && t.Asked }

// JudgesResize reports whether the turn will confirm or revert a resize that the cloud has made.
func (t Turn) JudgesResize() bool {
	return t.Operation == OpResize && (t.Stage == Resize || t.Stage == Settle || t.Stage == Confirm || t.Stage == Revert)
}

func (d *decider) resize(n *Node, t *Turn) (done bool) {
	switch {
	case d.CloudBusy:
	case t.Asked:
		t.Failure = d.CloudError
		return t.Failure == ""
	case !n.ordered(ResizeServer):
		return true
	case d.spared(n, t):
		t.Asked, d.WakeCloud = true, true
	}
	return false
}

// resizeHealth believes nothing that the node said before the cloud had restarted it.
func resizeHealth(d *decider, n *Node, t *Turn) Health {
	t.Soak = true
	if !n.Heard.After(t.Began) {
		return Busy
	}
	return workloadHealth(d, n, t)
}

func judgeResize(d *decider, n *Node, t *Turn, well bool) {
	switch {
	case well && n.ordered(ResizeServer):
		d.give(n, OpResize)
		n.Order = nil
	case t.Failure != "":
		cause := t.Failure
		*t = t.Again(d.now)
		t.Stage, t.Cause = Revert, cause
	}
}
