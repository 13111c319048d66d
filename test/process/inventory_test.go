package process

import (
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestTheScriptIsTheInventoryCommand(t *testing.T) {
	f := start(t)
	f.Apply(f.openshift(1, 1, 1))
	for status, args := range [][]string{{"--list"}, {"--host", "nobody"}} {
		script := f.Command(t.Context(), args...)
		script.Path = harness.Inventory
		if got, want := harness.Capture(script), f.Try(append([]string{"inventory"}, args...)...); got != want || got.Code != status {
			t.Errorf("%s: got %+v, want %+v with status %d", args, got, want, status)
		}
	}
}
