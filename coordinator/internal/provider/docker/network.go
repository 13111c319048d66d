package docker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"

	"github.com/muster/muster/coordinator/internal/provider/ipam"
	"github.com/muster/muster/internal/cluster"
)

func (s *survey) dockerName(name string) string { return "muster-" + s.cluster.Spec.Name + "-" + name }

// network returns the zero value for one that does not exist now.
func (s *survey) network(name string) network.Summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.networks[name]
}

func (s *survey) specNetwork(name string) (cluster.Network, bool) {
	for _, n := range s.cluster.Spec.Networks {
		if n.Name == name {
			return n, true
		}
	}
	return cluster.Network{}, false
}

// outdated says whether a network is about to be replaced, and its nodes' addresses lost with it.
func (s *survey) outdated(name string) bool {
	want, wanted := s.specNetwork(name)
	have := s.network(name)
	return wanted && !s.cluster.Destroy && (cidrOf(have) != want.CIDR || gatewayOf(have) != want.Gateway().String() || have.Internal == s.cluster.Spec.Provider.Docker.Egress)
}

func subnets(n network.Summary) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, config := range n.IPAM.Config {
		if prefix, err := netip.ParsePrefix(config.Subnet); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// cidrOf returns the range that muster gave a network. Docker wants an IPv4 range beside an IPv6 one.
func cidrOf(n network.Summary) netip.Prefix {
	for _, prefix := range subnets(n) {
		if prefix.Addr().Is6() == n.EnableIPv6 {
			return prefix
		}
	}
	return netip.Prefix{}
}

func gatewayOf(n network.Summary) string {
	own := cluster.Network{CIDR: cidrOf(n)}
	for _, config := range n.IPAM.Config {
		if address, _ := netip.ParseAddr(config.Gateway); own.CIDR.Contains(address) {
			own.GatewayIP = address
		}
	}
	return own.Gateway().String()
}

func (s *survey) createNetwork(ctx context.Context, name string) (string, error) {
	want, _ := s.specNetwork(name)
	options := network.CreateOptions{
		Driver:     network.NetworkBridge,
		Internal:   !s.cluster.Spec.Provider.Docker.Egress,
		EnableIPv6: new(want.CIDR.Addr().Is6()),
		IPAM:       &network.IPAM{Config: []network.IPAMConfig{{Subnet: want.CIDR.String(), Gateway: want.Gateway().String()}}},
		Labels:     s.labels(map[string]string{labelNetwork: name}),
	}
	if spare, given := s.cluster.Spec.Provider.Docker.IPv4Ranges[name]; given {
		options.IPAM.Config = append(options.IPAM.Config, network.IPAMConfig{Subnet: spare.String()})
	}
	var made network.Summary
	err := retrying(ctx, func() error {
		_, createErr := s.api.NetworkCreate(ctx, s.dockerName(name), options)
		// Whatever the answer, this call or a killed run's may have made it.
		found, err := s.api.NetworkList(ctx, network.ListOptions{Filters: s.marked(filters.Arg("label", labelNetwork+"="+name))})
		if len(found) == 0 {
			return cmp.Or(createErr, err, fmt.Errorf("network %s vanished as soon as it was made", s.dockerName(name)))
		}
		made = found[0]
		return nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.networks[name] = made
	return made.ID, err
}

func (s *survey) marked(more ...filters.KeyValuePair) filters.Args {
	return filters.NewArgs(append(more, filters.Arg("label", labelClusterID+"="+s.cluster.ID))...)
}

// removeNetwork first lets go of the nodes that outlive it, as they do when it is replaced.
func (s *survey) removeNetwork(ctx context.Context, name, id string) error {
	err := changeEndpoints(ctx, func() error {
		containers, err := s.api.ContainerList(ctx, container.ListOptions{All: true, Filters: s.marked()})
		if err != nil {
			return err
		}
		for _, c := range containers {
			if s.owner(c) == "" || c.NetworkSettings == nil {
				continue
			}
			for _, endpoint := range c.NetworkSettings.Networks {
				if endpoint.NetworkID == id {
					if err := ignoreNotFound(s.api.NetworkDisconnect(ctx, id, c.ID, true)); err != nil {
						return err
					}
				}
			}
		}
		return ignoreNotFound(s.api.NetworkRemove(ctx, id))
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.networks[name].ID == id {
		delete(s.networks, name)
	}
	return err
}

// link is a container's place on one of the cluster's networks.
type link struct {
	network, dockerName string
	address             netip.Addr
	// live is false where the Docker network has gone since, as it does when pruned under a stopped container.
	live bool
}

// links leaves out other networks, to which the operator is free to connect a node.
func (s *survey) links(endpoints map[string]*network.EndpointSettings) []link {
	var links []link
	for _, dockerName := range slices.Sorted(maps.Keys(endpoints)) {
		name, endpoint := s.keys[dockerName], endpoints[dockerName]
		if name == "" || endpoint == nil {
			continue
		}
		current := s.network(name)
		// Docker fills in the network's id, and the addresses in use, only when the container starts.
		l := link{network: name, dockerName: dockerName, live: current.ID != "" && cmp.Or(endpoint.NetworkID, current.ID) == current.ID}
		fixed := cmp.Or(endpoint.IPAMConfig, &network.EndpointIPAMConfig{})
		l.address, _ = netip.ParseAddr(cmp.Or(fixed.IPv6Address, fixed.IPv4Address, endpoint.GlobalIPv6Address, endpoint.IPAddress))
		links = append(links, l)
	}
	return links
}

func endpointAt(address netip.Addr) *network.EndpointSettings {
	if address.Is6() {
		return &network.EndpointSettings{IPAMConfig: &network.EndpointIPAMConfig{IPv6Address: address.String()}}
	}
	return &network.EndpointSettings{IPAMConfig: &network.EndpointIPAMConfig{IPv4Address: address.String()}}
}

// rewire puts a container on just its role's networks, at its own addresses. The container may be running.
func (s *survey) rewire(ctx context.Context, node, id string) error {
	return changeEndpoints(ctx, func() error {
		found, err := s.api.ContainerInspect(ctx, id)
		if err != nil {
			return err
		}
		missing := ipam.ByNetwork(s.cluster.Spec, s.addresses.Attached(s.cluster.Spec, node))
		for _, l := range s.links(found.NetworkSettings.Networks) {
			if address, wanted := missing[l.network]; wanted && l.live && address == l.address {
				delete(missing, l.network)
			} else if err := s.api.NetworkDisconnect(ctx, l.dockerName, id, true); err != nil {
				return fmt.Errorf("cannot leave network %s: %w", l.network, err)
			}
		}
		for _, name := range s.nodes[node].Role.Networks {
			if address, ok := missing[name]; ok {
				if err := s.api.NetworkConnect(ctx, s.network(name).Name, id, endpointAt(address)); err != nil {
					return fmt.Errorf("cannot join network %s at %s: %w", name, address, err)
				}
			}
		}
		return nil
	})
}
