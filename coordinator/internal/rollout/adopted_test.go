package rollout

import (
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

func TestAnAdoptedMasterRunsNoHook(t *testing.T) {
	now, hook := time.Now(), setting.Hook{Command: "true"}
	role := &cluster.Role{Kind: setting.Master, Hooks: cluster.Hooks{Leave: hook, Join: hook}}
	up := func(name string, adopted bool) Node {
		return Node{Name: name, Role: role, Quorum: true, Adopted: adopted, Enrolled: true, Connected: true, Health: Up}
	}
	leaving := up("leaving", false)
	leaving.Order, leaving.Turn = &Order{Action: Remove}, Turn{Stage: Leave, Began: now, Operation: OpReplace}
	if hooks := Decide(Fleet{Nodes: []Node{up("old", true), leaving, up("made", false)}}, now).Calls; len(hooks) != 1 || hooks[0].On != "made" {
		t.Errorf("the hooks are %+v", hooks)
	}

	subjects := map[string]Subject{"old": {Node: up("old", true), WasReady: true}, "leaving": {Node: up("leaving", false), WasReady: true}}
	changes := []plan.Change{{Action: plan.Delete, Key: plan.Key{Kind: plan.Server, Name: "leaving"}, Node: "leaving"}}
	if _, err := Plan(changes, subjects, func(string) Waivers { return Waivers{} }); err == nil {
		t.Error("a master may go although only an adopted one is left to run its hook")
	}
}
