package facts

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
)

// containerBridge matches the interfaces of container runtimes and pod networks, but not br-ex or br-ctlplane.
var containerBridge = text.NewPattern(
	`^(docker\d+|docker_gwbridge|br-[0-9a-f]{12}|(cni|cbr|cni-podman|podman|lxcbr|lxdbr|virbr|lbr|kube-ipvs)\d+|flannel[.\d]+)$`)

// match picks the node's own address on each network. The order of addresses does not matter.
func match(q Query, addresses []host.Address) map[string]netip.Addr {
	own := map[string]netip.Addr{}
	for _, network := range q.Networks {
		var best host.Address
		for _, a := range addresses {
			ip := a.Prefix.Addr()
			if !network.CIDR.Contains(ip) || ip.IsLinkLocalUnicast() || containerBridge.MatchString(a.Interface) {
				continue
			}
			if ip == q.Allocated[network.Name] {
				best = a
				break
			}
			if !virtual(a) && (!best.Prefix.IsValid() || before(a, best)) {
				best = a
			}
		}
		if best.Prefix.IsValid() {
			own[network.Name] = best.Prefix.Addr()
		}
	}
	return own
}

// virtual knows the shapes that keepalived and Pacemaker give an address. DHCPv6 also gives a /128, but on a lease.
func virtual(a host.Address) bool { return a.Extra || (a.Prefix.IsSingleIP() && !a.Leased) }

func before(a, b host.Address) bool {
	if a.Leased != b.Leased {
		return a.Leased
	}
	return a.Prefix.Addr().Less(b.Prefix.Addr())
}

func watchAddresses(ctx context.Context, h host.Host, q Query, found func(map[string]netip.Addr)) {
	read := func() {
		// The kernel interrupts a listing when addresses change under it.
		pause := retry.Backoff{First: 10 * time.Millisecond, Max: 30 * time.Second}
		for {
			addresses, err := h.Addresses()
			if err == nil {
				found(match(q, addresses))
				return
			}
			slog.Warn("cannot read addresses", "error", err)
			if pause.Wait(ctx) != nil {
				return
			}
		}
	}
	pause := retry.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second}
	for {
		err := h.WatchAddresses(ctx, read)
		if ctx.Err() != nil {
			return
		}
		slog.Warn("watching addresses again", "error", err)
		read()
		if pause.Wait(ctx) != nil {
			return
		}
	}
}
