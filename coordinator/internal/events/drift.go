package events

import (
	"cmp"
	"slices"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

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
