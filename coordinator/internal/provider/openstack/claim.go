package openstack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

// takenOverItem is on a server that another tool made. It has the generation that was taken over, which a rebuild ends.
const takenOverItem = ownPrefix + "taken-over"

// claimKind takes over a server that another tool made, with its ports, its floating IP and its volumes. It goes first, and shows
// the other kinds their rows as if they had the mark already. The first update of each then writes it. The server's comes last,
// so after a kill the rest can still be found through it.
type claimKind struct {
	*scope
	// marks has the call that writes each mark which is only pretended, by the resource's id.
	marks    map[string]func(context.Context) error
	refusals []error
	// claimed has the servers as their maker left them, by node.
	claimed map[string]servers.Server
}

func newClaims(s *scope) *claimKind {
	return &claimKind{scope: s, marks: map[string]func(context.Context) error{}, claimed: map[string]servers.Server{}}
}

func (k *claimKind) describe() {
	if len(k.request.Claims) == 0 {
		return
	}
	nodes := map[string]cluster.Node{}
	for _, node := range k.nodes {
		nodes[node.Name] = node
	}
	for _, name := range slices.Sorted(maps.Keys(k.request.Claims)) {
		node, wanted := nodes[name]
		if !wanted || k.request.Destroy {
			node = cluster.Node{Name: name}
		}
		if err := k.claim(node, k.request.Claims[name]); err != nil {
			k.refusals = append(k.refusals, fmt.Errorf("cannot take over %s: %w", name, err))
		}
	}
}

// claim takes only the server of a node that has no role, and so is about to go.
func (k *claimKind) claim(node cluster.Node, claim provider.Claim) (err error) {
	key, v := keyOf(plan.Server, node.Name), tableOf[servers.Server](k.found).row(claim.ServerID)
	if claim.New {
		v, err = k.find(node.Name, claim.ServerID)
	}
	if err != nil || v == nil || v.Metadata[markItem] == k.mark.of(key) {
		return err
	}
	if v.Metadata[markItem] != "" {
		return fmt.Errorf("server %s has the mark of another node or cluster", v.ID)
	}
	generation := fmt.Sprint(claim.Generation)
	items := servers.MetadataOpts{markItem: k.mark.of(key), takenOverItem: generation, generationItem: generation}
	if node.Role != nil {
		maps.Copy(items, k.standIns(node, v))
		err = errors.Join(k.claimPorts(node, v), k.claimVolumes(node, v))
	}
	k.claimed[node.Name] = *v
	v.Metadata = with(v.Metadata, items)
	k.marks[v.ID] = func(ctx context.Context) error { return servers.UpdateMetadata(ctx, k.nova.client, v.ID, items).Err }
	return err
}

func with(metadata, items map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, metadata)
	maps.Copy(all, items)
	return all
}

// find goes by more than the address, which is only the node's own word, and may be on several networks.
func (k *claimKind) find(name, serverID string) (*servers.Server, error) {
	address := k.request.Addresses()[name][k.spec.Primary().Name]
	var others []string
	var matches []*servers.Server
	for _, p := range tableOf[port](k.found).rows {
		v := tableOf[servers.Server](k.found).row(p.DeviceID)
		if v == nil || !address.IsValid() || !p.has(func(a netip.Addr) bool { return a == address }) {
			continue
		}
		host, _, _ := strings.Cut(strings.ToLower(v.Name), ".")
		if v.ID == serverID || (serverID == "" && host == name) {
			matches = append(matches, v)
		}
		others = append(others, fmt.Sprintf("%s (%s)", v.ID, v.Name))
	}
	switch {
	case len(others) == 0:
		return nil, fmt.Errorf("no server of this project has its address, %s", address)
	case len(matches) != 1:
		return nil, fmt.Errorf("its address %s is on server %s: if that is the node, give its id with --server", address, listOf(others))
	case matches[0].Status != serverActive:
		return nil, fmt.Errorf("server %s is %s, and has to be ACTIVE", matches[0].ID, matches[0].Status)
	}
	return matches[0], nil
}

