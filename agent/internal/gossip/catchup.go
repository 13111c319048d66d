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
	// stormSpeakers is how many members have to change in one pause for a storm. Packets carry only the last change of each.
	stormSpeakers = 4
	// calmExchanges is how many have to bring nothing before a storm is over.
	calmExchanges = 2
)

// keepUp exchanges whole views with random members during a storm. Packets carry only a few changes a second
// across the cluster, and memberlist's own exchanges are minutes apart.
func (g *Gossip) keepUp(ctx context.Context, list *memberlist.Memberlist, self wire.Identity) {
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
		pause := max(exchangePause+time.Duration(g.size())*exchangePausePerMember, min(busyFactor*took, maxBusyPause))
		if retry.Sleep(ctx, pause/2+rand.N(pause), nil) != nil {
			return
		}
		if speakers := g.takeSpeakers(); speakers >= stormSpeakers || (owed > 0 && speakers > 0) {
			owed = calmExchanges
		}
		if owed > 0 {
			owed--
			began := time.Now()
			for _, peer := range g.anyAlive(self) {
				exchange(list, peer)
			}
			took = time.Since(began)
			if g.takeSpeakers() > 0 {
				owed = calmExchanges
			}
		}
	}
}
