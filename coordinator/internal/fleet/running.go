package fleet

import "github.com/muster/muster/coordinator/internal/desired"

// Running returns what each node runs on, where that is known.
func (f *Fleet) Running() map[string]desired.Running {
	f.mu.Lock()
	defer f.mu.Unlock()
	running := map[string]desired.Running{}
	for _, n := range f.roster.Nodes() {
		if n.Wanted() && n.PublicKey != nil && !n.Astray() {
			running[n.Name] = desired.Running{Template: n.Template, InService: n.InService()}
		}
	}
	return running
}
