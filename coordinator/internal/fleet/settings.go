package fleet

import (
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/wire"
)

// templates are a spec's.
type templates struct {
	// latest is by role, and held by role and then by the version of former settings.
	latest map[string]*desired.Template
	held   map[string]map[string]*desired.Template
}

func (f *Fleet) templatesOf(state desired.State) (t templates, err error) {
	t = templates{map[string]*desired.Template{}, map[string]map[string]*desired.Template{}}
	if !state.Live() {
		return t, nil
	}
	for i, role := range state.Spec().Roles {
		latest, err := state.Template(&state.Spec().Roles[i], f.CA.GossipKeys)
		if err != nil {
			return t, err
		}
		t.latest[role.Name], t.held[role.Name] = latest, map[string]*desired.Template{}
		for version, former := range state.Former {
			latest := latest.Of(former.Adopted)
			if former.Role != role.Name || version == latest.Version {
				continue
			}
			if t.held[role.Name][version], err = latest.Holding(version, former); err != nil {
				return t, err
			}
		}
	}
	return t, nil
}

// settingsInUse returns what nodes run on now, by version.
func (f *Fleet) settingsInUse() map[string]*wire.Assignment {
	inUse := map[string]*wire.Assignment{}
	for _, n := range f.roster.Nodes() {
		if n.Wanted() {
			inUse[n.Settings] = n.Template.Shared()
		}
	}
	return inUse
}

// want makes the roster follow a spec. A node in service stays on the settings that it has.
func (f *Fleet) want(state desired.State, t templates) {
	f.desired, f.templates = state, t
	f.roster.Want(state.Nodes(), t.latest, time.Now())
	for _, n := range f.roster.Nodes() {
		n.Redirect(state.Agent)
		if held := t.held[n.RoleName][n.Settings]; n.Wanted() && held != nil && n.InService() {
			n.Follow(held)
		} else if n.Wanted() {
			n.Follow(n.Latest)
		} else if n.Adopted { // there is no server to wait for
			f.hangUp(n)
			n.Remove()
		}
		n.TakeAddresses()
		f.touch(n)
	}
	f.rollout = rollout.Decide(f.rolloutView(), time.Now()).Status
	f.announce()
	f.rename()
}
