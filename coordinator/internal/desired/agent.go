package desired

import "github.com/muster/muster/internal/wire"

// Upgraded returns the State that wants another agent. proven is the one that new servers get now, which stays as the way back.
func (s State) Upgraded(to, proven *wire.Agent) State {
	if s.Agent = to; proven.ID() != to.ID() {
		s.FormerAgent = proven
	}
	return s
}
