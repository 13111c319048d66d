package openstack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/availabilityzones"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

// zoneItem records the zone that the file gave a volume. Cinder may be set to use its default zone in place of one that it lacks.
const zoneItem = ownPrefix + "zone"

// listZones returns the zones that are in service. Nova and Cinder answer alike.
func listZones(ctx context.Context, client *gophercloud.ServiceClient) (names []string, err error) {
	api := session.Collection[availabilityzones.AvailabilityZone]{Client: client, Path: "os-availability-zone", Many: "availabilityZoneInfo"}
	zones, err := api.List(ctx, nil)
	for _, zone := range zones {
		if zone.ZoneState.Available {
			names = append(names, zone.ZoneName)
		}
	}
	return names, err
}

func (s *survey) readVolumeZones(ctx context.Context) error {
	if s.cluster.Destroy || !slices.ContainsFunc(s.nodes, func(n cluster.Node) bool { return n.Role.Volume.Size > 0 }) {
		return nil
	}
	return s.consult(ctx, "Cinder's availability zones", func() (err error) {
		s.volumeZones, err = listZones(ctx, s.cinder)
		return err
	})
}

// cinderLacks is false where Cinder does not tell its zones.
func (s *survey) cinderLacks(zone string) bool {
	return len(s.volumeZones) > 0 && !slices.Contains(s.volumeZones, zone)
}

// zoneByIndex gives the nodes of a role its zones in turn.
func zoneByIndex(zones []string, node cluster.Node) string {
	if len(zones) == 0 {
		return ""
	}
	return zones[node.Index%len(zones)]
}

// serverZone returns the zone that a node's server is to be in or, if the file names none, the one that it is in.
func (s *survey) serverZone(node cluster.Node) string {
	if zone, _, _ := strings.Cut(zoneByIndex(node.Role.AvailabilityZone, node), ":"); zone != "" {
		return zone
	}
	return s.has(keyOf(plan.Server, node.Name), "availabilityZone")
}

// wantVolumeZone gives a volume its zone, and returns the one to ask Cinder for, which may be none.
//
// A volume follows its server, since a cloud with cross_az_attach off attaches no other. But only the file's own word
// replaces one, and only where the new one could end up elsewhere than the old.
func (s *survey) wantVolumeZone(w *want, node cluster.Node) string {
	kept := s.kept[w.Key]
	zone := zoneByIndex(node.Role.Volume.Zones(), node)
	if zone == "" {
		zone = s.serverZone(node)
		if s.cinderLacks(zone) {
			return ""
		}
		if kept == nil && zone != "" {
			w.Fields = append(w.Fields, field("zone", zone))
		}
		return zone
	}
	if kept == nil || (kept.askedZone != zone && !s.cinderLacks(zone)) {
		w.Fields = append(w.Fields, fixed(field("zone", zone)))
	}
	return zone
}

// volumeZoneNotes tells of zones that Cinder lacks, and of new servers whose volumes stay in another zone.
func (s *survey) volumeZoneNotes(changes []plan.Change) (notes []string) {
	made := map[plan.Key]bool{}
	for _, change := range changes {
		made[change.Key] = made[change.Key] || change.Action == plan.Create || change.Action == plan.Replace
	}
	for _, node := range s.nodes {
		volume := keyOf(kindVolume, node.Name)
		if s.wants[volume] == nil {
			continue
		}
		if zone := zoneByIndex(node.Role.Volume.Zones(), node); zone != "" && s.cinderLacks(zone) {
			notes = appendNew(notes, fmt.Sprintf("Cinder has no zone %q, only %q: the volumes of role %s stay where they are, "+
				"and it refuses a new one or puts it in its default zone.", zone, s.volumeZones, node.Role.Name))
		}
		has, zone := s.has(volume, "zone"), s.serverZone(node)
		moves := made[keyOf(plan.Server, node.Name)] && zone != s.has(keyOf(plan.Server, node.Name), "availabilityZone")
		if moves && !made[volume] && has != zone && slices.Contains(s.volumeZones, zone) {
			notes = append(notes, fmt.Sprintf("The new server of %s is in zone %s, and its volume stays in %s. "+
				"A cloud that attaches no volume across zones refuses that server.", node.Name, zone, has))
		}
	}
	return notes
}