func (p *port) has(address func(netip.Addr) bool) bool {
	return slices.ContainsFunc(p.FixedIPs, func(ip ports.IP) bool { return address(parseAddress(ip.IPAddress)) })
}

// standIns returns the items that have a server pass for one that was made from its role as that is now. It is then replaced
// when the role changes, as the others are, and not before.
func (k *claimKind) standIns(node cluster.Node, v *servers.Server) map[string]string {
	items := recordOf(node, idIn(v.Image), idIn(v.Flavor))
	items[ownPrefix+"keyName"] = keyPairName(k.scope, node.Role)
	if zone := zoneOf(node); zone != "" {
		items[ownPrefix+"availabilityZone"] = zone
	}
	if node.Role.ConfigDrive {
		items[ownPrefix+"configDrive"] = "true"
	}
	return items
}

// take gives a row of Neutron's the mark, unless it has one.
func (k *claimKind) take(key plan.Key, id string, description *string, write func(ctx context.Context, mark *string) error) error {
	mark := k.mark.of(key)
	if strings.HasPrefix(*description, markPrefix) && *description != mark {
		return fmt.Errorf("%s %s has the mark of another node or cluster", key.Kind, id)
	}
	if *description != mark {
		*description = mark
		k.marks[id] = func(ctx context.Context) error { return write(ctx, &mark) }
	}
	return nil
}

func (k *claimKind) claimPorts(node cluster.Node, v *servers.Server) (err error) {
	rows := tableOf[port](k.found).rows
	for _, n := range k.spec.NetworksOf(node.Role) {
		address := k.request.Addresses()[node.Name][n.Name]
		at := slices.IndexFunc(rows, func(p port) bool {
			onServer := p.DeviceID == v.ID || (n.Unattached && p.DeviceID == "")
			return onServer && p.has(func(a netip.Addr) bool { return a == address })
		})
		if at < 0 {
			err = errors.Join(err, fmt.Errorf("it has no port with its address on network %s: put it in a role that is not on that network", n.Name))
			continue
		}
		p := &rows[at]
		if !enabled(p.PortSecurity) && enabled(n.PortSecurity) && !n.Unattached {
			err = errors.Join(err, fmt.Errorf("its port %s has no port security, and turning that on could cut it off: "+
				"turn it on yourself, or give network %s portSecurity: false", p.ID, n.Name))
		}
		err = errors.Join(err, k.take(keyOf(kindPort, node.Name, n.Name), p.ID, &p.Description, func(ctx context.Context, mark *string) error {
			return ports.Update(ctx, k.neutron.client, p.ID, ports.UpdateOpts{Description: mark}).Err
		}))
		if n.Name == k.spec.Primary().Name {
			err = errors.Join(err, k.claimFloatingIP(node, p))
		}
	}
	return err
}

// claimFloatingIP leaves one that the file does not call for. It stays on its port, which outlives a replacement.
func (k *claimKind) claimFloatingIP(node cluster.Node, p *port) error {
	rows := tableOf[floatingips.FloatingIP](k.found).rows
	at := slices.IndexFunc(rows, func(f floatingips.FloatingIP) bool { return f.PortID == p.ID })
	if at < 0 || !enabled(node.Role.FloatingIP) || (k.cloud.ExternalNetwork == "" && len(k.cloud.FloatingIPPools) == 0) {
		return nil
	}
	f := &rows[at]
	return k.take(keyOf(kindFloatingIP, node.Name), f.ID, &f.Description, func(ctx context.Context, mark *string) error {
		// Without the port, the call would take the address off it.
		return floatingips.Update(ctx, k.neutron.client, f.ID, floatingips.UpdateOpts{Description: mark, PortID: &p.ID}).Err
	})
}

