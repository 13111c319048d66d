package release

import (
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/muster/muster/internal/wire"
)

func TestFindAndPrune(t *testing.T) {
	state, source := t.TempDir(), t.TempDir()+"/muster-agent"
	var o *Offer
	for _, script := range []string{agentScript("current"), agentScript("twin"), agentScript("twin") + "# changed", agentScript("installed")} {
		put(t, source, script)
		o = open(t, state, source)
	}
	all := o.All()
	needed := all[2].Agent().ID()
	if _, err := o.Find("twin"); err == nil || !strings.Contains(err.Error(), needed) {
		t.Errorf("a version that two share gave %v", err)
	}
	if found, err := o.Find(needed); err != nil || !found.Same(all[2]) {
		t.Errorf("an id gave %v, %v", found, err)
	}

	first, second := o.Pin(), o.Pin()
	first()
	first()
	if pruned, err := o.Prune(func(*wire.Agent) bool { return false }); err != nil || len(pruned) > 0 {
		t.Fatalf("under a pin, pruned %v, %v", pruned, err)
	}
	second()
	if pruned, err := o.Prune(func(a *wire.Agent) bool { return a.ID() == needed }); err != nil || len(pruned) != 1 {
		t.Fatalf("pruned %v, %v", pruned, err)
	}
	o = open(t, state, source)
	for i, want := range []int{http.StatusOK, http.StatusNotFound, http.StatusOK, http.StatusOK} {
		if got, _ := get(t, o, all[i].Files[runtime.GOARCH].Binary); got != want {
			t.Errorf("release %d is answered with %d, want %d", i, got, want)
		}
	}
	if found, err := o.Find("twin"); err != nil || !found.Same(all[2]) {
		t.Errorf("after pruning, got %v, %v", found, err)
	}
}
