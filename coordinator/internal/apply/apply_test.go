package apply

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
)

func task(name string, after ...int) plan.Task {
	return plan.Task{Change: plan.Change{Key: plan.Key{Name: name}}, After: after}
}

func TestGraphKeepsToItsLimitAndUsesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		err := runGraph(t.Context(), slices.Repeat([]plan.Task{task("a")}, 9), 3, func(plan.Task) error {
			time.Sleep(time.Second)
			return nil
		})
		if took := time.Since(started); err != nil || took != 3*time.Second {
			t.Errorf("nine tasks of a second, three at a time, took %s: %v", took, err)
		}
	})
}

func TestOneNodesWorkGoesBeforeTheNextOnes(t *testing.T) {
	var ran []string
	err := runGraph(t.Context(), []plan.Task{task("port 0"), task("server 0", 0), task("port 1"), task("server 1", 2)}, 1, func(task plan.Task) error {
		ran = append(ran, task.Name)
		return nil
	})
	if err != nil || !slices.Equal(ran, []string{"port 0", "server 0", "port 1", "server 1"}) {
		t.Errorf("ran %v: %v", ran, err)
	}
}

func TestFailureStopsOnlyWhatDependsOnIt(t *testing.T) {
	var ran []string
	failure := errors.New("no valid host")
	err := runGraph(t.Context(), []plan.Task{task("bad"), task("after bad", 0), task("later", 1, 3), task("good"), task("after good", 3)}, 1,
		func(task plan.Task) error {
			ran = append(ran, task.Name)
			return map[string]error{"bad": failure}[task.Name]
		})
	if !slices.Equal(ran, []string{"bad", "good", "after good"}) || !errors.Is(err, failure) || !strings.Contains(err.Error(), "2 changes") {
		t.Errorf("ran %v: %v", ran, err)
	}
}

// stubborn is a cloud with one precious server that is not wanted. It may ignore a deletion.
type stubborn struct {
	provider.Provider
	ignores bool

	mu      sync.Mutex
	deletes int
}

type stubbornSurvey struct {
	provider.Survey
	*stubborn
}

func (s *stubborn) Survey(context.Context, provider.Cluster) (provider.Survey, error) {
	return stubbornSurvey{stubborn: s}, nil
}

func (s stubbornSurvey) Resources() (_, existing []plan.Resource) {
	if s.ignores || s.deletes == 0 {
		existing = []plan.Resource{{Key: plan.Key{Kind: plan.Server, Name: "s"}, ID: "id", Precious: true}}
	}
	return nil, existing
}

func (s stubbornSurvey) Do(context.Context, plan.Task, provider.BootFunc) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deletes++
	return "", nil
}

type silent struct{ Journal }

func (silent) Known() map[plan.Key]string                               { return nil }
func (silent) Surveyed(View) error                                      { return nil }
func (silent) Started(plan.Task)                                        {}
func (silent) Finished(provider.Survey, plan.Task, string, error) error { return nil }

func TestConverge(t *testing.T) {
	for name, test := range map[string]struct {
		approved         string
		destroy, ignores bool
		deletes          int
		says             string
	}{
		"an approved deletion":            {approved: "id", deletes: 1},
		"a deletion that nobody saw":      {approved: "other", says: "after the plan was approved"},
		"a destroy takes late arrivals":   {destroy: true, deletes: 1},
		"a cloud that undoes each change": {approved: "id", ignores: true, deletes: maxRounds, says: "something else may be changing it"},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := &stubborn{ignores: test.ignores}
			err := Converge(t.Context(), Job{Provider: cloud, Journal: silent{}, Deletions: []string{test.approved},
				Cluster: provider.Cluster{Spec: &cluster.Spec{}, Destroy: test.destroy}})
			if cloud.deletes != test.deletes || (err == nil) != (test.says == "") || (err != nil && !strings.Contains(err.Error(), test.says)) {
				t.Errorf("%d deletions: %v", cloud.deletes, err)
			}
		})
	}
}

func (stubbornSurvey) Place() string { return "here" }

func TestAnotherPlaceMustHoldTheCluster(t *testing.T) {
	for _, test := range []struct {
		place, known string
		refused      bool
	}{{"there", "lost", true}, {"there", "s", false}, {"here", "lost", false}, {"", "lost", false}} {
		for _, destroy := range []bool{false, true} {
			known := map[plan.Key]string{{Kind: plan.Server, Name: test.known}: "id"}
			if _, err := Look(t.Context(), &stubborn{}, provider.Cluster{Spec: &cluster.Spec{}, Place: test.place, Known: known, Destroy: destroy}); (err != nil) != test.refused {
				t.Errorf("%+v: %v", test, err)
			}
		}
	}
}

func TestAServerOfAnEarlierLifeIsStale(t *testing.T) {
	for generation, stale := range map[uint64]bool{0: false, 2: true, 3: false, 4: false} {
		server := plan.Resource{Key: plan.Key{Kind: plan.Server, Name: "s"}, ID: "id", Generation: generation}
		if got := markReplacements([]plan.Resource{server}, provider.Cluster{Generations: map[string]uint64{"s": 3}})[0]; (got.Stale != "") != stale {
			t.Errorf("generation %d of 3: stale is %q", generation, got.Stale)
		}
	}
}
