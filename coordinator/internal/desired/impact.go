package desired

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/configdiff"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

const unreadConfig = "a config from another server is not compared, and a node that has applied one keeps it until it is replaced"

// Running is what a node runs on now. That is not the stored spec's while the node waits for its turn.
type Running struct {
	Template *Template
	// InService means that new settings wait for the node's turn.
	InService   bool
	Particulars Particulars
}

// Impacts says which of the running nodes a new State touches, and what it does there. next has that State's templates.
func Impacts(from, to State, next *Templates, running map[string]Running) []client.Impact {
	byRole := map[*cluster.Role][]cluster.Node{}
	for _, node := range to.Nodes() {
		if running[node.Name].Template != nil {
			byRole[node.Role] = append(byRole[node.Role], node)
		}
	}
	c := newComparer(from, to)
	var impacts []client.Impact
	for i := range to.Spec().Roles {
		role := &to.Spec().Roles[i]
		if len(byRole[role]) == 0 {
			impacts = append(impacts, c.onNewServers(from, to, role)...)
			continue
		}
		impacts = append(impacts, c.onNodes(byRole[role], running, next.Latest[role.Name])...)
	}
	return impacts
}

// comparer compares the Ignition configs of two States.
type comparer struct {
	// served has the configs that an assignment names only by their digest.
	served map[string][]byte
	// done spares roles that share a config the parsing of it.
	done []comparison
}

type comparison struct {
	from, to                 []byte
	excludedBefore, excluded []string

	diff configdiff.Diff
	err  error
}

func newComparer(from, to State) *comparer {
	configs := slices.AppendSeq(slices.Collect(maps.Values(from.Served)), maps.Values(to.Served))
	for _, former := range from.Former {
		if former.Serve != nil {
			configs = slices.AppendSeq(configs, maps.Values(former.Serve.Configs))
		}
	}
	c := &comparer{served: map[string][]byte{}}
	for _, config := range configs {
		c.served[digestOf(config)] = config
	}
	return c
}

func (c *comparer) diff(next comparison) (configdiff.Diff, error) {
	for _, done := range c.done {
		if bytes.Equal(done.from, next.from) && bytes.Equal(done.to, next.to) &&
			slices.Equal(done.excludedBefore, next.excludedBefore) && slices.Equal(done.excluded, next.excluded) {
			return done.diff, done.err
		}
	}
	next.diff, next.err = configdiff.Compare(next.from, next.to, next.excludedBefore, next.excluded)
	c.done = append(c.done, next)
	return next.diff, next.err
}

func (c *comparer) onNewServers(from, to State, role *cluster.Role) []client.Impact {
	var before *wire.Ignition
	if from.Live() {
		if former, _ := FindRole(from.Spec(), role.Name); former != nil {
			before = from.ignition(former)
		}
	}
	impact := client.Impact{Role: role.Name}
	c.compare(&impact, before, to.ignition(role))
	if len(impact.Paths)+len(impact.Units) == 0 {
		return nil
	}
	return []client.Impact{impact}
}

func (c *comparer) onNodes(nodes []cluster.Node, running map[string]Running, next *Template) (impacts []client.Impact) {
	type group struct {
		version            string
		adopted, inService bool
	}
	var groups []group
	members := map[group][]Running{}
	for _, node := range nodes {
		now := running[node.Name]
		now.Particulars.Name = node.Name
		key := group{now.Template.Version, node.Adopted(), now.InService}
		if members[key] == nil {
			groups = append(groups, key)
		}
		members[key] = append(members[key], now)
	}
	for _, key := range groups {
		impact, touched := c.onTemplate(members[key], next.Of(key.adopted))
		if !touched {
			continue
		}
		for _, node := range members[key] {
			impact.Nodes = append(impact.Nodes, node.Particulars.Name)
		}
		impacts = append(impacts, impact)
	}
	return impacts
}

// onTemplate takes nodes that run on the same settings.
func (c *comparer) onTemplate(nodes []Running, next *Template) (impact client.Impact, touched bool) {
	now := nodes[0]
	before, after := now.Template.Shared(), next.Shared()
	impact.Role = after.Role
	if now.Template.Version == next.Version {
		return impact, !reflect.DeepEqual(withUrgent(wire.Assignment{}, before), withUrgent(wire.Assignment{}, after))
	}
	impact.Rollout = now.InService
	if before.Service().HasConfig() || after.Service().HasConfig() {
		c.compareWorkloads(&impact, nodes, next)
	} else {
		c.compare(&impact, before.Ignition, after.Ignition)
	}
	if restartsRuntime(before, after) {
		impact.Units = append(impact.Units, configdiff.Item{Name: after.Prepare.Runtime.Name + ".service", What: configdiff.Restart})
	}
	return impact, true
}

func restartsRuntime(before, after *wire.Assignment) bool {
	file := after.Prepare.Runtime.ConfigFile
	runs := !after.Adopted || slices.Contains(after.AdoptedSteps, "runtime")
	return runs && file != "" && !bytes.Equal(before.Files[before.Prepare.Runtime.ConfigFile], after.Files[file])
}

// configOf returns nil and true for a node with no config.
func (c *comparer) configOf(source *wire.Ignition) (config []byte, atHand bool) {
	if source == nil {
		return nil, true
	}
	config = source.Config
	if config == nil {
		config = c.served[source.Served]
	}
	return config, config != nil
}

// compare adds the paths and units that differ between two configs.
func (c *comparer) compare(impact *client.Impact, before, after *wire.Ignition) {
	from, hasFrom := c.configOf(before)
	to, hasTo := c.configOf(after)
	was, is := cmp.Or(before, &wire.Ignition{}), cmp.Or(after, &wire.Ignition{})
	sameSource := bytes.Equal(from, to) && was.URL == is.URL && was.Served == is.Served && hasFrom == hasTo
	switch {
	case sameSource && slices.Equal(was.ExcludeUnits, is.ExcludeUnits):
		return
	case !hasFrom && was.Served != "":
		impact.Note = "the coordinator no longer has the config that they run on, so it cannot name the paths and units that change"
		return
	case !hasFrom || !hasTo:
		impact.Note = unreadConfig
		return
	}
	diff, err := c.diff(comparison{from: from, to: to, excludedBefore: was.ExcludeUnits, excluded: is.ExcludeUnits})
	impact.Paths, impact.Units = diff.Paths, slices.Clip(diff.Units) // another role may have the same
	if err != nil {                                                  // the nodes may be on a config that an earlier release let through
		impact.Note = "the configs cannot be compared: " + err.Error()
	} else if diff.Partial {
		impact.Note = unreadConfig
	}
}
