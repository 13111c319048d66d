package doctor

import (
	"testing"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

func TestOnlyAFailedNodeFails(t *testing.T) {
	nodes := []roster.Status{
		{Name: "a", Phase: roster.Ready},
		{Name: "b", Phase: roster.Configuring},
		{Name: "c", Phase: roster.Failed, Reason: "unit etcd.service is inactive (dead): it was stopped"},
	}
	for i, want := range []Finding{
		{Result: OK, Message: "1 node ready"},
		{Result: Warn, Message: "b is configuring"},
		{Result: Fail, Message: "c is failed: unit etcd.service is inactive (dead): it was stopped; b is configuring"},
	} {
		if got := Nodes(nodes[:i+1]); got.Result != want.Result || got.Message != want.Message {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAReadyNodesWarningIsPassedOn(t *testing.T) {
	got := Nodes([]roster.Status{{Name: "a", Phase: roster.Ready, Warnings: []wire.Warning{{Message: "its agent is too old"}}}})
	if want := (Finding{"nodes", Warn, "a: its agent is too old", "muster why NODE says what to do about each warning"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
