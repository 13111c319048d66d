//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"golang.org/x/sync/errgroup"
)

// callsAtOnce is more than the lab can serve at once.
const callsAtOnce = 16

// bare makes four calls for each server, and polls as cheaply as it can. It checks, marks and retries nothing.
type bare struct {
	lab   *lab
	count int
	nodes []bareNode
}

type bareNode struct{ name, volume, port, floatingIP, server string }

func (b *bare) each(do func(*bareNode) error) error {
	var group errgroup.Group
	group.SetLimit(callsAtOnce)
	for i := range b.nodes {
		group.Go(func() error { return do(&b.nodes[i]) })
	}
	return group.Wait()
}

func (l *lab) volumesWith(ctx context.Context, status string) (map[string]bool, error) {
	found, err := all(ctx, volumes.List(l.cinder, volumes.ListOpts{Status: status}), volumes.ExtractVolumes)
	ids := map[string]bool{}
	for _, v := range found {
		ids[v.ID] = true
	}
	return ids, err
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

// remove waits until all is gone, so that the next builder has the cloud to itself.
func (b *bare) remove(ctx context.Context) error {
	l := b.lab
	return b.each(func(n *bareNode) error {
		var errs []error
		if n.server != "" {
			errs = append(errs, servers.Delete(ctx, l.nova, n.server).Err,
				await(ctx, func() (bool, error) { return gone(servers.Get(ctx, l.nova, n.server).Err) }))
		}
		if n.floatingIP != "" {
			errs = append(errs, floatingips.Delete(ctx, l.neutron, n.floatingIP).Err)
		}
		if n.port != "" {
			errs = append(errs, ports.Delete(ctx, l.neutron, n.port).Err)
		}
		if n.volume == "" {
			return errors.Join(errs...)
		}
		if err := volumes.Delete(ctx, l.cinder, n.volume, nil).Err; err != nil {
			return errors.Join(append(errs, err)...)
		}
		return errors.Join(append(errs, await(ctx, func() (bool, error) { return gone(volumes.Get(ctx, l.cinder, n.volume).Err) }))...)
	})
}
