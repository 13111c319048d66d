package gossip

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/internal/bell"
	"github.com/muster/muster/internal/wire"
)

type member struct {
	*Gossip
	self  wire.Peer
	heard bell.Bell
}

func join(t *testing.T, n int, clusterID string, key byte) *member {
	m := &member{heard: bell.New(), self: wire.Peer{Identity: wire.Identity{Node: fmt.Sprint("n", n), Generation: 1},
		Address: netip.MustParseAddrPort(fmt.Sprintf("127.30.%d.%d:7846", os.Getpid()%256, n))}}
	m.Gossip = New(NewView(func(wire.Member) { m.heard.Ring() }))
	run, err := m.Join(Config{ClusterID: clusterID, Self: m.self, Keys: [][]byte{bytes.Repeat([]byte{key}, 32)}})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = run(ctx) })
	t.Cleanup(func() { cancel(); running.Wait() })
	return m
}

func (m *member) await(t *testing.T, other *member, summary string) {
	t.Helper()
	for deadline := time.After(time.Minute); ; {
		for _, heard := range m.Members() {
			if heard.Peer == other.self && heard.Alive && string(heard.Summary) == summary {
				return
			}
		}
		select {
		case <-m.heard:
		case <-deadline:
			t.Fatalf("%s never heard %q: %+v", m.self.Node, summary, m.Members())
		}
	}
}

func TestSummariesSpreadAmongThoseWithTheKeyAndLabel(t *testing.T) {
	first, wrongKey, wrongCluster := join(t, 1, "a", 1), join(t, 4, "a", 2), join(t, 5, "b", 1)
	second := join(t, 2, "a", 1)
	// It tries these in order, so by the time it has joined the first, the strangers have turned it away.
	second.SetPeers([]wire.Peer{wrongKey.self, wrongCluster.self, first.self})
	second.Publish([]byte("one"))
	first.await(t, second, "one")
	if len(wrongKey.Members()) != 1 || len(wrongCluster.Members()) != 1 || len(first.Members()) != 2 {
		t.Errorf("strangers met: %v, %v, %v", wrongKey.Members(), wrongCluster.Members(), first.Members())
	}

	first.Rewind()
	if all := append(first.Changes(1), first.Changes(5)...); len(all) != 2 {
		t.Errorf("a new witness sends %+v", all)
	}
	second.Publish([]byte("two"))
	first.await(t, second, "two")
	if news := first.Changes(5); len(news) != 1 || string(news[0].Summary) != "two" {
		t.Errorf("then it sends %+v", news)
	}
}
