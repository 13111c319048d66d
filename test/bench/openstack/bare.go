//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"golang.org/x/sync/errgroup"
)

// bare makes a server with four calls and removes it with four, and polls as cheaply as it can. It checks, marks and retries nothing.
type bare struct {
	lab   *lab
	count int
	nodes []bareNode
}

type bareNode struct{ name, volume, port, floatingIP, server string }

func startBare(_ context.Context, l *lab, count int) (builder, error) {
	return &bare{lab: l, count: count}, nil
}

func (b *bare) each(do func(*bareNode) error) error {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i := range b.nodes {
		group.Go(func() error { return do(&b.nodes[i]) })
	}
	return group.Wait()
}

func (b *bare) build(ctx context.Context) error {
	l := b.lab
	for i := range b.count {
		b.nodes = append(b.nodes, bareNode{name: fmt.Sprintf("%s-bare-%d", l.name, i)})
	}
	// No server waits for another's parts.
	err := b.each(func(n *bareNode) error {
		if err := b.prepare(ctx, n); err != nil {
			return err
		}
		return b.launch(ctx, n)
	})
	if err != nil {
		return err
	}
	return l.awaitBuilt(ctx)
}

func (l *lab) awaitBuilt(ctx context.Context) error {
	return await(ctx, func() (bool, error) {
		building, err := all(ctx, servers.ListSimple(l.nova, servers.ListOpts{Name: "^" + l.name + "-", Status: "BUILD"}), servers.ExtractServers)
		return len(building) == 0, err
	})
}

func (b *bare) prepare(ctx context.Context, n *bareNode) error {
	l := b.lab
	volume, err := volumes.Create(ctx, l.cinder, volumes.CreateOpts{Name: n.name, Size: 1}, nil).Extract()
	if err != nil {
		return err
	}
	n.volume = volume.ID
	port, err := ports.Create(ctx, l.neutron, ports.CreateOpts{Name: n.name, NetworkID: l.network}).Extract()
	if err != nil {
		return err
	}
	n.port = port.ID
	floating, err := floatingips.Create(ctx, l.neutron, floatingips.CreateOpts{FloatingNetworkID: l.pool, PortID: port.ID}).Extract()
	if err != nil {
		return err
	}
	n.floatingIP = floating.ID
	return await(ctx, func() (bool, error) {
		volume, err := volumes.Get(ctx, l.cinder, n.volume).Extract()
		return err == nil && volume.Status != "creating", err
	})
}

func (b *bare) launch(ctx context.Context, n *bareNode) error {
	l := b.lab
	server, err := servers.Create(ctx, l.nova, servers.CreateOpts{
		Name: n.name, ImageRef: l.image, FlavorRef: l.flavor, AvailabilityZone: zone, Networks: []servers.Network{{Port: n.port}},
		BlockDevice: []servers.BlockDevice{
			{SourceType: servers.SourceImage, UUID: l.image, DestinationType: servers.DestinationLocal, DeleteOnTermination: true},
			{SourceType: servers.SourceVolume, UUID: n.volume, DestinationType: servers.DestinationVolume, BootIndex: -1},
		},
	}, nil).Extract()
	if err == nil {
		n.server = server.ID
	}
	return err
}

// remove takes a server's parts once it has gone, since Nova would otherwise read its networking again. No part waits for another server.
func (b *bare) remove(ctx context.Context) error {
	l := b.lab
	if err := b.each(func(n *bareNode) error {
		if n.server == "" {
			return nil
		}
		return servers.Delete(ctx, l.nova, n.server).Err
	}); err != nil {
		return err
	}
	var parts errgroup.Group
	parts.SetLimit(parallelism)
	waiting := slices.Clone(b.nodes)
	err := await(ctx, func() (bool, error) {
		left, err := all(ctx, servers.ListSimple(l.nova, servers.ListOpts{Name: "^" + l.name + "-"}), servers.ExtractServers)
		if err != nil {
			return false, err
		}
		waiting = slices.DeleteFunc(waiting, func(n bareNode) bool {
			free := !slices.ContainsFunc(left, func(s servers.Server) bool { return s.ID == n.server })
			if free {
				parts.Go(func() error { return b.removeParts(ctx, n) })
			}
			return free
		})
		return len(waiting) == 0, nil
	})
	if err := errors.Join(err, parts.Wait()); err != nil {
		return err
	}
	return await(ctx, func() (bool, error) {
		left, err := all(ctx, volumes.List(l.cinder, nil), volumes.ExtractVolumes)
		return !slices.ContainsFunc(left, func(v volumes.Volume) bool {
			return slices.ContainsFunc(b.nodes, func(n bareNode) bool { return n.volume == v.ID })
		}), err
	})
}

// removeParts starts with the volume, which Cinder deletes while Neutron is asked for the rest.
func (b *bare) removeParts(ctx context.Context, n bareNode) (err error) {
	l := b.lab
	if n.volume != "" {
		err = volumes.Delete(ctx, l.cinder, n.volume, nil).Err
	}
	if n.floatingIP != "" {
		err = errors.Join(err, floatingips.Delete(ctx, l.neutron, n.floatingIP).Err)
	}
	if n.port != "" {
		err = errors.Join(err, ports.Delete(ctx, l.neutron, n.port).Err)
	}
	return err
}
