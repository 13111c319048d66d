// Package gossip makes the node a member of the cluster's memberlist, and keeps it one.
package gossip

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// Config is what cannot change without leaving and joining again.
type Config struct {
	ClusterID string
	Self      wire.Peer
	// Transport is nil for UDP and TCP.
	Transport memberlist.Transport
}

// Gossip is this node's voice in the cluster.
type Gossip struct {
	*View
	republish, rejoin bell.Bell
	// list is nil while the node does not gossip.
	list atomic.Pointer[memberlist.Memberlist]

	mu      sync.Mutex
	keyring memberlist.Keyring
	summary []byte
	peers   []wire.Peer
	// coordinator is where the uplink is open, and hint where it might open.
	coordinator, hint string
}

// New returns a Gossip that is silent until SetKeys and Join.
func New(view *View) *Gossip { return &Gossip{View: view, republish: bell.New(), rejoin: bell.New()} }

// Publish sets the node's signed summary.
func (g *Gossip) Publish(summary []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.summary = summary
	g.republish.Ring()
}

// SetPeers sets the members that this node should see.
func (g *Gossip) SetPeers(peers []wire.Peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Equal(peers, g.peers) {
		g.peers = peers
		g.rejoin.Ring()
	}
}

// Join binds the node's ports, and returns the function that gossips until ctx ends.
// It then stops without a farewell, so a quick restart goes unnoticed.
func (g *Gossip) Join(c Config) (run func(context.Context) error, err error) {
	if g.keyring.GetPrimaryKey() == nil { // memberlist would gossip in the clear
		return nil, errors.New("the node has no gossip key yet")
	}
	conf := memberlist.DefaultLANConfig()
	conf.Keyring = &g.keyring
	conf.Name, conf.Label = c.Self.String(), c.ClusterID
	// The transport binds and advertises. memberlist assumes this port where a message names none.
	conf.BindPort = int(c.Self.Address.Port())
	conf.UDPBufferSize = 1200              // fits any MTU that can carry IPv6
	conf.DeadNodeReclaimTime = time.Second // a node may come back at another address
	conf.SuspicionMult = 3                 // not 4: gossip's word counts only against a node whose uplink is silent too
	conf.EnableCompression = false         // signatures do not compress
	conf.PushPullInterval = wire.PushPullInterval
	conf.Delegate, conf.Events, conf.Transport = delegate{g}, g.View, c.Transport
	conf.Logger = slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug)
	if conf.Transport == nil {
		conf.Transport, err = listen(c.Self.Address)
		if err != nil {
			return nil, fmt.Errorf("cannot gossip on %s: %w", c.Self.Address, err)
		}
	}
	list, err := memberlist.Create(conf)
	if err != nil {
		_ = conf.Transport.Shutdown() // memberlist may have done so
		return nil, fmt.Errorf("cannot gossip on %s: %w", c.Self.Address, err)
	}
	return func(ctx context.Context) error {
		g.list.Store(list)
		// Each can be stuck in memberlist for seconds. They end by themselves.
		go g.keepJoined(ctx, list, c.Self.Identity)
		go g.keepUp(ctx, list, c.Self.Identity)
		go g.keepPublished(ctx, list)
		<-ctx.Done()
		g.list.Store(nil)
		defer g.lose()
		return list.Shutdown()
	}, nil
}

func (g *Gossip) keepPublished(ctx context.Context, list *memberlist.Memberlist) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-g.republish:
			// The update is queued either way. The wait only spaces a burst of changes.
			_ = list.UpdateNode(200 * time.Millisecond)
		}
	}
}

// keepJoined tries the peers that this node should see and does not: memberlist never heals a long partition.
func (g *Gossip) keepJoined(ctx context.Context, list *memberlist.Memberlist, self wire.Identity) {
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: 15 * time.Second}
	var tried []wire.Peer
	for {
		g.mu.Lock()
		peers := g.peers
		g.mu.Unlock()
		if !slices.Equal(peers, tried) {
			tried = peers
			backoff.Reset()
		}
		// One at a time: a join brings the peer's whole view, which usually holds the rest.
		for _, peer := range append(slices.Clone(peers), g.anyDead()...) {
			if ctx.Err() == nil && peer.Identity != self && !g.alive(peer.Identity) {
				exchange(list, peer)
			}
		}
		if retry.Sleep(ctx, backoff.Next(), g.rejoin) != nil {
			return
		}
	}
}

// exchange trades whole views with a peer.
func exchange(list *memberlist.Memberlist, peer wire.Peer) {
	if _, err := list.Join([]string{peer.Address.String()}); err != nil {
		slog.Debug("cannot join", "peer", peer.Node, "error", err)
	}
}

// delegate gives memberlist the summary, and the coordinator's address.
type delegate struct{ *Gossip }

func (d delegate) NodeMeta(int) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.summary
}

func (delegate) GetBroadcasts(int, int) [][]byte { return nil }

// SetKeys changes the keys while the node gossips. It encrypts with the first.
func (g *Gossip) SetKeys(keys [][]byte) error {
	if len(keys) == 0 {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := errors.Join(g.keyring.AddKey(keys[0]), g.keyring.UseKey(keys[0])); err != nil {
		return err
	}
	withdrawn := func(held []byte) bool {
		return !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, held) })
	}
	// Only the last can go safely: for any other, memberlist shifts a slice that its readers hold.
	for held := g.keyring.GetKeys(); slices.ContainsFunc(held, withdrawn); held = g.keyring.GetKeys() {
		if err := g.keyring.RemoveKey(held[len(held)-1]); err != nil {
			return err
		}
	}
	for _, key := range keys[1:] {
		if err := g.keyring.AddKey(key); err != nil {
			return err
		}
	}
	g.rejoin.Ring() // a node that was behind can now be heard
	return nil
}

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
