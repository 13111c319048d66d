package openstack_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/coordinator/internal/provider/providertest"
)

// everyKind has at least one resource of each kind. One task at a time keeps the order of the changes the same in each run.
var everyKind = header + `
parallelism: 1
provider:
  openstack: {cloud: mycloud, externalNetwork: public, publicKey: "` + publicKey(1) + `", kuryr: {subports: 1}}
apiPort: 443
networks: [{name: nodes, cidr: 10.213.64.0/24, create: true}]
roles: [{name: master, kind: master, count: 1, image: blank, flavor: m1.tiny, volume: {size: 1}, serverGroup: {policy: affinity}}]`

// sideBySide has what everyKind lacks. Its calls come in no set order.
const sideBySide = header + `
provider: {openstack: {cloud: mycloud, createSecurityGroups: false, flannel: {}}}
networks: [{name: lab, cidr: 10.213.0.0/24}]
roles: [{name: worker, kind: worker, count: 2, image: blank, flavor: m1.tiny, bootVolume: {size: 9}, volume: {size: 1}}]`

// mishap is what happens at one call.
type mishap struct {
	name  string
	fault fakecloud.Fault
	kill  bool
	// reads says whether it is worth trying on a call that has no effect.
	reads bool
}

var mishaps = []mishap{
	{"killed before", fakecloud.Fault{Status: 503}, true, true},
	{"killed after", fakecloud.Fault{Status: 503, Effect: fakecloud.TakesEffect}, true, false},
	{"fails before", fakecloud.Fault{Status: 500}, false, true},
	{"fails after", fakecloud.Fault{Status: 504, Effect: fakecloud.TakesEffect}, false, false},
	{"takes effect late", fakecloud.Fault{Drop: true, Effect: fakecloud.TakesEffectLate}, false, false},
	{"killed, and takes effect late", fakecloud.Fault{Drop: true, Effect: fakecloud.TakesEffectLate}, true, false},
}

// coordinator is what is left after a kill: the cloud and the journal.
type coordinator struct {
	providertest.Harness
	cloud   *fakecloud.Cloud
	journal *providertest.Journal
	// amend, if set, adds to the requests of mend.
	amend func(*provider.Cluster)
}

func newCoordinator(t *testing.T, file string) coordinator {
	cloud := fakecloud.New(t)
	journal := providertest.NewJournal(func(node string) (provider.Boot, error) { return boot("", node) })
	return coordinator{harness(t, direct(t, cloud), file), cloud, journal, nil}
}

// snapshot returns what gives a new coordinator all that this one has made, far sooner than an apply would.
func (c coordinator) snapshot(t *testing.T) (restore func(*testing.T, coordinator)) {
	known := c.journal.Known()
	saved, err := json.Marshal(c.cloud.Objects())
	must(t, err)
	return func(t *testing.T, to coordinator) {
		var all map[string][]fakecloud.Object
		must(t, json.Unmarshal(saved, &all))
		fresh := to.cloud.Objects()
		for collection, objects := range all {
			for _, o := range objects[len(fresh[collection]):] {
				to.cloud.Add(collection, o)
			}
		}
		for key, id := range known {
			must(t, to.journal.Finished(nil, plan.Task{Change: plan.Change{Key: key}}, id, nil))
		}
	}
}

// mortalJournal records nothing once its process is dead.
type mortalJournal struct {
	*providertest.Journal
	dead func() error
}

func (j mortalJournal) Finished(survey provider.Survey, task plan.Task, id string, err error) error {
	if dead := j.dead(); dead != nil {
		return dead
	}
	return j.Journal.Finished(survey, task, id, err)
}

