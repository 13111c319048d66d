package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
)

const (
	kindTrunk   = "trunk"
	kindSubport = "subport"
)

var quotaTrunks = neutronQuota("trunks", "trunk")

// trunkKind makes trunks, through whose subports a node's pods reach their network.
type trunkKind struct {
	*scope
	table *table[trunks.Trunk]
	ports *portKind
}

func newTrunks(s *scope, ports *portKind) *trunkKind {
	s.neutron.require("trunk", "remove kuryr", s.design.Pods.Network != "")
	return &trunkKind{s, declare(&table[trunks.Trunk]{
		service: s.neutron, path: "trunks", extension: "trunk", inProject: true, nodeKinds: []string{kindTrunk},
		identify: func(t *trunks.Trunk) identity { return identity{t.ID, t.Name, t.Description} },
	}), ports}
}

func (k *trunkKind) list(ctx context.Context) error { return k.table.load(ctx) }

// describe leaves out the subports that others add to a trunk.
func (k *trunkKind) describe() {
	for t, o := range k.table.owned(kindTrunk) {
		var ours []string
		for _, subport := range t.Subports {
			held := k.found.objects[subport.PortID]
			if held == nil {
				continue
			}
			ours = append(ours, subport.PortID)
			// A subport that is being replaced goes before its trunk is updated.
			held.inUse, held.remove = true, func(ctx context.Context) error {
				if err := k.dropSubport(ctx, t.ID, subport.PortID); err != nil {
					return err
				}
				return k.ports.table.remove(ctx, subport.PortID)
			}
		}
		o.Fields = []plan.Field{field("name", t.Name), field("port", t.PortID), field("subports", plan.JoinIDs(ours...))}
		o.holds, o.cost = append(ours, t.PortID), usage{quotaTrunks: 1}
	}
}

func (k *trunkKind) noteLosses(losses []*loss) {
	for _, l := range losses {
		var others []string
		for _, subport := range cmp.Or(k.table.own[l.ID], &trunks.Trunk{}).Subports {
			if k.found.objects[subport.PortID] == nil {
				others = append(others, subport.PortID)
			}
		}
		l.releases("subports", others)
	}
}

func hasSubport(t *trunks.Trunk, portID string) bool {
	return t != nil && slices.ContainsFunc(t.Subports, func(p trunks.Subport) bool { return p.PortID == portID })
}

func (k *trunkKind) dropSubport(ctx context.Context, trunkID, portID string) error {
	if k.found.object(trunkID) == nil {
		return nil
	}
	return k.conn.RetryOnConflict(ctx, func() error {
		current, err := k.table.get(ctx, trunkID)
		if err != nil || !hasSubport(current, portID) {
			return err
		}
		return trunks.RemoveSubports(ctx, k.neutron.client, trunkID, trunks.RemoveSubportsOpts{Subports: []trunks.RemoveSubport{{PortID: portID}}}).Err
	})
}

func (k *trunkKind) wantFor(node cluster.Node) error {
	key, parent, pods := keyOf(kindTrunk, node.Name), firstPort(k.spec, node), k.design.Pods
	k.wanted.precedeServer(node, key) // most drivers cannot make or delete the trunk of a port that is in use
	if !k.design.Roles[node.Role.Name].Trunk {
		return nil
	}
	var refs []ref
	spec := portSpec{on: k.ports.networks.segments[pods.Network], groups: k.ports.groups.refs(pods.Group), owner: pods.DeviceOwner}
	for vlan := 1; vlan <= pods.Subports; vlan++ {
		spec.name = fmt.Sprintf("%s-subport-%d", node.Name, vlan)
		refs = append(refs, k.ports.wantPort(keyOf(kindSubport, node.Name, strconv.Itoa(vlan)), node.Role, spec))
	}
	subports := func() (all []trunks.Subport) {
		for i, r := range refs {
			all = append(all, trunks.Subport{PortID: k.found.resolve(r), SegmentationType: "vlan", SegmentationID: i + 1})
		}
		return all
	}
	w := k.wanted.add(key, field("name", node.Name), fixed(refField("port", parent)), refField("subports", refs...))
	w.cost, w.Unbound = usage{quotaTrunks: 1}, true
	w.create = func(ctx context.Context) (string, error) {
		options := trunks.CreateOpts{Name: node.Name, Description: k.mark.of(key), PortID: k.found.resolve(parent), Subports: subports()}
		return k.table.createID(ctx, key, func() (*trunks.Trunk, error) { return trunks.Create(ctx, k.neutron.client, options).Extract() })
	}
	// A subport that is no longer wanted leaves the trunk when it is deleted.
	w.update = func(ctx context.Context, id string) error {
		return k.conn.RetryOnConflict(ctx, func() error {
			current, err := k.table.current(ctx, id)
			if err == nil && current.Name != node.Name {
				err = trunks.Update(ctx, k.neutron.client, id, trunks.UpdateOpts{Name: &node.Name}).Err
			}
			missing := slices.DeleteFunc(subports(), func(p trunks.Subport) bool { return hasSubport(current, p.PortID) })
			if err != nil || len(missing) == 0 {
				return err
			}
			return trunks.AddSubports(ctx, k.neutron.client, id, trunks.AddSubportsOpts{Subports: missing}).Err
		})
	}
	return nil
}

// check refuses to make or delete a trunk on the port of a server that stays.
func (k *trunkKind) check(_ context.Context, changes []plan.Change, _ usage) error {
	going := map[string]bool{}
	for _, change := range changes {
		going[change.ID] = change.Action == plan.Delete || change.Action == plan.Replace
	}
	var problems []error
	for _, change := range changes {
		if change.Kind != kindTrunk || change.Action == plan.Update {
			continue
		}
		parent := k.found.has(change.Key, "port")
		if change.Action == plan.Create {
			parent = k.found.resolve(firstPort(k.spec, cluster.Node{Name: change.Node}))
			if going[parent] {
				continue
			}
		}
		if p := k.ports.table.row(parent); p != nil && k.found.object(p.DeviceID) != nil && !going[p.DeviceID] {
			problems = append(problems, fmt.Errorf("cannot %s %s while its server has the port: undo the change, or run openstack server delete %s and apply again, which makes a new server",
				change.Action, change.Key, p.DeviceID))
		}
	}
	return errors.Join(problems...)
}
