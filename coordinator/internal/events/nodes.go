package events

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// Between returns what happened to the nodes from one listing to the next.
func Between(before, after []client.Node) []client.Event {
	earlier := make(map[string]*client.Node, len(before))
	for i := range before {
		earlier[before[i].Name] = &before[i]
	}
	var found []client.Event
	add := func(node, format string, args ...any) {
		found = append(found, client.Event{Kind: Node, Node: node, Message: fmt.Sprintf(format, args...)})
	}
	for _, n := range after {
		was := earlier[n.Name]
		delete(earlier, n.Name)
		if was == nil || was.Phase != n.Phase {
			if n.Phase == client.Failed || n.Phase == client.Unreachable {
				add(n.Name, "is %s: %s", n.Phase, n.Reason)
			} else {
				add(n.Name, "is %s", n.Phase)
			}
		}
		if was != nil && was.Phase == client.Ready && n.Phase == client.Ready && was.Container != n.Container {
			add(n.Name, "container is %s", n.Container)
		}
		for _, news := range driftNews(cmp.Or(was, &client.Node{}).Drift, n.Drift) {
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

// driftNews says what has become of a node's drift. A node that has not been checked has no news.
func driftNews(before, after *wire.Drift) (news []string) {
	if after == nil {
		return nil
	}
	before = cmp.Or(before, &wire.Drift{})
	restored := len(after.Restored) > 0 && !after.RestoredAt.Equal(before.RestoredAt)
	if restored {
		news = append(news, "restored "+roster.ListDrift(after.Restored, after.RestoredCount))
	}
	switch {
	case after.Count > 0 && (after.Count != before.Count || !slices.Equal(after.Found, before.Found)):
		news = append(news, "has drifted: "+roster.ListDrift(after.Found, after.Count))
	case after.Count == 0 && before.Count > 0 && !restored && after.Message == "":
		news = append(news, "matches its config again")
	}
	if after.Message != "" && after.Message != before.Message {
		news = append(news, "drift: "+after.Message)
	}
	return news
}
