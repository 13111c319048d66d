package gossip

import (
	"errors"
	"net"
	"time"

	"github.com/muster/muster/internal/wire"
)

// A few pings, in quick succession, tell a lost packet from a dead node.
const pings, pingGap = 3, 50 * time.Millisecond

// Ping reports, within a second, whether a member answers at an address. What gossip says of it plays no part.
func (g *Gossip) Ping(peer wire.Peer) (answered bool, err error) {
	list := g.list.Load()
	if list == nil {
		return false, errors.New("this node does not gossip")
	}
	answers := make(chan bool, pings)
	for i := range pings {
		time.AfterFunc(time.Duration(i)*pingGap, func() {
			_, err := list.Ping(peer.String(), net.UDPAddrFromAddrPort(peer.Address))
			answers <- err == nil
		})
	}
	for range pings {
		if <-answers {
			return true, nil
		}
	}
	return false, nil
}
