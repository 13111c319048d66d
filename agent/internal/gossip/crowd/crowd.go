// Package crowd runs many members of the real gossip code over a network in memory, for tests and benchmarks.
// It is meant for a synctest bubble, where computing takes no time, as if each member had a fast machine to itself.
package crowd

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"github.com/muster/muster/agent/internal/gossip"
	"github.com/muster/muster/internal/wire"
)

const (
	// summarySize and peers are as a coordinator and a node on two networks have them.
	summarySize = 100
	peers       = 4
	patience    = 20 * time.Minute
)

// Crowd is a running cluster.
type Crowd struct {
	net     *network
	members []*gossip.Gossip
	stop    func()

	mu sync.Mutex // guards the rest
	// said is each member's last summary, and heard[i][j] what i has of j's, or 0 if it does not see j alive.
	said  []uint32
	heard [][]uint32
}

// Start has so many members join at once. Each is given peers among the earlier ones, as it would be on enrolling.
func Start(ctx context.Context, count int, seed uint64) (*Crowd, error) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	c := &Crowd{net: &network{ports: map[string]*port{}}, said: make([]uint32, count), heard: make([][]uint32, count)}
	c.stop = func() { cancel(); running.Wait() }
	random, index := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
	var configs []gossip.Config
	for i := range count {
		self := wire.Peer{Identity: wire.Identity{Node: fmt.Sprint("crowd-worker-", i), Generation: 1},
			Address: netip.MustParseAddrPort(fmt.Sprintf("127.0.%d.%d:7846", i/250, i%250+1))}
		configs = append(configs, gossip.Config{ClusterID: "0123456789abcdef", Self: self, Transport: c.net.open(self.Address, i%2)})
		index[self.Node], c.heard[i] = i, make([]uint32, count)
	}
	for i, config := range configs {
		member := gossip.New(gossip.NewView(func(m wire.Member) { c.hear(i, index[m.Node], m) }))
		c.members = append(c.members, member)
		c.Change(i)
		var given []wire.Peer
		for range min(i, peers) {
			given = append(given, configs[random.IntN(i)].Self)
		}
		member.SetPeers(given)
		_ = member.SetKeys([][]byte{bytes.Repeat([]byte{1}, 32)}) // without them, Join fails
		run, err := member.Join(config)
		if err != nil {
			c.Stop()
			return nil, err
		}
		running.Go(func() { _ = run(ctx) }) // a port in memory always closes
	}
	return c, nil
}

func (c *Crowd) hear(listener, speaker int, m wire.Member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard[listener][speaker] = 0
	if m.Alive {
		c.heard[listener][speaker] = binary.BigEndian.Uint32(m.Summary)
	}
}

// Change has a member publish a new summary.
func (c *Crowd) Change(member int) {
	summary := make([]byte, summarySize)
	c.mu.Lock()
	c.said[member]++
	binary.BigEndian.PutUint32(summary, c.said[member])
	c.mu.Unlock()
	c.members[member].Publish(summary)
}

// Split cuts the network into halves, or mends it.
func (c *Crowd) Split(split bool) { c.net.split.Store(split) }

// Sent returns the bytes that all have sent, without the headers of UDP, TCP and IP.
func (c *Crowd) Sent() int64 { return c.net.sent.Load() }

// Settle returns how long it takes until each member has the last summary of all that it can reach, and sees no other.
func (c *Crowd) Settle() (time.Duration, error) {
	began := time.Now()
	for !c.settled() {
		if time.Since(began) > patience {
			return 0, fmt.Errorf("%d members have not settled in %s", len(c.members), patience)
		}
		time.Sleep(50 * time.Millisecond)
	}
	return time.Since(began), nil
}

func (c *Crowd) settled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	split := c.net.split.Load()
	for i, view := range c.heard {
		for j, want := range c.said {
			if split && i%2 != j%2 {
				want = 0
			}
			if view[j] != want {
				return false
			}
		}
	}
	return true
}

// Stop ends the members, and outwaits the timeouts of what they had under way.
func (c *Crowd) Stop() {
	c.stop()
	time.Sleep(time.Minute)
}
