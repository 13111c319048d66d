package events

import (
	"cmp"
	"fmt"

	"github.com/muster/muster/coordinator/internal/roster"
)

// Between returns what happened to the nodes from one listing to the next.
func Between(before, after []roster.Status) []Event {
	earlier := make(map[string]*roster.Status, len(before))
	for i := range before {
		earlier[before[i].Name] = &before[i]
	}
	var found []Event
	add := func(node, format string, args ...any) {
		found = append(found, Event{Kind: Node, Node: node, Message: fmt.Sprintf(format, args...)})
	}
	for _, n := range after {
		was := earlier[n.Name]
		delete(earlier, n.Name)
		if was == nil || was.Phase != n.Phase {
			if n.Phase == roster.Failed || n.Phase == roster.Unreachable {
				add(n.Name, "is %s: %s", n.Phase, n.Reason)
			} else {
				add(n.Name, "is %s", n.Phase)
			}
		}
		if was != nil && was.Phase == roster.Ready && n.Phase == roster.Ready && was.Container != n.Container {
			add(n.Name, "container is %s", n.Container)
		}
		for _, news := range driftNews(cmp.Or(was, &roster.Status{}).Drift, n.Drift) {
			add(n.Name, "%s", news)
		}
	}
	for _, was := range before {
		if earlier[was.Name] != nil {
			add(was.Name, "is gone")
		}
	}
	return found
}
