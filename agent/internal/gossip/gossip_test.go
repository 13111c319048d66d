package gossip

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"os"
	"reflect"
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
	m.use(t, key)
	run, err := m.Join(Config{ClusterID: clusterID, Self: m.self})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = run(ctx) })
	t.Cleanup(func() { cancel(); running.Wait() })
	return m
}

func (m *member) use(t *testing.T, fills ...byte) {
	var keys [][]byte
	for _, fill := range fills {
		keys = append(keys, bytes.Repeat([]byte{fill}, 32))
	}
	if err := m.SetKeys(keys); err != nil || !reflect.DeepEqual(m.keyring.GetKeys(), keys) {
		t.Fatalf("the keys are %x, with the error %v", m.keyring.GetKeys(), err)
	}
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

func TestMembersOneStageApartUnderstandEachOther(t *testing.T) {
	first, second, left := join(t, 11, "a", 1), join(t, 12, "a", 1), join(t, 13, "a", 1)
	answers := func(from, to *member, want bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; {
			if answered, err := from.Ping(to.self); err == nil && answered == want {
				return
			} else if !want && answered || time.Now().After(deadline) {
				t.Fatalf("%s pings %s: %t, %v", from.self.Node, to.self.Node, answered, err)
			}
		}
	}
	answers(left, first, true)
	for _, stage := range [][]byte{{1, 2}, {2, 1}, {2}} {
		for _, m := range []*member{first, second} {
			m.use(t, stage...)
			answers(first, second, true)
		}
	}
	answers(left, first, false)
	// One that was away skips stages.
	left.use(t, 2, 3)
	answers(left, first, true)
}
