package desired

import (
	"errors"

	"github.com/muster/muster/internal/cluster"
)

// Previous is what "muster rollout undo" goes back to.
type Previous struct {
	Bundle    *cluster.Bundle   `json:"bundle"`
	Generated map[string][]byte `json:"generated,omitempty"`
	Edited    []string          `json:"edited,omitempty"`
}

// AsPrevious returns the part of a live State that an undo needs.
func (s State) AsPrevious() *Previous { return &Previous{s.Bundle, s.Generated, s.Edited} }

// Undoing returns the State with the previous spec. A generated secret that has gone since gets the value that it had.
func (s State) Undoing() (State, error) {
	if s.Previous == nil {
		return s, errors.New("there is no earlier spec to go back to: undo is for the last apply, scale, remove or adopt, " +
			"unless an upgrade, a new secret or a takeover has followed; muster upgrade --to VERSION takes an upgrade back")
	}
	next := s.With(s.Previous.Bundle)
	next.Generated, next.Edited = s.Previous.Generated, s.Previous.Edited
	next.Retired = s.retiredUnder(next)
	return next, nil
}
