package rollout

import "fmt"

// OpReplace carries out an Order: it replaces, removes or adds the node's server.
const OpReplace Operation = "replace"

var replace = &operation{
	name:      OpReplace,
	stages:    []Stage{Drain, Leave, Join, Cloud, Settle, ReadyHook},
	disturbs:  true,
	due:       func(n *Node) bool { return n.Order != nil && !n.ordered(ResizeServer) },
	obstacle:  orderObstacle,
	skipsHook: orderSkipsHook,
	health:    workloadHealth,
}

// orderObstacle keeps a server whose successor could not come up. One that is down has nothing to lose.
func orderObstacle(n *Node) string {
	if n.Awaited == "" || n.Health != Up || !n.ordered(Replace) {
		return ""
	}
	return fmt.Sprintf("%s keeps its server during a wait for %s", n.Name, n.Awaited)
}

func orderSkipsHook(n *Node, stage Stage) bool {
	switch order := n.Order; {
	case stage == ReadyHook:
		return false
	case order == nil:
		return true
	case stage == Drain:
		return order.SkipDrain || !n.Enrolled || !n.HasServer || n.Health == Unreachable
	case stage == Leave:
		return order.SkipMembership || order.Action == Add
	default:
		return order.SkipMembership || order.Action == Remove
	}
}
