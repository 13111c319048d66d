package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/wire"
)

// templates are a spec's.
type templates struct {
	// latest is by role. settings has theirs and the former ones, by version.
	latest   map[string]*desired.Template
	settings map[string]*wire.Assignment
}

func (f *Fleet) templatesOf(state desired.State) (t templates, err error) {
	t = templates{map[string]*desired.Template{}, map[string]*wire.Assignment{}}
	if !state.Live() {
		return t, nil
	}
	maps.Copy(t.settings, state.Former)
	for i, role := range state.Spec().Roles {
		latest, err := state.Template(&state.Spec().Roles[i])
		if err != nil {
			return t, err
		}
		t.latest[role.Name], t.settings[latest.Version], t.settings[latest.Adopted.Version] = latest, latest.Shared(), latest.Adopted.Shared()
	}
	return t, nil
}

// settingsInUse returns what nodes run on now, by version. One that is to be removed may yet be wanted again.
func (f *Fleet) settingsInUse() map[string]*wire.Assignment {
	inUse := map[string]*wire.Assignment{}
	for _, n := range f.roster.Nodes() {
		if settings := f.templates.settings[n.Settings]; settings != nil {
			inUse[n.Settings] = settings
		}
	}
	return inUse
}

// want makes the roster follow a spec. A node in service stays on the settings that it has.
func (f *Fleet) want(state desired.State, t templates) {
	f.desired, f.templates = state, t
	if spec := state.Spec(); spec != nil {
		f.lifetime.Store(int64(spec.Coordinator.CertificateLifetime))
	}
	f.roster.Want(slices.DeleteFunc(state.Nodes(), f.wentSinceBackup), t.latest, time.Now())
	held := map[[2]string]*desired.Template{} // by role and version, as a role may have been renamed
	for _, n := range f.roster.Nodes() {
		n.Redirect(state.Agent)
		n.Floor = f.restore.Floor
		former, key := t.settings[n.Settings], [2]string{n.RoleName, n.Settings}
		if n.Behind() && former != nil && held[key] == nil {
			held[key] = n.Latest.Holding(n.Settings, former)
		}
		switch {
		case n.Astray() && n.Wanted():
			f.place(n)
		case n.Behind() && former != nil && n.StaysOn(held[key]):
			n.Follow(held[key])
		case n.Wanted():
			n.Follow(n.Latest)
		case n.Adopted: // there is no server to wait for
			f.hangUp(n)
			n.Remove()
		}
		n.TakeAddresses()
		f.touch(n)
	}
	f.appointWitnesses()
	f.rollout = rollout.Decide(f.rolloutView(), time.Now()).Status
	f.announce()
	f.rename()
}
