package plan_test

import (
	"fmt"
	"testing"

	"github.com/muster/muster/coordinator/internal/plan"
)

func TestSplitKeepsWhatAWaitingServerHolds(t *testing.T) {
	resource := func(kind, name string, needs ...plan.Key) plan.Resource {
		return plan.Resource{Key: plan.Key{Kind: kind, Name: name}, ID: kind + name, Needs: needs}
	}
	group := resource("group", "g")
	port := resource("port", "a", group.Key)
	fresh := resource(plan.Server, "new")
	changes := plan.Diff([]plan.Resource{resource("port", "new"), fresh, resource("member", "new", fresh.Key)},
		[]plan.Resource{group, port, resource(plan.Server, "a", port.Key), resource("port", "b", group.Key)}, nil)
	now, later := plan.Split(changes, func(c plan.Change) bool { return c.Kind == plan.Server })
	if got, want := fmt.Sprint(now, later), "[port new port b] [server new member new group g port a server a]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
