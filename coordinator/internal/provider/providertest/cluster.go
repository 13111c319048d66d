package providertest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
)

// patience bounds one plan, apply or destroy.
const patience = 10 * time.Minute

// Cluster drives one cluster through a provider as the daemon does. Its fields may be changed between calls.
type Cluster struct {
	ID       string
	Spec     *cluster.Spec
	Provider provider.Provider
	Journal  *Journal
	// Dropped stands for what the daemon remembers of earlier specs.
	Dropped map[string]provider.Dropped
	Rules   provider.RuleHistory
	// Generation is that of the next server.
	Generation uint64
	// Amend, if set, adds to each request what the daemon knows of turns and takeovers.
	Amend func(*provider.Cluster)
}

// NewCluster returns a cluster with a fresh id and its own copy of the spec's roles. It is destroyed when the test ends.
func NewCluster(t testing.TB, h Harness) *Cluster {
	spec := *h.Spec
	spec.Roles = slices.Clone(spec.Roles)
	c := &Cluster{ID: uuid.NewString(), Spec: &spec, Provider: h.New(), Generation: generation}
	c.Journal = NewJournal(func(node string) (provider.Boot, error) {
		start, err := h.Boot(c.ID, node)
		start.Config.Generation = c.Generation
		return start, err
	})
	t.Cleanup(func() { c.Destroy(t) })
	return c
}

// Request returns what the provider is asked for.
func (c *Cluster) Request(destroy bool) provider.Cluster {
	request := provider.Cluster{ID: c.ID, Spec: c.Spec, Destroy: destroy, Known: c.Journal.Known(), Addresses: c.Journal.Addresses,
		Dropped: c.Dropped, Rules: c.Rules}
	if c.Amend != nil {
		c.Amend(&request)
	}
	return request
}

// TryPlan surveys, and checks the changes.
func (c *Cluster) TryPlan() (apply.View, error) { return c.plan(false) }

func (c *Cluster) plan(destroy bool) (apply.View, error) {
	// The test's own context has ended by the time that its clean-up runs.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	request := c.Request(destroy)
	request.OfferOptional = true
	view, err := apply.Look(ctx, c.Provider, request)
	if err != nil {
		return view, err
	}
	return view, view.Check(ctx, view.Changes)
}

// TryApply plans, approves every change and converges. It returns the view that it began with, which followed the tasks.
func (c *Cluster) TryApply() (apply.View, error) { return c.converge(false) }

func (c *Cluster) converge(destroy bool) (apply.View, error) {
	view, err := c.plan(destroy)
	if err != nil {
		return view, err
	}
	job := apply.Job{Provider: c.Provider, Cluster: c.Request(destroy), Journal: c.Journal, First: &view}
	for _, change := range view.Changes {
		if change.Destructive {
			job.Deletions = append(job.Deletions, plan.Loss(change.ID, change.Means))
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return view, apply.Converge(ctx, job)
}

// Plan is TryPlan, and ends the test on an error.
func (c *Cluster) Plan(t testing.TB) apply.View {
	t.Helper()
	view, err := c.TryPlan()
	if err != nil {
		t.Fatalf("plan: %v", err)
	}
	return view
}

// Apply is TryApply, and ends the test on an error.
func (c *Cluster) Apply(t testing.TB) apply.View {
	t.Helper()
	view, err := c.TryApply()
	if err != nil {
		t.Fatalf("apply: %v", err)
	}
	return view
}

// Destroy removes the cluster, and ends the test on an error.
func (c *Cluster) Destroy(t testing.TB) apply.View {
	t.Helper()
	view, err := c.converge(true)
	if err != nil {
		t.Fatalf("destroy: %v", err)
	}
	return view
}

// Settled fails the test unless the plan is empty, and returns the view.
func (c *Cluster) Settled(t testing.TB) apply.View {
	t.Helper()
	view := c.Plan(t)
	if len(view.Changes) > 0 {
		t.Fatalf("plan = %+v, want nothing", view.Changes)
	}
	return view
}
