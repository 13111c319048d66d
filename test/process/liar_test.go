package process

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/harness"
)

// liar holds an uplink in a node's name. It says of every ping that it went unanswered.
type liar struct {
	*harness.Impostor
	f    fleet
	wake chan struct{}

	mu      sync.Mutex
	unsent  []wire.Up
	told    []wire.Down
	pings   map[string]int
	hungUp  bool
	summary wire.Summary
}

// takeOver ends a node's agent, and calls the coordinator in its place. It returns with the node's assignment.
func (f fleet) takeOver(node, coordinator string) *liar {
	f.T.Helper()
	f.kill(node)
	l := &liar{Impostor: f.Impersonate(node), f: f, wake: make(chan struct{}, 1), pings: map[string]int{}}
	l.say(wire.Up{Hello: &wire.Hello{}})
	conn, err := l.Dial(coordinator)
	must(f.T, err)
	go func() {
		_ = link.End[wire.Down, wire.Up]{MaxIn: wire.MaxDown, Receive: l.receive, Next: l.next, Wake: l.wake}.Run(context.Background(), conn)
		l.locked(func() { l.hungUp = true })
	}()
	l.await("has its assignment", func() bool { return slices.ContainsFunc(l.told, func(d wire.Down) bool { return d.Assignment != nil }) })
	return l
}

func (l *liar) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

func (l *liar) await(what string, holds func() bool) {
	l.f.T.Helper()
	l.f.Eventually("the liar "+what, func() (err error) {
		l.locked(func() { err = equal(holds(), true) })
		return err
	})
}

func (l *liar) say(up wire.Up) {
	l.locked(func() { l.unsent = append(l.unsent, up) })
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *liar) next() (up *wire.Up) {
	l.locked(func() {
		if len(l.unsent) > 0 {
			up, l.unsent = &l.unsent[0], l.unsent[1:]
		}
	})
	return up
}

func (l *liar) receive(down wire.Down) error {
	l.locked(func() {
		l.told = append(l.told, down)
		if held, err := wire.ParseSummary(down.Held); err == nil {
			l.summary = held
		}
	})
	for _, request := range down.Requests {
		if request.Ping != nil {
			l.locked(func() { l.pings[request.Ping.Node]++ })
		}
		l.say(wire.Up{Replies: []wire.Reply{{ID: request.ID}}})
	}
	return nil
}

// claim sends a summary of its own, and returns once the coordinator shows it, and so has read all that came before.
func (l *liar) claim(change func(*wire.Summary)) {
	l.f.T.Helper()
	var summary wire.Summary
	l.locked(func() {
		l.summary.Sequence++
		l.summary.Container = wire.NodeContainer{Name: fmt.Sprint("claim-", l.summary.Sequence), State: wire.Running}
		summary = l.summary
	})
	change(&summary)
	l.say(wire.Up{Summary: l.Sign(summary, l.Identity)})
	l.f.Await(l.Node, "is heard", func(n harness.Node) bool { return n.Container.Name == summary.Container.Name })
}

// spreadDeath sends one member memberlist's packet for a dead node, with an incarnation that nobody can outbid.
func (f fleet) spreadDeath(by *harness.Impostor, of wire.Identity, to string) {
	f.T.Helper()
	const hasLabel, encryptionVersion, dead = 244, 1, 5
	short := func(s string) string { return string([]byte{0xa0 | byte(len(s))}) + s } // msgpack's
	message := "\x83" + short("Incarnation") + "\xce\xff\xff\xff\xff" + short("Node") + short(of.String()) + short("From") + short(by.String())
	block, err := aes.NewCipher(by.Keyring.Gossip[0])
	must(f.T, err)
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	must(f.T, err)
	label := []byte(by.Config.ClusterID)
	conn, err := net.Dial("udp", net.JoinHostPort(f.Node(to).Addresses["ctlplane"], "7846"))
	must(f.T, err)
	defer conn.Close()
	head := slices.Concat([]byte{hasLabel, byte(len(label))}, label, []byte{encryptionVersion})
	_, err = conn.Write(sealer.Seal(head, nil, append([]byte{dead}, message...), label))
	must(f.T, err)
}
