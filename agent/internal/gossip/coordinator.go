package gossip

import (
	"fmt"
	"math/rand/v2"

	"github.com/hashicorp/memberlist"

	"github.com/muster/muster/internal/text"
)

// Members tell each other where their uplinks are open, so that a coordinator which was restored at another address has to be
// shown to only one of them. Nothing rests on a member's word: a node knows its coordinator by the certificate.

// fanOut leaves about one member in 3,000 to the next trade of whole views.
const fanOut = 8

var hostPort = text.NewPattern(`^([\w.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\]):\d{1,5}$`)

// SetCoordinator says where this node's uplink is open, or with nothing that it is closed.
func (g *Gossip) SetCoordinator(address string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.coordinator, g.hint = address, ""
}

// SpreadCoordinator tells a few members at once. Each that gains by it tells a few more.
func (g *Gossip) SpreadCoordinator() {
	list := g.list.Load()
	if list == nil {
		return
	}
	message := delegate{g}.LocalState(false)
	members := g.Members()
	rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	told := 0
	for _, member := range members {
		if member.Alive && told < fanOut {
			told++
			_ = list.SendToAddress(memberlist.Address{Addr: member.Address.String(), Name: member.String()}, message)
		}
	}
}

// Suggest takes an address as the Hint, unless the node's uplink is open.
func (g *Gossip) Suggest(address string) error {
	if !hostPort.MatchString(address) {
		return fmt.Errorf("%.300q is not HOST:PORT", address)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.coordinator == "" {
		g.hint = address
	}
	return nil
}

// Hint returns where the coordinator was last said to be, since the uplink closed.
func (g *Gossip) Hint() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.hint
}

func (d delegate) LocalState(bool) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return []byte(d.coordinator)
}

func (d delegate) MergeRemoteState(state []byte, _ bool) { d.NotifyMsg(state) }
func (d delegate) NotifyMsg(message []byte)              { _ = d.Suggest(string(message)) }
