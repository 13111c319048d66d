// Package keys rotates the gossip key, the issuing CA and the root.
package keys

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/text"
)

const (
	// stagePatience is how long a stage waits for nodes that are alive and do not follow. It ends, as a removed node can keep
	// a dead one alive in gossip.
	stagePatience = 2 * time.Minute
	// rotationPause, for each node, is left between the rotations that departures start, so that a rollout's share one.
	rotationPause = 20 * time.Millisecond
)

// Manager implements manager.Manager.
type Manager struct {
	state *state.State
	// since is when this stage began, or the daemon started. The state's lock guards it.
	since time.Time
}

// New returns a manager.
func New(s *state.State) *Manager {
	s.Hooks.Received = append(s.Hooks.Received, noteRoot)
	return &Manager{state: s, since: time.Now()}
}

// Ensure starts the rotations that are due, and takes each through its stages.
func (m *Manager) Ensure(context.Context) (time.Duration, error) {
	_, err := m.advance("")
	return 750 * time.Millisecond, err // the pause also lets the packets of the last stage arrive
}

// behind returns the nodes that do not hold the present keys, among those that could be heard or among all.
func behind(v *state.View, unreachableToo bool) (names []string) {
	current := []uint64{v.KeyringID, v.Secrets.Keyring().IDWithoutRoots()}
	for _, n := range v.Roster.Nodes() {
		l := v.Links[n.Name]
		counts := unreachableToo || !n.Unreachable || n.Unheard()
		if n.Wanted() && n.MayBeEnrolled() && counts && (l == nil || !slices.Contains(current, l.KeyringID)) {
			names = append(names, n.Name)
		}
	}
	return names
}

// step is a move to the next stage, or, with a reason, to the first.
type step struct {
	from     pki.Secrets
	reason   pki.Reason
	departed uint64
}

// due returns the step to take now, or nil. With a reason it only begins a rotation.
func (m *Manager) due(v *state.View, reason pki.Reason) *step {
	if v.Restore.Unconfirmed {
		m.since = time.Now() // no node is sent keys, so this time is not theirs
	}
	waited := time.Since(m.since)
	switch {
	case v.Restore.Unconfirmed || !v.Desired.Live():
	case v.Secrets.Rotation.Stage != pki.Rest:
		if reason == "" && (waited > stagePatience || len(behind(v, false)) == 0) {
			return &step{from: v.Secrets}
		}
	case reason != "" || waited > time.Duration(v.Roster.Size())*rotationPause:
		departed := v.Roster.Departed()
		if reason := cmp.Or(reason, m.state.CA.Overdue(departed, time.Now())); reason != "" {
			return &step{v.Secrets, reason, departed}
		}
	}
	return nil
}

// advance takes the step that is due, and reports whether it did. No node gets a key that a restart would forget.
func (m *Manager) advance(reason pki.Reason) (taken bool, err error) {
	s := state.Read(m.state, func(v *state.View) *step { return m.due(v, reason) })
	if s == nil {
		return false, nil
	}
	var next pki.Secrets
	if s.reason == "" {
		next = s.from.Advance()
	} else {
		next, err = s.from.Begin(s.reason, s.departed, time.Now())
	}
	if err != nil {
		return false, err
	}
	err = m.state.Update(func(tx *state.Tx) error {
		if !reflect.DeepEqual(tx.Secrets, s.from) {
			return nil // another caller was first
		}
		if s.reason == pki.NewRoot {
			next.Tokens = reroot(tx, m.state)
		}
		tx.UseSecrets(next)
		tx.After(func(*state.Live) {
			taken = true
			m.since = time.Now()
			if s.reason != "" {
				m.state.Log("", "began a rotation of the keys: %s", s.reason)
			} else if next.Rotation.Stage == pki.Rest {
				m.state.Log("", "ended the rotation: the old keys are withdrawn")
			}
		})
		return nil
	})
	return taken, err
}

func checkRotatable(v *state.View) error {
	switch {
	case !v.Desired.Live():
		return state.ErrNoCluster
	case v.Restore.Unconfirmed:
		return state.ErrRestored
	}
	return nil
}

// Rotate changes the gossip key, the issuing CA and perhaps the root, once any rotation under way has ended. It returns when the old ones
// are withdrawn, and says which nodes have yet to hear of that. A rotation that has begun goes on when ctx ends.
func (m *Manager) Rotate(ctx context.Context, root bool) (outcome string, err error) {
	reason := pki.Asked
	if root {
		reason = pki.NewRoot
	}
	// That is for the two stages of a rotation under way, and the two of a new one.
	ctx, cancel := context.WithTimeout(ctx, 4*stagePatience+time.Minute)
	defer cancel()
	for {
		if err := state.Read(m.state, checkRotatable); err != nil {
			return "", err
		}
		began, err := m.advance(reason)
		if err != nil {
			return "", err
		}
		if began {
			break
		}
		if m.state.Rest(ctx) != nil {
			return "", fmt.Errorf("an earlier rotation has not ended (%w): run muster rotate again", context.Cause(ctx))
		}
	}
	formerIssuer := func() string { return m.state.CA.Secrets().Rotation.FormerIssuer }
	for former := formerIssuer(); former != "" && formerIssuer() == former; {
		if m.state.Rest(ctx) != nil {
			return "", fmt.Errorf("the rotation goes on (%w): muster events shows its end", context.Cause(ctx))
		}
	}

	ctx, cancel = context.WithTimeout(ctx, roster.Grace)
	defer cancel()
	for state.Read(m.state, func(v *state.View) bool { return len(behind(v, false)) > 0 }) && m.state.Rest(ctx) == nil {
	}
	if root {
		return m.rootOutcome(), nil
	}
	outcome = "The gossip key and the issuing CA are new."
	if names := state.Read(m.state, func(v *state.View) []string { return behind(v, true) }); len(names) > 0 {
		outcome += fmt.Sprintf(" %s will get them once in touch: %s.", text.Count(len(names), "node"), text.List(names, maxNamed))
	}
	return outcome, nil
}
