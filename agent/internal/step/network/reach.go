package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
)

const probeTimeout = 3 * time.Second

// reach is what the node's network lets it do.
type reach struct {
	// primary says that an interface has the node's primary address.
	primary bool
	// coordinator and peer say that the machine answers, if only with a refusal: its program need not run.
	coordinator, peer bool
	// direct says that the way to the coordinator starts at the primary address.
	direct bool
}

func (r reach) any() bool { return r.primary && (r.coordinator || r.peer) }

// lack says what was possible before and is not now, or returns "".
func (r reach) lack(before reach) string {
	switch {
	case !r.primary:
		return "no interface had the primary address"
	case before.coordinator && !r.coordinator:
		return "the coordinator's machine stopped answering"
	// Peers may be in their own network step, so they count only where nothing else shows that the network works.
	case before.peer && !r.peer && (!r.coordinator || !r.direct):
		return "every peer stopped answering"
	}
	return ""
}

// Probe tries each coordinator's port, and the gossip port of the node's peers.
func (w liveWiring) Probe(ctx context.Context, in step.Input) (r reach) {
	own := primaryOf(in)
	addresses, _ := w.host.Addresses() // a listing that a change interrupts is one failed probe
	r.primary = slices.ContainsFunc(addresses, func(a host.Address) bool { return a.Prefix.Addr() == own })
	if !r.primary {
		return r
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var peer, coordinator atomic.Bool
	var asking sync.WaitGroup
	for _, p := range in.Directory.Peers {
		asking.Go(func() {
			from := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(own, 0))}
			if p.Address.Addr() != own && answers(ctx, &from, p.Address.String()) {
				peer.Store(true)
			}
		})
	}
	// This sends nothing: it only has the kernel choose a route.
	if conn, err := new(net.Dialer).DialContext(ctx, "udp", in.Assignment.Coordinator); err == nil {
		source, _ := netip.ParseAddrPort(conn.LocalAddr().String())
		r.direct = source.Addr() == own
		_ = conn.Close()
	}
	for _, address := range append([]string{in.Assignment.Coordinator}, in.Directory.Standbys...) {
		asking.Go(func() {
			if answers(ctx, new(net.Dialer), address) {
				coordinator.Store(true)
			}
		})
	}
	asking.Wait()
	r.peer, r.coordinator = peer.Load(), coordinator.Load()
	return r
}

func answers(ctx context.Context, dialer *net.Dialer, address string) bool {
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil || errors.Is(err, syscall.ECONNREFUSED)
}
