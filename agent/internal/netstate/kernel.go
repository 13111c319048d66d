package netstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
)

// Link is an interface.
type Link struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Master string `json:"master,omitempty"`
	MTU    int    `json:"mtu"`
	Up     bool   `json:"up"`
}

// Address is one of a link's.
type Address struct {
	Link   string       `json:"link"`
	Prefix netip.Prefix `json:"prefix"`
	Leased bool         `json:"leased,omitempty"`
}

// Route has one next hop at most.
type Route struct {
	Link        string       `json:"link,omitempty"`
	Destination netip.Prefix `json:"destination"`
	Gateway     netip.Addr   `json:"gateway,omitzero"`
	Source      netip.Addr   `json:"source,omitzero"`
	Table       int          `json:"table"`
	Metric      int          `json:"metric"`
	Type        int          `json:"type"`
	Flags       int          `json:"flags"`
	Scope       uint8        `json:"scope"`
	Protocol    int          `json:"protocol"`
}

func (r Route) configured() bool {
	return r.Protocol == unix.RTPROT_BOOT || r.Protocol == unix.RTPROT_STATIC
}

var (
	// Containers come and go while a script runs, so their interfaces are left out.
	containerLink = text.NewPattern(`^(docker|br-[0-9a-f]{12}$|veth|cali|cni|podman|flannel|ovs-system$)`)
	// A routing daemon looks after its own routes.
	routeProtocols = []int{unix.RTPROT_KERNEL, unix.RTPROT_BOOT, unix.RTPROT_STATIC, unix.RTPROT_DHCP, unix.RTPROT_RA}
)

func readKernel(primary netip.Addr) (s *State, err error) {
	pause := retry.Backoff{First: 10 * time.Millisecond, Max: time.Second}
	for range 10 {
		s, err = listKernel(primary)
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
		time.Sleep(pause.Next())
	}
	return s, err
}

func listKernel(primary netip.Addr) (*State, error) {
	links, err1 := netlink.LinkList()
	addresses, err2 := netlink.AddrList(nil, netlink.FAMILY_ALL)
	routes, err3 := netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{}, netlink.RT_FILTER_TABLE)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	s, names := &State{Primary: primary}, map[int]string{}
	for _, link := range links {
		names[link.Attrs().Index] = link.Attrs().Name
	}
	for _, link := range links {
		if a := link.Attrs(); !containerLink.MatchString(a.Name) {
			s.Links = append(s.Links, Link{a.Name, link.Type(), names[a.MasterIndex], a.MTU, a.Flags&net.FlagUp != 0})
		}
	}
	for _, a := range addresses {
		prefix, leased := prefixOf(a.IPNet), a.Flags&unix.IFA_F_PERMANENT == 0
		// A virtual IP may have moved meanwhile, and putting it back would give it two owners.
		virtual := prefix.IsSingleIP() && !leased && prefix.Addr() != primary
		if link := names[a.LinkIndex]; !containerLink.MatchString(link) && !virtual && !prefix.Addr().IsLinkLocalUnicast() {
			s.Addresses = append(s.Addresses, Address{link, prefix, leased})
		}
	}
	for _, r := range routes {
		route := Route{names[r.LinkIndex], prefixOf(r.Dst), addrOf(r.Gw), addrOf(r.Src), r.Table, r.Priority, r.Type,
			r.Flags & unix.RTNH_F_ONLINK, uint8(r.Scope), int(r.Protocol)}
		// The kernel makes its own IPv6 routes again, some time after their link is up.
		automatic := r.Table == unix.RT_TABLE_LOCAL || (r.Family == unix.AF_INET6 && r.Protocol == unix.RTPROT_KERNEL)
		if route.Destination.IsValid() && !automatic && len(r.MultiPath) == 0 && !containerLink.MatchString(route.Link) &&
			slices.Contains(routeProtocols, route.Protocol) {
			s.Routes = append(s.Routes, route)
		}
	}
	// A gateway must be reachable before a route can lead through it.
	slices.SortStableFunc(s.Routes, func(a, b Route) int { return cmp.Compare(a.Gateway.BitLen(), b.Gateway.BitLen()) })
	return s, nil
}

