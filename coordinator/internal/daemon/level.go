package daemon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// reviewAgents notes the nodes that need a newer agent for a proposal, and refuses to hand out one that is too old for it.
func (d *Daemon) reviewAgents(p *proposal, upgrade bool) error {
	if upgrade {
		return d.checkUpgradeTarget(p)
	}
	if err := d.checkNewServers(p); err != nil {
		return err
	}
	notes, err := d.fleet.UpgradesNeeded(p.state)
	p.Notes = append(p.Notes, notes...)
	return err
}

// checkUpgradeTarget refuses the way back to an agent that would drop settings.
func (d *Daemon) checkUpgradeTarget(p *proposal) error {
	if p.state.Agent == nil {
		return nil
	}
	target, err := d.agents.Find(p.state.Agent.ID())
	if err != nil {
		return err
	}
	for i := range p.state.Spec().Roles {
		if err := checkLevel(p, &p.state.Spec().Roles[i], target); err != nil {
			return fmt.Errorf("%w: name a newer agent; muster upgrade --list has them", err)
		}
	}
	return nil
}

// checkNewServers refuses to make a server that would start on a part of its settings. The agent of an image is not known.
func (d *Daemon) checkNewServers(p *proposal) error {
	made := map[string]bool{}
	for _, c := range p.view.Changes {
		if c.Kind == plan.Server && (c.Action == plan.Create || c.Action == plan.Replace) {
			made[c.Node] = true
		}
	}
	var checked []*cluster.Role
	for _, node := range p.state.Nodes() {
		if !made[node.Name] || node.Role.AgentFrom == cluster.FromImage || slices.Contains(checked, node.Role) {
			continue
		}
		checked = append(checked, node.Role)
		if err := checkLevel(p, node.Role, d.agents.Current()); err != nil {
			return fmt.Errorf("cannot make a server for %s: %w: run muster upgrade first", node.Name, err)
		}
	}
	return nil
}

func checkLevel(p *proposal, role *cluster.Role, agent release.Release) error {
	if agent.Level >= wire.Level {
		return nil
	}
	template, err := p.state.Template(role)
	if err != nil {
		return err
	}
	if settings := template.Beyond(agent.Level); len(settings) > 0 {
		return fmt.Errorf("the agent %s is too old for %s, which role %s has", agent.Version, strings.Join(settings, " and "), role.Name)
	}
	return nil
}
