package desired

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/muster/muster/coordinator/internal/workload"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/configdiff"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// compareWorkloads is compare for nodes with files or units. It runs the templates for only a few of them, since each may list
// every node, and the work would then grow with the square of their number.
func (c *comparer) compareWorkloads(impact *client.Impact, nodes []Running, next *Template) {
	now := nodes[0].Template
	was, is := cmp.Or(now.shared.Ignition, &wire.Ignition{}), cmp.Or(next.shared.Ignition, &wire.Ignition{})
	from, hasFrom := c.configOf(now.shared.Ignition)
	to, hasTo := c.configOf(next.shared.Ignition)
	if !hasFrom || !hasTo {
		from, to = nil, nil
		impact.Note = unreadConfig
	}
	before, beforeErr := configdiff.Load(from)
	after, afterErr := configdiff.Load(to)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		impact.Note = "the configs cannot be compared: " + err.Error()
		return
	}
	sample := nodes[:1]
	if now.renderer.Varies() || next.renderer.Varies() {
		sample = workload.Sample(nodes)
		if len(sample) < len(nodes) {
			impact.Note = fmt.Sprintf("the templates were compared on %d of these nodes", len(sample))
		}
	}
	for _, node := range sample {
		has, gets := now.For(node.Particulars).Service(), next.For(node.Particulars).Service()
		switch {
		case gets.Mistake != "":
			impact.Note = node.Particulars.Name + " " + gets.Mistake
			return
		case gets.Awaited != "":
			impact.Note = "what the templates give is not known while they wait for " + gets.Awaited
			return
		}
		diff := configdiff.Between(before.With(has), after.With(withStandIns(gets)), was.ExcludeUnits, is.ExcludeUnits)
		impact.Paths, impact.Units = union(impact.Paths, diff.Paths), union(impact.Units, diff.Units)
	}
}

// withStandIns returns a workload with its deferred files too, as they will be written in the end.
func withStandIns(w *wire.Workload) *wire.Workload {
	whole := *w
	whole.Files = slices.Clone(w.Files)
	for _, path := range w.Deferred {
		whole.Files = append(whole.Files, wire.File{Path: path, Contents: []byte("not published yet"), Mode: 0o600})
	}
	return &whole
}

func union(a, b []client.Item) []client.Item {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y client.Item) int { return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.What, y.What)) })
	return slices.Compact(all)
}

// Expecting returns the State with the members that its roles will have once a plan is carried out. addressesOf returns those that
// a node keeps. It is only for showing what the plan does.
func (s State) Expecting(addressesOf func(cluster.Node) map[string]netip.Addr) State {
	members := map[string][]workload.Member{}
	for _, role := range s.Spec().Roles {
		members[role.Name] = nil
	}
	for _, node := range s.Nodes() {
		addresses := addressesOf(node)
		if !node.Adopted() {
			members[node.Role.Name] = append(members[node.Role.Name], workload.Expected(s.Spec(), node, addresses))
			continue
		}
		if member, addressed := workload.MemberOf(node, addresses); addressed {
			members[node.Role.Name] = append(members[node.Role.Name], member)
		}
	}
	s.Inputs.Members = members
	s.Inputs.Shared = workload.ExpectedShared(s.Spec(), s.Inputs.Shared)
	return s
}
