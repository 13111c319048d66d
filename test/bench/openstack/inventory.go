//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

// compareInventories lists plain servers, with no volume or floating IP for openstacksdk to look up.
func compareInventories(ctx context.Context, l *lab, count int) (err error) {
	plain := &bare{lab: l, nodes: make([]bareNode, count)}
	defer func() { err = errors.Join(err, finish(ctx, plain.remove)) }()
	if err := plain.each(func(n *bareNode) error {
		server, err := servers.Create(ctx, l.nova, servers.CreateOpts{Name: l.name + "-listed", ImageRef: l.image, FlavorRef: l.flavor,
			AvailabilityZone: zone, Networks: []servers.Network{{UUID: l.network}}}, nil).Extract()
		if err == nil {
			n.server = server.ID
		}
		return err
	}); err != nil {
		return err
	}
	if err := l.awaitBuilt(ctx); err != nil {
		return err
	}
	simulated, err := rig.Simulate(ctx, max(count, 4))
	if err != nil {
		return err
	}
	defer simulated.Close(&err)

	sdk, muster := &sample.Series{Name: "openstack-inventory"}, &sample.Series{Name: "muster, with simulated agents"}
	for range *rig.Rounds {
		began := time.Now()
		list, err := inCloud(ctx, "openstack-inventory --cloud lab --list")
		sdk.AddTime(time.Since(began))
		if err != nil {
			return err
		}
		for _, n := range plain.nodes {
			if !strings.Contains(list, n.server) {
				return fmt.Errorf("openstack-inventory does not list the server %s", n.server)
			}
		}
		if _, err := simulated.TimeInventory(ctx, max(count, 4), muster); err != nil {
			return err
		}
	}
	sample.Print(fmt.Sprintf("Inventory of %d servers, s", count), sdk, muster)
	sample.AtLeast("times faster", sdk.Median()/muster.Median(), 100)
	return nil
}
