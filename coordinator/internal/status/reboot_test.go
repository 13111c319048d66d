package status

import (
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/pkg/client"
)

func TestARebootGetsTheRolloutsTimeout(t *testing.T) {
	began := time.Unix(1e9, 0)
	settling := rollout.Turn{Stage: rollout.Settle, Began: began.Add(-time.Minute)}
	draining := func(since time.Time) rollout.Turn { return rollout.Turn{Stage: rollout.Drain, Began: since} }
	for name, test := range map[string]struct {
		seen   bool
		turn   rollout.Turn
		away   time.Duration
		phase  string
		health rollout.Health
	}{
		"in its turn":           {true, settling, 29 * time.Minute, client.Configuring, rollout.Busy},
		"past the timeout":      {true, settling, 31 * time.Minute, client.Unreachable, rollout.Unreachable},
		"a crash":               {false, settling, time.Minute, client.Unreachable, rollout.Unreachable},
		"in the first bring-up": {true, rollout.Turn{}, time.Minute, client.Configuring, rollout.Unreachable},
		"by its drain hook":     {true, draining(settling.Began), time.Minute, client.Configuring, rollout.Busy},
		"before its drain hook": {true, draining(began.Add(time.Second)), time.Minute, client.Configuring, rollout.Unreachable},
	} {
		n := &roster.Node{Wants: roster.Wants{Role: &cluster.Role{Rollout: cluster.Rollout{Timeout: setting.Duration(30 * time.Minute)}}}}
		n.Turn, n.Unreachable = test.turn, true
		if test.seen {
			n.RebootBegan = began
		}
		phase, _ := phaseOf(n, false, began.Add(test.away))
		health, _ := healthOf(n, false, began.Add(test.away))
		if phase != test.phase || health != test.health {
			t.Errorf("%s: got %s and %d, want %s and %d", name, phase, health, test.phase, test.health)
		}
	}
}