// restoreKernel reads the state afresh for each layer, since a change to one takes parts of the next with it.
func (s *State) restoreKernel(ctx context.Context, h host.Host) error {
	var errs []error
	note := func(what any, err error) {
		// An item can also go, or come back, together with another.
		if err != nil && !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ESRCH) && !errors.Is(err, unix.EADDRNOTAVAIL) {
			errs = append(errs, fmt.Errorf("%v: %w", what, err))
		}
	}
	for _, layer := range []func(now *State){
		func(now *State) {
			for _, link := range slices.Backward(now.Links) {
				if !slices.ContainsFunc(s.Links, func(old Link) bool { return old.Name == link.Name }) {
					note(link.Name, link.remove(ctx, h))
				}
			}
		},
		func(now *State) {
			for _, link := range Missing(s.Links, now.Links) {
				note(link.Name, link.restore())
			}
		},
		func(now *State) {
			for _, a := range Missing(now.Addresses, s.Addresses) {
				note(a.Prefix, a.send(netlink.AddrDel))
			}
		},
		func(now *State) {
			for _, a := range Missing(s.Addresses, now.Addresses) {
				note(a.Prefix, a.send(netlink.AddrAdd))
			}
		},
		func(now *State) {
			for _, r := range slices.Backward(Missing(now.Routes, s.Routes)) {
				// The route of an address that stays has to stay.
				if r.Protocol != unix.RTPROT_KERNEL {
					note(r.Destination, r.send(netlink.RouteDel))
				}
			}
			for _, r := range Missing(s.Routes, now.Routes) {
				note(r.Destination, r.send(netlink.RouteAppend))
			}
		},
	} {
		now, err := readKernel(s.Primary)
		if err != nil {
			return err
		}
		layer(now)
	}
	return errors.Join(errs...)
}

func (l Link) remove(ctx context.Context, h host.Host) error {
	link, err := netlink.LinkByName(l.Name)
	if _, gone := errors.AsType[netlink.LinkNotFoundError](err); gone || l.Type == "device" {
		return nil
	}
	if l.Type == "openvswitch" {
		// Its database would bring the link back. It is a bridge, or a port of one.
		_, err = host.Output(ctx, h, "ovs-vsctl", "--timeout=10", "del-br", l.Name)
		if err != nil {
			_, err = host.Output(ctx, h, "ovs-vsctl", "--timeout=10", "--if-exists", "del-port", l.Name)
		}
		return err
	}
	if err != nil {
		return err
	}
	return netlink.LinkDel(link)
}

func (l Link) restore() error {
	link, err := netlink.LinkByName(l.Name)
	if err != nil {
		return err
	}
	master, err := indexOf(l.Master)
	if err == nil && master != link.Attrs().MasterIndex {
		// A bond takes only a link that is down.
		err = errors.Join(netlink.LinkSetDown(link), netlink.LinkSetMasterByIndex(link, master))
	}
	if link.Attrs().MTU != l.MTU {
		err = errors.Join(err, netlink.LinkSetMTU(link, l.MTU))
	}
	if l.Up {
		return errors.Join(err, netlink.LinkSetUp(link))
	}
	return errors.Join(err, netlink.LinkSetDown(link))
}

// send gives a leased address no lifetime: the script may have stopped the client that would renew it.
func (a Address) send(request func(netlink.Link, *netlink.Addr) error) error {
	link, err := netlink.LinkByName(a.Link)
	if err != nil {
		return err
	}
	address := &netlink.Addr{IPNet: ipNet(a.Prefix)}
	if a.Prefix.Addr().Is6() {
		address.Flags = unix.IFA_F_NODAD // a route cannot start at an address that is still tentative
	}
	return request(link, address)
}

func (r Route) send(request func(*netlink.Route) error) error {
	index, err := indexOf(r.Link)
	if err != nil {
		return err
	}
	return request(&netlink.Route{LinkIndex: index, Dst: ipNet(r.Destination), Gw: r.Gateway.AsSlice(), Src: r.Source.AsSlice(),
		Table: r.Table, Priority: r.Metric, Type: r.Type, Flags: r.Flags, Scope: netlink.Scope(r.Scope), Protocol: netlink.RouteProtocol(r.Protocol)})
}

func indexOf(name string) (int, error) {
	if name == "" {
		return 0, nil
	}
	link, err := netlink.LinkByName(name)
	if err != nil {
		return 0, err
	}
	return link.Attrs().Index, nil
}

func addrOf(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip)
	return addr.Unmap()
}

func prefixOf(n *net.IPNet) netip.Prefix {
	if n == nil {
		return netip.Prefix{}
	}
	bits, _ := n.Mask.Size()
	return netip.PrefixFrom(addrOf(n.IP), bits)
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}
