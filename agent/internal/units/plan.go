package units

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/unitfile"
)

// checkNames keeps anything but a unit's name out of the generated target and out of paths.
func checkNames(units []step.Unit) error {
	for _, u := range units {
		if !unitfile.IsName(u.Name) {
			return fmt.Errorf("cannot start %q: systemd allows no such unit name", u.Name)
		}
	}
	return nil
}

func enabled(u step.Unit) bool  { return !u.Masked && u.Enabled != nil && *u.Enabled }
func disabled(u step.Unit) bool { return !u.Masked && u.Enabled != nil && !*u.Enabled }

// wanted says whether the unit should run now.
func wanted(u step.Unit) bool { return u.Pulled || (enabled(u) && !u.OnDemand) }

func isService(name string) bool { return strings.HasSuffix(name, ".service") }

// isTarget matters because a target is never restarted: it runs nothing, and would take down all that requires it.
func isTarget(name string) bool { return strings.HasSuffix(name, ".target") }

func isTemplate(name string) bool { return unitfile.TemplateOf(name) == name }

func namesOf(units []step.Unit, pick func(step.Unit) bool) []string {
	var names []string
	for _, u := range units {
		if pick(u) {
			names = append(names, u.Name)
		}
	}
	return names
}

// toRun returns the units that are started and watched.
func toRun(units []step.Unit) []string {
	return namesOf(units, func(u step.Unit) bool { return wanted(u) && !isTemplate(u.Name) })
}

// inConfig says whether the config names the unit or its template.
func inConfig(units []step.Unit, name string) bool {
	return slices.ContainsFunc(units, func(u step.Unit) bool { return u.Name == name || u.Name == unitfile.TemplateOf(name) })
}

// plan is what one transaction does. A unit may be in both start and restart.
type plan struct {
	start, restart, reload, stop, reset []string
	// unpulled are the units that the config pulls in no longer.
	unpulled []string
	// changed has the digests that are not in the record yet.
	changed map[string]string
}

// digestsOf gives each unit its own digest and its template's.
func digestsOf(units []step.Unit) map[string]string {
	own, whole := map[string]string{}, map[string]string{}
	for _, u := range units {
		own[u.Name] = u.Digest
	}
	for name, digest := range own {
		whole[name] = digest + own[unitfile.TemplateOf(name)]
	}
	return whole
}

func makePlan(h host.Host, c config, known map[string]entry, v *view) plan {
	units, health := c.units, newHealth(h, c, known)
	digests := digestsOf(units)
	p := plan{changed: map[string]string{}}
	for _, u := range units {
		if isTemplate(u.Name) {
			continue
		}
		left := slices.Contains(c.left, u.Name) && (v.status(u.Name).stopped() || v.status(u.Name).stopping())
		if known[u.Name].Released {
			if wanted(u) && !left && health.judgeUnit(u, v).failed {
				p.start = append(p.start, u.Name)
				p.reset = append(append(p.reset, u.Name), v.brokenNeeds(u.Name)...)
			}
			continue
		}
		s, digest := v.status(u.Name), digests[u.Name]
		changed := digest != known[u.Name].Digest && !isTarget(u.Name)
		if changed {
			p.changed[u.Name] = digest
		}
		current := !changed && s.startedSince(known[u.Name].Since)
		switch {
		case s.stopped() || left:
		case u.Masked || (disabled(u) && len(s.requiredBy) == 0):
			// After a boot it would not be running. One that others require would be.
			p.stop = append(p.stop, u.Name)
		case !current || (wanted(u) && s.crashed()):
			p.restart = append(p.restart, u.Name)
		case u.Reloads != known[u.Name].Reloads:
			p.reload = append(p.reload, u.Name)
		}
		if !wanted(u) || left {
			continue
		}
		broken := s.active == "failed" || s.crashed()
		if broken {
			p.reset = append(p.reset, u.Name)
		}
		if broken || !current || (s.stopped() && !s.finishes()) {
			p.start = append(p.start, u.Name)
			// One that has hit its start limit would refuse.
			p.reset = append(p.reset, v.brokenNeeds(u.Name)...)
		}
	}
	return p
}
