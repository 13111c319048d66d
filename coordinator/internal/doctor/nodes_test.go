package doctor

import (
	"testing"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func TestOnlyAFailedNodeFails(t *testing.T) {
	nodes := []client.Node{
		{Name: "a", Phase: client.Ready},
		{Name: "b", Phase: client.Configuring},
		{Name: "c", Phase: client.Failed, Reason: "unit etcd.service is inactive (dead): it was stopped"},
	}
	for i, want := range []api.Check{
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
	got := Nodes([]client.Node{{Name: "a", Phase: client.Ready, Warnings: []wire.Warning{{Message: "its agent is too old"}}}})
	if want := (found("nodes", Warn, "a: its agent is too old", "muster why NODE says what to do about each warning")); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
