package process

import (
	"errors"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/pkg/client"
	"github.com/muster/muster/test/harness"
)

func TestTheClientAndItsExample(t *testing.T) {
	f := start(t)
	f.Apply(f.workers(1))
	example := func(count string) harness.Result {
		return harness.Capture(exec.CommandContext(t.Context(), "go", "run", "../../examples/scale", f.StateDir, "Worker", count))
	}
	grown := example("2")
	must(t, grown.Err())
	harness.Contains(t, grown.Stdout, "create server demo-worker-1", "demo-worker-1 ready map[ctlplane:"+f.primary)
	harness.Contains(t, example("1").Stderr, "that was not allowed")

	muster := client.New(f.StateDir)
	events, err := muster.Events(t.Context(), 0, false)
	must(t, err)
	if !slices.ContainsFunc(events, func(e client.Event) bool { return e.User != "" && strings.HasPrefix(e.Message, "approved revision 2") }) {
		t.Errorf("the events are %+v", events)
	}
	_, err = muster.Plan(t.Context(), client.PlanRequest{})
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != http.StatusUnprocessableEntity {
		t.Errorf("an empty request gave %v", err)
	}
	if _, err := client.New(f.Dir).Status(t.Context(), 0); !errors.Is(err, client.ErrNoDaemon) {
		t.Errorf("a directory with no daemon gave %v", err)
	}
}
