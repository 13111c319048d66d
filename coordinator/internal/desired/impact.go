package desired

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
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
	InService bool
}

// Impacts says which of the running nodes a new State touches, and what it does there. next has that State's templates.
func Impacts(from, to State, next *Templates, running map[string]Running) []client.Impact {
	byRole := map[*cluster.Role][]cluster.Node{}
	for _, node := range to.Nodes() {
		if running[node.Name].Template != nil {
			byRole[node.Role] = append(byRole[node.Role], node)
		}
	}
	served := servedConfigs(from, to)
	var impacts []client.Impact
	for i := range to.Spec().Roles {
		role := &to.Spec().Roles[i]
		if len(byRole[role]) == 0 {
			impacts = append(impacts, served.onNewServers(from, to, role)...)
			continue
		}
		impacts = append(impacts, served.onNodes(byRole[role], running, next.Latest[role.Name])...)
	}
	return impacts
}

// configsByDigest has the configs that an assignment names only by their digest.
type configsByDigest map[string][]byte

func servedConfigs(from, to State) configsByDigest {
	configs := slices.AppendSeq(slices.Collect(maps.Values(from.Served)), maps.Values(to.Served))
	for _, former := range from.Former {
		if former.Serve != nil {
			configs = slices.AppendSeq(configs, maps.Values(former.Serve.Configs))
		}
	}
	served := configsByDigest{}
	for _, config := range configs {
		sum := sha256.Sum256(config)
		served[hex.EncodeToString(sum[:])] = config
	}
	return served
}

func (served configsByDigest) onNewServers(from, to State, role *cluster.Role) []client.Impact {
	var before *wire.Ignition
	if from.Live() {
		if former, _ := findRole(from.Spec(), role.Name); former != nil {
			before = from.ignition(former)
		}
	}
	impact := client.Impact{Role: role.Name}
	served.compare(&impact, before, to.ignition(role))
	if len(impact.Paths)+len(impact.Units) == 0 {
		return nil
	}
	return []client.Impact{impact}
}

func (served configsByDigest) onNodes(nodes []cluster.Node, running map[string]Running, next *Template) (impacts []client.Impact) {
	type group struct {
		version            string
		adopted, inService bool
	}
	const untouched = -1
	indexes := map[group]int{}
	for _, node := range nodes {
		now := running[node.Name]
		key := group{now.Template.Version, node.Adopted(), now.InService}
		if _, seen := indexes[key]; !seen {
			indexes[key] = untouched
			if impact, touched := served.onTemplate(now, next.Of(node.Adopted())); touched {
				indexes[key], impacts = len(impacts), append(impacts, impact)
			}
		}
		if at := indexes[key]; at != untouched {
			impacts[at].Nodes = append(impacts[at].Nodes, node.Name)
		}
	}
	return impacts
}

func (served configsByDigest) onTemplate(now Running, next *Template) (impact client.Impact, touched bool) {
	before, after := now.Template.Shared(), next.Shared()
	impact.Role = after.Role
	if now.Template.Version == next.Version {
		return impact, !reflect.DeepEqual(withUrgent(wire.Assignment{}, before), withUrgent(wire.Assignment{}, after))
	}
	impact.Rollout = now.InService
	served.compare(&impact, before.Ignition, after.Ignition)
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
func (served configsByDigest) configOf(source *wire.Ignition) (config []byte, atHand bool) {
	if source == nil {
		return nil, true
	}
	if config = source.Config; config == nil {
		config = served[source.Served]
	}
	return config, config != nil
}

// compare adds the paths and units that differ between two configs.
func (served configsByDigest) compare(impact *client.Impact, before, after *wire.Ignition) {
	from, hasFrom := served.configOf(before)
	to, hasTo := served.configOf(after)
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
	diff, err := configdiff.Compare(from, to, was.ExcludeUnits, is.ExcludeUnits)
	impact.Paths, impact.Units = diff.Paths, diff.Units
	if err != nil { // the nodes may be on a config that an earlier release let through
		impact.Note = "the configs cannot be compared: " + err.Error()
	} else if diff.Partial {
		impact.Note = unreadConfig
	}
}