// claimVolumes pairs the role's volumes with the server's: by the end of the name, or where just one of each is left.
func (k *claimKind) claimVolumes(node cluster.Node, v *servers.Server) error {
	var free []*volumes.Volume
	missing := node.Role.AllVolumes()
	for _, attached := range v.AttachedVolumes {
		volume := tableOf[volumes.Volume](k.found).row(attached.ID)
		if volume == nil || (idIn(v.Image) == "" && isRoot(volume, v.ID)) {
			continue
		}
		at := slices.IndexFunc(missing, func(spec cluster.NamedVolume) bool {
			return volume.Metadata[markItem] == k.mark.of(plan.VolumeKey(node.Name, spec.Name)) ||
				(volume.Metadata[markItem] == "" && strings.HasSuffix("-"+strings.ReplaceAll(volume.Name, "_", "-"), "-"+spec.Name))
		})
		if at >= 0 {
			k.takeVolume(node, missing[at], volume)
			missing = slices.Delete(slices.Clone(missing), at, at+1)
		} else if volume.Metadata[markItem] == "" {
			free = append(free, volume)
		}
	}
	switch {
	case len(missing) == 1 && len(free) == 1:
		k.takeVolume(node, missing[0], free[0])
	case len(missing) > 0 && len(free) > 0:
		return fmt.Errorf("cannot tell which of its volumes is the role's %s: name that one with openstack volume set --name %s-%[1]s ID",
			missing[0].Name, node.Name)
	}
	return nil
}

func (k *claimKind) takeVolume(node cluster.Node, spec cluster.NamedVolume, volume *volumes.Volume) {
	mark := k.mark.of(plan.VolumeKey(node.Name, spec.Name))
	if volume.Metadata[markItem] != mark {
		volume.Metadata = with(volume.Metadata, map[string]string{markItem: mark})
		k.marks[volume.ID] = func(ctx context.Context) error { return setVolumeItem(ctx, k.scope, volume.ID, markItem, mark) }
	}
}

func (k *claimKind) adjust() {
	for id, mark := range k.marks {
		o := k.found.objects[id]
		w := k.wanted.byKey[o.Key]
		if w == nil {
			continue
		}
		o.Fields, w.Fields = append(o.Fields, field("owner", "")), append(w.Fields, field("owner", "muster"))
		update := w.update
		w.update = func(ctx context.Context, id string) error {
			if err := k.conn.RetryOnConflict(ctx, func() error { return mark(session.Once(ctx)) }); err != nil {
				return err
			}
			return update(ctx, id)
		}
	}
}

func (k *claimKind) check(context.Context, []plan.Change, usage) error {
	return errors.Join(k.refusals...)
}

func (k *claimKind) notes([]plan.Change) (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(k.claimed)) {
		v := k.claimed[name]
		notes = append(notes, fmt.Sprintf("%s is server %s. It keeps its image, flavor, key and zone until it is replaced, or its role's change.",
			name, listOf([]string{v.ID + " (" + v.Name + ")"})))
	}
	if len(notes) > 0 {
		notes = append(notes, "Afterwards, make the tool that made them let go, or it will delete or change them. "+
			"For Heat, give every resource of the stack deletion_policy: Retain, update the stack, and then delete it. "+
			"For Terraform or OpenTofu, run state rm for each resource, and take it out of the configuration.")
	}
	return notes
}

// keepParts comes before the deletion of a server that was taken over, whose node stays. Nova deletes the ports that it made
// itself, if they name the server, and the volumes that were attached to go with it.
func (k *serverKind) keepParts(ctx context.Context, v *servers.Server) error {
	key, _ := k.mark.read(v.Metadata[markItem])
	if v.Metadata[takenOverItem] == "" || k.wanted.byKey[key] == nil {
		return nil
	}
	var own []string
	for _, attached := range v.AttachedVolumes {
		if k.found.object(attached.ID) != nil {
			own = append(own, attached.ID)
		}
	}
	if err := k.attachments.detachPerishable(ctx, v.ID, own); err != nil {
		return err
	}
	for id, p := range k.ports.table.own {
		if p.DeviceID != v.ID {
			continue
		}
		err := k.conn.Write(ctx, func() error {
			return ports.Update(ctx, k.neutron.client, id, ports.UpdateOpts{DeviceID: new(""), DeviceOwner: new("")}).Err
		})
		if err != nil {
			return fmt.Errorf("cannot make sure that port %s outlives it: %w", id, err)
		}
	}
	return nil
}
