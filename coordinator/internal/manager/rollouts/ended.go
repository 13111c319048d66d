package rollouts

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
)

// unrecordedPause comes before a call is repeated whose end could not be stored.
const unrecordedPause = 10 * time.Second

// end is CallEnded, and returns the pause before the call may be made again.
func (m *Manager) end(call rollout.Call, output []string, failure error) (pause time.Duration) {
	if err := m.CallEnded(call, output, failure); err != nil {
		slog.Error("cannot record the end of a stage", "node", call.Node, "stage", call.Turn.Stage, "error", err)
		return unrecordedPause
	}
	return 0
}

// CallEnded moves a turn on, or stops it with a failure, unless it has changed since the call was made.
func (m *Manager) CallEnded(call rollout.Call, output []string, failure error) error {
	lines := func(first string) string { return strings.Join(append([]string{first}, output...), "\n    ") }
	if failure != nil {
		// It is an observation, so that a hook which has failed is not run again on a full disk.
		m.state.Observe(func(live *state.Live) {
			if n := live.Roster.Node(call.Node); n != nil && n.Turn == call.Turn {
				fail(n, lines(failureOf(call, failure)))
				live.Touch(n)
			}
		})
		return m.state.Save()
	}
	return m.inTurn(call, func(tx *state.Tx, n *roster.Node) {
		switch call.Turn.Stage {
		case rollout.PowerOff:
			n.Server.State = provider.Stopped
			tx.After(func(live *state.Live) { live.HangUp(n) })
		case rollout.PowerOn:
			n.Server.State = provider.Active
		}
		n.Turn = rollout.After(n.Turn, time.Now())
		tx.After(func(*state.Live) { m.state.Log(call.Node, "%s", lines(successOf(call))) })
	})
}

// inTurn stores a change to a call's node, unless its turn has changed since the call was made.
func (m *Manager) inTurn(call rollout.Call, change func(*state.Tx, *roster.Node)) error {
	return m.state.Update(func(tx *state.Tx) error {
		if n := tx.Roster.Node(call.Node); n != nil && n.Turn == call.Turn {
			change(tx, n)
		}
		return nil
	})
}

func fail(n *roster.Node, cause string) {
	n.Turn.Failure = cause
	if n.Turn.Stage == rollout.Run && n.Request != nil { // the operator's next try is to run the command again
		n.Request = new(*n.Request)
		n.Request.Once.Try++
	}
}

func scriptOf(call rollout.Call) string {
	if call.Turn.Stage == rollout.Run {
		return "the command before its reboot"
	}
	return fmt.Sprintf("its %s hook", call.Turn.Stage)
}

func failureOf(call rollout.Call, failure error) string {
	switch {
	case call.On != "":
		return fmt.Sprintf("%s failed on %s: %v", scriptOf(call), call.On, failure)
	case call.Turn.Stage == rollout.Reboot:
		return fmt.Sprint("cannot reboot it: ", failure)
	case call.Turn.Stage == rollout.Revert:
		return fmt.Sprintf("cannot revert its resize (%v), although %s", failure, call.Turn.Cause)
	}
	return fmt.Sprintf("cannot %s its server: %v", cloudCalls[call.Turn.Stage].action, failure)
}

func successOf(call rollout.Call) string {
	if call.On == "" {
		return cloudCalls[call.Turn.Stage].done
	}
	return fmt.Sprintf("%s ran on %s, with exit status 0", scriptOf(call), call.On)
}
