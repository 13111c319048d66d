package upgrade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// Plan returns the spec that wants another agent, and adds that to a plan. It refuses the way back to one that would drop settings.
func (m *Manager) Plan(current desired.State, request client.Upgrade, shown *client.Plan) (desired.State, error) {
	target, err := m.Agents.Find(cmp.Or(request.To, m.Agents.Installed().Agent().ID()))
	if err != nil {
		return current, api.WithKind(client.ErrNotFound, err)
	}
	if err := m.Agents.Check(target); err != nil {
		return current, fmt.Errorf("cannot hand out the agent %s: %w: start the daemon with that agent once, which mends it", target.Version, err)
	}
	to, forNewServers := target.Agent(), m.Agents.Current().Agent()
	from := cmp.Or(current.Agent, forNewServers)
	next, left := current, m.noteVersions(to, shown)
	if from.ID() != to.ID() || (left > 0 && current.Agent == nil) {
		next = current.Upgraded(to, forNewServers)
		next.Revision++
		shown.Changes = append(shown.Changes, client.Change{
			Action: string(plan.Update),
			Kind:   "agent",
			Name:   to.Version,
			Reason: text.Count(left, "node") + " to try it, in batches; their units keep running",
			Fields: []client.FieldChange{{Name: "release", From: describe(from), To: describe(to)}},
		})
	}
	if next.Agent == nil || target.Level >= wire.Level {
		return next, nil
	}
	templates := m.State.Templates()
	for _, role := range slices.Sorted(maps.Keys(templates.Latest)) {
		if err := checkLevel(templates, role, target); err != nil {
			return current, fmt.Errorf("%w: name a newer agent; muster upgrade --list has them", err)
		}
	}
	return next, nil
}

// noteVersions says which agents the nodes run now, and counts the nodes that do not run this one.
func (m *Manager) noteVersions(to *wire.Agent, shown *client.Plan) (left int) {
	usage, running := m.usageOf(to), map[string][]string{}
	m.State.View(func(v *state.View) {
		for _, n := range v.Roster.Nodes() {
			if version := n.Report.AgentVersion; version != "" && !n.UnheardSinceRestore() {
				running[version] = append(running[version], n.Name)
				left++
			}
		}
	})
	for _, version := range slices.Sorted(maps.Keys(running)) {
		shown.Notes = append(shown.Notes, fmt.Sprintf("On agent %s now: %s.", version, text.List(running[version], 8)))
	}
	if len(usage.unheard) > 0 {
		shown.Notes = append(shown.Notes, fmt.Sprintf("Not heard since the restore, so on any agent: %s.", text.List(usage.unheard, 8)))
	}
	return left + len(usage.unheard) - len(usage.nodes)
}

// Review refuses to make a server that would start on a part of its settings, and notes the nodes that need a newer agent.
func (m *Manager) Review(next desired.State, templates *desired.Templates, changes []plan.Change, shown *client.Plan) error {
	made := map[string]bool{}
	for _, c := range changes {
		if c.Kind == plan.Server && (c.Action == plan.Create || c.Action == plan.Replace) {
			made[c.Node] = true
		}
	}
	checked := map[*cluster.Role]bool{}
	for _, node := range next.Nodes() {
		if !made[node.Name] || checked[node.Role] || node.Role.AgentFrom == cluster.FromImage { // an image's agent is not known
			continue
		}
		checked[node.Role] = true
		if err := checkLevel(templates, node.Role.Name, m.Agents.Current()); err != nil {
			return fmt.Errorf("cannot make a server for %s: %w: run muster upgrade first", node.Name, err)
		}
	}
	m.noteUpgradesNeeded(next, templates, shown)
	return nil
}

func checkLevel(templates *desired.Templates, role string, agent release.Release) error {
	if agent.Level >= wire.Level {
		return nil
	}
	if settings := templates.Latest[role].Beyond(agent.Level); len(settings) > 0 {
		return fmt.Errorf("the agent %s is too old for %s, which role %s has", agent.Version, strings.Join(settings, " and "), role)
	}
	return nil
}

// noteUpgradesNeeded works on copies of the nodes, since comparing settings may parse their configs.
func (m *Manager) noteUpgradesNeeded(next desired.State, templates *desired.Templates, shown *client.Plan) {
	earlier := map[string]roster.Node{}
	m.State.View(func(v *state.View) {
		for _, n := range v.Roster.Nodes() {
			if n.RunsEarlierLevel() {
				earlier[n.Name] = *n
			}
		}
	})
	nodes := map[string][]string{} // by what they need it for
	for _, node := range next.Nodes() {
		n := earlier[node.Name]
		if what := strings.Join(n.Beyond(templates.Latest[node.Role.Name].Of(node.Adopted() || n.Foreign())), " and "); what != "" {
			nodes[what] = append(nodes[what], node.Name)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(nodes)) {
		const note = "Run muster upgrade for %s. Until then these nodes keep their earlier settings, keys and secrets: %s."
		shown.Notes = append(shown.Notes, fmt.Sprintf(note, what, text.List(nodes[what], 8)))
	}
}
