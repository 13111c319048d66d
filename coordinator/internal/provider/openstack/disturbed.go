package openstack

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

// listOf keeps names that came from the cloud to one line.
func listOf(names []string) string {
	return text.Line(strings.Join(text.Abridge(names, 20), ", "), 2000)
}

// loses notes what others added to a resource, for the plan that deletes or replaces it.
func (o *object) loses(what string, names []string) {
	if len(names) > 0 {
		o.notes = append(o.notes, fmt.Sprintf("With %s go %s that muster did not set: %s.", o.Key, what, listOf(names)))
	}
}

// releases notes the resources of others that outlive this one, but come off it.
func (o *object) releases(what string, names []string) {
	if len(names) > 0 {
		o.notes = append(o.notes, fmt.Sprintf("The deletion of %s detaches %s that muster did not make: %s.", o.Key, what, listOf(names)))
	}
}

// noteDisturbed names what of other people's rests on the cluster's resources.
func (s *survey) noteDisturbed() {
	floating := map[string][]string{}
	for _, f := range s.floatingIPs.rows {
		if f.PortID != "" && s.objects[f.ID] == nil {
			floating[f.PortID] = append(floating[f.PortID], f.FloatingIP)
		}
	}
	for _, b := range s.balancers.rows {
		floating[b.ID] = floating[b.VipPortID]
	}
	ports := s.foreignPorts()
	for _, o := range s.existing {
		o.releases("floating IPs", floating[o.ID])
		if p := s.portRows[o.ID]; p != nil {
			s.notePortAdditions(o, p)
		}
		if v := s.serverRows[o.ID]; v != nil {
			s.noteVolumes(o, v)
		}
		switch names := ports[o.ID]; {
		case len(names) == 0:
		case o.Kind == plan.Server:
			o.notes = append(o.notes, fmt.Sprintf("The deletion of %s unplugs ports that muster did not make, "+
				"and Nova deletes those that it made itself: %s.", o.Key, listOf(names)))
		default:
			o.notes = append(o.notes, fmt.Sprintf("Ports that muster did not make use %s, which cannot be deleted until they let go: %s.",
				o.Key, listOf(names)))
		}
	}
}

// foreignPorts names the ports of others, by the id of each server, router, subnet and security group that they use.
func (s *survey) foreignPorts() map[string][]string {
	ownVIPs := map[string]bool{}
	for _, b := range s.balancers.rows {
		ownVIPs[b.VipPortID] = s.objects[b.ID] != nil
	}
	users := map[string][]string{}
	for _, p := range s.ports.rows {
		// Neutron removes its own ports, such as those for DHCP, by itself.
		neutrons := strings.HasPrefix(p.DeviceOwner, "network:") && !strings.Contains(p.DeviceOwner, "interface")
		if s.objects[p.ID] != nil || ownVIPs[p.ID] || neutrons {
			continue
		}
		used := append([]string{p.DeviceID}, p.SecurityGroups...)
		for _, ip := range p.FixedIPs {
			used = append(used, ip.SubnetID)
		}
		for _, id := range used {
			users[id] = append(users[id], strings.TrimSpace(p.Name+" ("+p.ID+")"))
		}
	}
	return users
}

func (s *survey) notePortAdditions(o *object, p *port) {
	var pairs, addresses, tags []string
	for _, pair := range p.AddressPairs {
		pairs = append(pairs, pair.IPAddress)
	}
	own := s.fixedIP(p)
	for _, ip := range p.FixedIPs {
		if ip != own && ip.SubnetID == own.SubnetID { // Neutron itself adds one of the other family
			addresses = append(addresses, ip.IPAddress)
		}
	}
	for _, tag := range p.Tags {
		if !strings.HasPrefix(tag, ownPrefix) {
			tags = append(tags, tag)
		}
	}
	o.loses("allowed address pairs", pairs)
	o.loses("fixed addresses", addresses)
	o.loses("tags", tags)
}

// noteLeaving is for the servers and ports that no spec describes any more.
// On one without a record, all that any role names or has dropped counts as muster's.
func (s *survey) noteLeaving() {
	var keys, groups []string
	for i := range s.spec.Roles {
		role := &s.spec.Roles[i]
		dropped := s.cluster.Dropped[role.Name]
		keys = slices.Concat(keys, dropped.MetadataKeys, slices.Collect(maps.Keys(s.spec.ServerMetadata(cluster.Node{Role: role}))))
		groups = slices.Concat(groups, dropped.SecurityGroups, role.SecurityGroups)
	}
	if !enabled(s.cloud.CreateSecurityGroups) {
		groups = append(groups, "default")
	}
	named := portGroups{dropped: s.groupIDs(groups)}
	for _, o := range s.existing {
		if s.wants[o.Key] != nil {
			continue
		}
		if v := s.serverRows[o.ID]; v != nil {
			_, others := splitMetadata(v.Metadata, nil, keys)
			o.loses("metadata items", others)
		}
		if p := s.portRows[o.ID]; p != nil {
			_, others := s.splitGroups(p, named)
			o.releases("security groups", s.groupNames(others))
		}
	}
}
