package docker

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/vishvananda/netlink"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
)

// Check stops at the first obstacle: what blocks one node mostly blocks them all.
func (s *survey) Check(ctx context.Context, changes []plan.Change) error {
	if s.shortage != nil {
		return s.shortage
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	checked := map[*cluster.Role]bool{}
	for _, change := range changes {
		var err error
		switch role := s.nodes[change.Name].Role; {
		case change.Action != plan.Create && change.Action != plan.Replace:
		case change.Kind == networkKind:
			err = s.checkNetwork(change.Name)
		case s.strangers[change.Name]:
			err = fmt.Errorf("cannot make node %s: a container that is not this cluster's has that name; remove it, or change the cluster's name", change.Name)
		case !checked[role]:
			checked[role], err = true, s.checkImage(ctx, role)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) checkImage(ctx context.Context, role *cluster.Role) error {
	image, err := s.api.ImageInspect(ctx, role.Image)
	switch {
	case errdefs.IsNotFound(err):
		return fmt.Errorf("cannot make the nodes of role %s: Docker has no image %q; build or pull it, or correct the role's image", role.Name, role.Image)
	case err != nil:
		return fmt.Errorf("cannot look up image %q of role %s: %w", role.Image, role.Name, err)
	case image.Config == nil || len(image.Config.Cmd)+len(image.Config.Entrypoint) == 0:
		return fmt.Errorf("cannot make the nodes of role %s: image %q has no command; give it one that boots systemd", role.Name, role.Image)
	}
	return nil
}

func (s *survey) checkNetwork(name string) error {
	want, _ := s.specNetwork(name)
	err := s.checkRange(want)
	if spare, given := s.cluster.Spec.Provider.Docker.IPv4Ranges[name]; given && err == nil {
		err = s.checkRange(cluster.Network{Name: name, CIDR: spare})
	}
	return err
}

func (s *survey) checkRange(want cluster.Network) error {
	name, replaced := want.Name, s.network(want.Name)
	for _, other := range s.allNetworks {
		if other.ID == replaced.ID {
			continue
		}
		if other.Name == s.dockerName(name) {
			return fmt.Errorf("cannot make network %s: the Docker network %s is not this cluster's; remove it, or change the cluster's name", name, other.Name)
		}
		for _, subnet := range subnets(other) {
			if subnet.Overlaps(want.CIDR) {
				return fmt.Errorf("cannot make network %s: %s overlaps %s of the Docker network %s, which the host routes; choose another cidr, or remove that network first",
					name, want.CIDR, subnet, other.Name)
			}
		}
	}
	return checkRoutes(want, subnets(replaced))
}

// checkRoutes does what Docker does not: it would accept the range, and hide what the host reaches there.
func checkRoutes(want cluster.Network, leaving []netip.Prefix) error {
	routes, err := netlink.RouteList(nil, 0) // both families
	if err != nil {
		return fmt.Errorf("cannot read the host's routes: %w", err)
	}
	for _, route := range routes {
		to, err := netip.ParsePrefix(route.Dst.String())
		// A default route overlaps everything, as do the two halves that a VPN puts over it.
		if err == nil && to.Bits() > 1 && to.Overlaps(want.CIDR) && !slices.Contains(leaving, to) {
			return fmt.Errorf("cannot make network %s: %s overlaps the host's route to %s; choose a cidr that \"ip route\" does not show", want.Name, want.CIDR, to)
		}
		if gateway, ok := netip.AddrFromSlice(route.Gw); ok && want.CIDR.Contains(gateway.Unmap()) {
			return fmt.Errorf("cannot make network %s: %s holds %s, the gateway of one of the host's routes; choose another cidr", want.Name, want.CIDR, route.Gw)
		}
	}
	return nil
}

func (*survey) Notes([]plan.Change) []string { return nil }
