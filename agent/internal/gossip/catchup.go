package gossip

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

const (
	// An exchange costs both sides in proportion to the members, and so does the pause between two.
	exchangePause, exchangePausePerMember = 100 * time.Millisecond, 2 * time.Millisecond
	// A slow exchange shows a busy node or network, and the next pause is so many times as long.
	busyFactor, maxBusyPause = 20, 10 * time.Second
	// stormNews is how many changes in one pause make a storm.
	stormNews = 4
	// calmExchanges is how many have to bring nothing before a storm is over.
	calmExchanges = 2
)

// keepUp exchanges whole views with random members during a storm. Packets carry only a few changes a second
// across the cluster, and memberlist's own exchanges are minutes apart.
func (g *Gossip) keepUp(ctx context.Context, list *memberlist.Memberlist, self wire.Identity) {
	var seen uint64
	var took time.Duration
	for owed := 0; ; {
		if owed == 0 {
			took = 0
			select {
			case <-ctx.Done():
				return
			case <-g.stirred:
			}
		}
		members, _ := g.tally()
		pause := max(exchangePause+time.Duration(members)*exchangePausePerMember, min(busyFactor*took, maxBusyPause))
		if retry.Sleep(ctx, pause/2+rand.N(pause), nil) != nil {
			return
		}
		_, news := g.tally()
		if news-seen >= stormNews || (owed > 0 && news > seen) {
			owed = calmExchanges
		}
		if seen = news; owed > 0 {
			owed--
			began := time.Now()
			for _, peer := range g.anyAlive(self) {
				exchange(list, peer)
			}
			took = time.Since(began)
			if _, after := g.tally(); after > news {
				owed = calmExchanges
			}
		}
	}
}