// run is one process's life. An apply has leave to delete nothing precious.
func (c coordinator) run(ctx context.Context, destroy bool) error {
	job := apply.Job{Provider: c.New(), Journal: mortalJournal{c.journal, ctx.Err}}
	job.Cluster = provider.Cluster{ID: "crash-test", Spec: c.Spec, Destroy: destroy, Known: c.journal.Known()}
	view, err := apply.Look(ctx, job.Provider, job.Cluster)
	if err == nil {
		err = view.Check(ctx, view.Changes)
	}
	if err != nil {
		return err
	}
	for _, change := range view.Changes {
		if destroy {
			job.Deletions = append(job.Deletions, change.ID)
		}
	}
	job.First = &view
	return apply.Converge(ctx, job)
}

// point is the nth call of its kind in a run. Unlike a plain count, that does not depend on which parallel read is first.
type point struct {
	call fakecloud.Call
	nth  int
}

// anyID matches the fake's ids, which depend on the order in which things were made.
var anyID = regexp.MustCompile(`0{8}-[-0-9]+`)

type counter map[fakecloud.Call]int

func (c counter) next(call fakecloud.Call) point {
	call.Path = anyID.ReplaceAllString(call.Path, "ID")
	c[call]++
	return point{call, c[call]}
}

// strike runs until the mishap, and reports whether that happened.
func (c coordinator) strike(t *testing.T, at point, m mishap, destroy bool) (struck bool, err error) {
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	seen := counter{}
	c.cloud.Intercept(func(call fakecloud.Call) fakecloud.Fault {
		if seen.next(call) != at {
			return fakecloud.Fault{}
		}
		if struck = true; m.kill {
			kill()
		}
		return m.fault
	})
	err = c.run(ctx, destroy)
	c.cloud.Intercept(nil)
	return struck, err
}

func TestMishapAtEveryCall(t *testing.T) {
	t.Parallel()
	testMishaps(t, everyKind, true)
}

func TestMishapAtEveryChangeInParallel(t *testing.T) {
	t.Parallel()
	testMishaps(t, sideBySide, false)
}

func testMishaps(t *testing.T, file string, reads bool) {
	skipIfShort(t)
	model := newCoordinator(t, file)
	empty := model.cloud.Holdings()
	for _, destroy := range []bool{false, true} {
		restore := model.snapshot(t)
		must(t, model.run(t.Context(), destroy))
		wanted, seen := model.cloud.Holdings(), counter{}
		if slices.Equal(wanted, empty) != destroy {
			t.Fatalf("with destroy = %t the cloud holds %q", destroy, wanted)
		}
		for _, call := range model.cloud.Calls() {
			at := seen.next(call)
			for _, m := range mishaps {
				if call.Method == http.MethodGet && (!reads || !m.reads) {
					continue
				}
				t.Run(fmt.Sprintf("destroy=%t/%s #%d/%s", destroy, at.call, at.nth, m.name), func(t *testing.T) {
					t.Parallel()
					c := newCoordinator(t, file)
					restore(t, c)
					struck, err := c.strike(t, at, m, destroy)
					if !struck {
						t.Fatal("the call was never made")
					}
					if m.kill {
						err = c.run(t.Context(), destroy)
					}
					// A single failure needs no rerun.
					must(t, err)
					same(t, "the cloud", wanted, c.cloud.Holdings())
				})
			}
		}
	}
}

func TestDestroyOfHalfBuiltCluster(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	model := newCoordinator(t, everyKind)
	empty, seen := model.cloud.Holdings(), counter{}
	must(t, model.run(t.Context(), false))
	for _, call := range model.cloud.Calls() {
		if at := seen.next(call); call.Method != http.MethodGet {
			t.Run(fmt.Sprintf("%s #%d", at.call, at.nth), func(t *testing.T) {
				t.Parallel()
				c := newCoordinator(t, everyKind)
				if struck, err := c.strike(t, at, mishaps[1], false); !struck || err == nil {
					t.Fatalf("struck = %t, error = %v, want the apply to be killed", struck, err)
				}
				must(t, c.run(t.Context(), true))
				same(t, "the cloud", empty, c.cloud.Holdings())
			})
		}
	}
}
