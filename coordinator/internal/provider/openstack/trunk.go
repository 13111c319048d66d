package openstack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
)

var errVanished = errors.New("it was deleted meanwhile: run apply again")

// haveTrunks leaves out the subports that Kuryr itself adds to a trunk.
func (s *survey) haveTrunks() {
	for t, o := range s.trunks.owned() {
		var ours, others []string
		for _, subport := range t.Subports {
			held := s.objects[subport.PortID]
			if held == nil {
				others = append(others, subport.PortID)
				continue
			}
			ours = append(ours, subport.PortID)
			// A subport that is being replaced goes before its trunk is updated.
			held.inUse, held.remove = true, func(ctx context.Context) error {
				if err := s.dropSubport(ctx, t.ID, subport.PortID); err != nil {
					return err
				}
				return s.ports.remove(ctx, subport.PortID)
			}
		}
		o.Fields = []plan.Field{field("name", t.Name), field("port", t.PortID), field("subports", plan.JoinIDs(ours...))}
		o.releases("subports", others)
		o.holds, o.cost = append(ours, t.PortID), usage{quotaTrunks: 1}
	}
}

func hasSubport(t *trunks.Trunk, portID string) bool {
	return t != nil && slices.ContainsFunc(t.Subports, func(p trunks.Subport) bool { return p.PortID == portID })
}

func (s *survey) dropSubport(ctx context.Context, trunkID, portID string) error {
	if s.object(trunkID) == nil {
		return nil
	}
	return s.conn.Insist(ctx, func() error {
		current, err := s.trunks.get(ctx, trunkID)
		if err != nil || !hasSubport(current, portID) {
			return err
		}
		return trunks.RemoveSubports(ctx, s.neutron, trunkID, trunks.RemoveSubportsOpts{Subports: []trunks.RemoveSubport{{PortID: portID}}}).Err
	})
}

// wantTrunk returns what the server waits for: most drivers cannot make or delete the trunk of a port that is in use.
func (s *survey) wantTrunk(node cluster.Node, parent ref, l *layout) []plan.Key {
	kuryr, key := s.cloud.Kuryr, keyOf(kindTrunk, node.Name)
	if kuryr == nil || !runsPods(node.Role) {
		return []plan.Key{key}
	}
	var refs []ref
	dropped := s.groupIDs(s.cluster.Dropped[node.Role.Name].SecurityGroups)
	for vlan := 1; vlan <= kuryr.Subports; vlan++ {
		spec := portSpec{name: fmt.Sprintf("%s-subport-%d", node.Name, vlan), on: l.segments[kuryrPod], groups: s.groupRefs(groupPods), owner: kuryr.DeviceOwner}
		spec.dropped = dropped
		refs = append(refs, s.wantPort(keyOf(kindSubport, node.Name, strconv.Itoa(vlan)), spec))
	}
	subports := func() (all []trunks.Subport) {
		for i, r := range refs {
			all = append(all, trunks.Subport{PortID: s.resolve(r), SegmentationType: "vlan", SegmentationID: i + 1})
		}
		return all
	}
	w := s.want(key, field("name", node.Name), fixed(refField("port", parent)), refField("subports", refs...))
	w.cost, w.parent, w.Unbound = usage{quotaTrunks: 1}, parent, true
	w.create = func(ctx context.Context) (string, error) {
		options := trunks.CreateOpts{Name: node.Name, Description: s.mark.of(key), PortID: s.resolve(parent), Subports: subports()}
		return s.trunks.createID(ctx, key, func() (*trunks.Trunk, error) { return trunks.Create(ctx, s.neutron, options).Extract() })
	}
	// A subport that is no longer wanted leaves the trunk when it is deleted.
	w.update = func(ctx context.Context, id string) error {
		return s.conn.Insist(ctx, func() error {
			current, err := s.trunks.get(ctx, id)
			if err == nil && current == nil {
				err = errVanished
			}
			if err == nil && current.Name != node.Name {
				err = trunks.Update(ctx, s.neutron, id, trunks.UpdateOpts{Name: &node.Name}).Err
			}
			missing := slices.DeleteFunc(subports(), func(p trunks.Subport) bool { return hasSubport(current, p.PortID) })
			if err != nil || len(missing) == 0 {
				return err
			}
			return trunks.AddSubports(ctx, s.neutron, id, trunks.AddSubportsOpts{Subports: missing}).Err
		})
	}
	return []plan.Key{key}
}

// checkTrunks refuses to make or delete a trunk on the port of a server that stays.
func (s *survey) checkTrunks(changes []plan.Change) error {
	going := map[string]bool{}
	for _, change := range changes {
		going[change.ID] = change.Action == plan.Delete || change.Action == plan.Replace
	}
	var problems []error
	for _, change := range changes {
		if change.Kind != kindTrunk || change.Action == plan.Update {
			continue
		}
		parent := s.has(change.Key, "port")
		if change.Action == plan.Create {
			if parent = s.resolve(s.wants[change.Key].parent); going[parent] {
				continue
			}
		}
		for _, p := range s.ports.rows {
			if p.ID == parent && s.object(p.DeviceID) != nil && !going[p.DeviceID] {
				problems = append(problems, fmt.Errorf("cannot %s %s while its server has the port: undo the change, or run openstack server delete %s and apply again, which makes a new server",
					change.Action, change.Key, p.DeviceID))
			}
		}
	}
	return errors.Join(problems...)
}
