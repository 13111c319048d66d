package rollout

import (
	"strings"
	"testing"

	"github.com/muster/muster/pkg/client"
)

func TestTheUnitsThatAShutdownStoppedAreNoFailure(t *testing.T) {
	for comesBack, want := range map[bool]string{true: client.RolloutIdle, false: client.RolloutStopped} {
		w := newWorld(0, 1, "1")
		n := w.node("w0")
		n.Behind = true
		w.step()
		n.Health = Failed // its units stop ahead of its agent
		w.step()
		n.Health, n.Rebooting = Busy, true
		for range 100 {
			w.step()
		}
		if comesBack {
			n.Health, n.Rebooting = Failed, false // a unit needs a second try
			w.step()
			n.Health = Up
		}
		for range 2000 {
			w.step()
		}
		if w.status.State != want || (!comesBack && !strings.Contains(w.status.Message, "not ready within")) {
			t.Errorf("got %+v, want %s", w.status, want)
		}
	}
}
