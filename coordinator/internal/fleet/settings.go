package fleet

import (
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/internal/wire"
)

// settingsInUse returns what nodes run on now, by version. One that is to be removed may yet be wanted again.
func (f *Fleet) settingsInUse() map[string]*wire.Assignment {
	inUse := map[string]*wire.Assignment{}
	for _, n := range f.roster.Nodes() {
		if settings := f.templates.Settings[n.Settings]; settings != nil {
			inUse[n.Settings] = settings
		}
	}
	return inUse
}

// want makes the roster follow a spec. A node in service stays on the settings that it has.
func (f *Fleet) want(state desired.State, t *desired.Templates) {
	f.desired, f.templates = state, t
	if spec := state.Spec(); spec != nil {
		f.lifetime.Store(int64(spec.Coordinator.CertificateLifetime))
	}
	f.roster.Want(slices.DeleteFunc(state.Nodes(), f.wentSinceBackup), t.Latest, time.Now())
	for _, n := range f.roster.Nodes() {
		n.Redirect(state.Agent)
		n.Floor = f.restore.Floor
		var former *desired.Template
		if n.Behind() {
			former = t.Former(n.RoleName, n.Settings)
		}
		switch {
		case n.Astray() && n.Wanted():
			f.place(n)
		case former != nil && n.StaysOn(former):
			n.Follow(former)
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
