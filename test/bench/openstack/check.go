//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
)

// holdings are this run's resources, as the cloud and not a builder tells them.
type holdings struct {
	servers  []servers.Server
	ports    []ports.Port
	floating []floatingips.FloatingIP
	volumes  []volumes.Volume
}

func (h holdings) counts() [4]int {
	return [4]int{len(h.servers), len(h.ports), len(h.floating), len(h.volumes)}
}

func (h holdings) String() string {
	return fmt.Sprintf("%d servers, %d ports, %d floating IPs and %d volumes", len(h.servers), len(h.ports), len(h.floating), len(h.volumes))
}

// holdings passes over what others have in the project. A floating IP has no name, so it is known by its port or from an earlier look.
func (l *lab) holdings(ctx context.Context, earlier holdings) (h holdings, err error) {
	var errs [4]error
	h.servers, errs[0] = all(ctx, servers.List(l.nova, servers.ListOpts{Name: "^" + l.name + "-"}), servers.ExtractServers)
	h.ports, errs[1] = all(ctx, ports.List(l.neutron, ports.ListOpts{NetworkID: l.network}), ports.ExtractPorts)
	h.floating, errs[2] = all(ctx, floatingips.List(l.neutron, nil), floatingips.ExtractFloatingIPs)
	h.volumes, errs[3] = all(ctx, volumes.List(l.cinder, nil), volumes.ExtractVolumes)
	h.ports = slices.DeleteFunc(h.ports, func(p ports.Port) bool { return strings.HasPrefix(p.DeviceOwner, "network:") })
	h.floating = slices.DeleteFunc(h.floating, func(f floatingips.FloatingIP) bool {
		return !slices.ContainsFunc(h.ports, func(p ports.Port) bool { return p.ID == f.PortID }) &&
			!slices.ContainsFunc(earlier.floating, func(seen floatingips.FloatingIP) bool { return seen.ID == f.ID })
	})
	h.volumes = slices.DeleteFunc(h.volumes, func(v volumes.Volume) bool { return !strings.HasPrefix(v.Name, l.name+"-") })
	return h, errors.Join(errs[:]...)
}

// checkBuilt makes sure that a builder did the whole job, and no more.
func (l *lab) checkBuilt(ctx context.Context, count int) (holdings, error) {
	h, err := l.holdings(ctx, holdings{})
	if err != nil {
		return h, err
	}
	if h.counts() != [4]int{count, count, count, count} {
		return h, fmt.Errorf("it made %s, not %d of each", h, count)
	}
	for _, s := range h.servers {
		if s.Status != "ACTIVE" || s.Image["id"] != l.image || s.Flavor["id"] != l.flavor || s.AvailabilityZone != zone {
			return h, fmt.Errorf("server %s is %s in zone %s, with image %v and flavor %v", s.Name, s.Status, s.AvailabilityZone, s.Image["id"], s.Flavor["id"])
		}
		reachable := slices.ContainsFunc(h.ports, func(p ports.Port) bool {
			return p.DeviceID == s.ID && slices.ContainsFunc(h.floating, func(f floatingips.FloatingIP) bool { return f.PortID == p.ID })
		})
		stored := len(s.AttachedVolumes) == 1 && slices.ContainsFunc(h.volumes, func(v volumes.Volume) bool {
			return v.ID == s.AttachedVolumes[0].ID && v.Status == "in-use" && v.Size == 1
		})
		if !reachable || !stored {
			return h, fmt.Errorf("server %s lacks a port with a floating IP, or a volume of 1 GB that is in use", s.Name)
		}
	}
	return h, nil
}

// checkRemoved does not wait, so a builder cannot leave the last of its work out of its time.
func (l *lab) checkRemoved(ctx context.Context, made holdings) error {
	left, err := l.holdings(ctx, made)
	if err == nil && left.counts() != [4]int{} {
		err = fmt.Errorf("it left %s", left)
	}
	return err
}
