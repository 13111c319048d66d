package host

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

func (*local) Addresses() ([]Address, error) {
	all, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return nil, fmt.Errorf("cannot list addresses: %w", err)
	}
	links, err := netlink.LinkList()
	if err != nil {
		return nil, fmt.Errorf("cannot list interfaces: %w", err)
	}
	names := make(map[int]string, len(links))
	for _, link := range links {
		names[link.Attrs().Index] = link.Attrs().Name
	}
	var addresses []Address
	for _, a := range all {
		ip, ok := netip.AddrFromSlice(a.IP)
		name, known := names[a.LinkIndex]
		// Nothing can bind to an IPv6 address until duplicate detection has passed.
		if !ok || !known || a.Flags&(unix.IFA_F_TENTATIVE|unix.IFA_F_DADFAILED) != 0 {
			continue
		}
		bits, _ := a.Mask.Size()
		addresses = append(addresses, Address{
			Prefix:    netip.PrefixFrom(ip.Unmap(), bits),
			Interface: name,
			// IPv6's "temporary" is the same bit as IPv4's "secondary".
			Extra:  a.Flags&(unix.IFA_F_SECONDARY|unix.IFA_F_DEPRECATED) != 0 || (a.Label != "" && a.Label != name),
			Leased: a.Flags&unix.IFA_F_PERMANENT == 0,
		})
	}
	return addresses, nil
}

func (*local) WatchAddresses(ctx context.Context, changed func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates := make(chan netlink.AddrUpdate, 64)
	if err := netlink.AddrSubscribe(updates, ctx.Done()); err != nil {
		return fmt.Errorf("cannot watch addresses: %w", err)
	}
	changed()
	for range updates {
		if len(updates) == 0 && ctx.Err() == nil {
			changed()
		}
	}
	return errors.New("cannot watch addresses: the netlink subscription ended")
}
