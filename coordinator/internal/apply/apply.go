// Package apply makes a cloud match a spec, in parallel, and can be killed and run again at any instant.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

// maxRounds bounds the work in a cloud that keeps undoing it.
const maxRounds = 4

// Journal keeps what a run learns. It must be safe for concurrent use.
type Journal interface {
	// Known returns a copy of the ids that Surveyed and Finished recorded.
	Known() map[plan.Key]string
	// Surveyed is called with each fresh view, before any of its tasks.
	Surveyed(view View) error
	Boot(node string) (provider.Boot, error)
	Started(task plan.Task)
	// Finished gets what Do returned.
	Finished(survey provider.Survey, task plan.Task, id string, err error) error
}

// View is a survey with the changes that it calls for.
type View struct {
	provider.Survey
	Changes []plan.Change
	// Scope says which nodes it speaks for.
	provider.Scope
}

// Look surveys the cloud and works out the changes. It is the one path for both plan and apply.
// Where the nodes of a narrow scope cannot be changed by themselves, it looks at the whole cluster.
func Look(ctx context.Context, p provider.Provider, c provider.Cluster) (View, error) {
	view, err := look(ctx, p, c)
	if err != nil || c.Only == nil {
		return view, err
	}
	var others []plan.Change
	view.Changes, others = plan.Split(view.Changes, func(change plan.Change) bool { return !c.Only[change.Node] })
	if slices.ContainsFunc(others, func(change plan.Change) bool { return c.Only[change.Node] }) {
		c.Only = nil
		return look(ctx, p, c)
	}
	return view, nil
}

func look(ctx context.Context, p provider.Provider, c provider.Cluster) (View, error) {
	survey, err := p.Survey(ctx, c)
	if err != nil {
		return View{}, err
	}
	wanted, existing := survey.Resources()
	if c.Place != "" && c.Place != survey.Place() {
		if c.Only != nil {
			c.Only = nil
			return look(ctx, p, c)
		}
		if err := checkAllPresent(c.Known, existing); err != nil {
			return View{}, fmt.Errorf("the cluster was made in %s, and the daemon now looks in %s, where %w: "+
				"put back the cloud, region and credentials that it had; a cluster cannot move", c.Place, survey.Place(), err)
		}
	}
	return View{survey, plan.Diff(wanted, markReplacements(withoutAdopted(existing, c.Spec), c), c.Known), c.Scope}, nil
}

// withoutAdopted leaves an adopted server's parts alone, although they have the mark. A restore can forget the takeover that marked them.
func withoutAdopted(existing []plan.Resource, spec *cluster.Spec) []plan.Resource {
	adopted := map[string]bool{}
	for _, role := range spec.Roles {
		maps.Copy(adopted, plan.SetOf(role.Adopted))
	}
	return slices.DeleteFunc(slices.Clone(existing), func(r plan.Resource) bool { return adopted[r.Node] })
}

// markReplacements marks as broken each server that has to be replaced although nothing about it differs.
// It leaves the image and flavor of a spared server out of the comparison.
func markReplacements(existing []plan.Resource, c provider.Cluster) []plan.Resource {
	existing = slices.Clone(existing)
	for i := range existing {
		existing[i].Judged = c.Judged[existing[i].Node]
		switch r := &existing[i]; {
		case r.Kind != plan.Server:
		case c.Stranded[r.ID] != "":
			r.Broken = cmp.Or(r.Broken, c.Stranded[r.ID])
		case c.Replacing[r.Name] == r.ID:
			r.Broken = cmp.Or(r.Broken, "a new server was asked for")
		case r.Generation != 0 && r.Generation < c.Generations[r.Name]: // a create that landed late, or a rebuild that has yet to
			r.Stale = "was made for an earlier generation of the node, and cannot enrol"
		case slices.Contains(c.Spared, r.ID):
			r.Fields = slices.DeleteFunc(slices.Clone(r.Fields), func(f plan.Field) bool { return f.Name == "image" || f.Name == "flavor" })
		}
	}
	return existing
}

// checkAllPresent tells a cloud under a new address from another cloud, where everything would be made a second time.
func checkAllPresent(known map[plan.Key]string, existing []plan.Resource) error {
	found := map[plan.Key]bool{}
	for _, resource := range existing {
		found[resource.Key] = true
	}
	for key := range known {
		if !found[key] {
			return fmt.Errorf("%s is not", key)
		}
	}
	return nil
}

// Job is an approved plan.
type Job struct {
	Provider provider.Provider
	// Cluster is what to ask for. Converge fills in its Known and Deletions.
	Cluster provider.Cluster
	Journal Journal
	// Deletions has the ids of the precious resources that the operator agreed to lose. A destroy needs none.
	Deletions []string
	// Waits, which may be nil, picks the changes to leave for a later job.
	Waits func(plan.Change) bool
	// First is a fresh view to start from, if there is one.
	First *View
}

// Converge makes changes until a fresh survey calls for none: a call that timed out may take effect late.
// One task's failure stops only what depends on it. The error lists every failure.
func Converge(ctx context.Context, job Job) error {
	approved := plan.SetOf(job.Deletions)
	for round := 0; ; round++ {
		view, err := job.view(ctx, round)
		if err != nil {
			return err
		}
		if job.Waits != nil {
			view.Changes, _ = plan.Split(view.Changes, job.Waits)
		}
		if err := job.Journal.Surveyed(view); err != nil || len(view.Changes) == 0 {
			return err
		}
		if round == maxRounds {
			c := view.Changes[0]
			return fmt.Errorf("%s still needs a change after %d rounds (%s): something else may be changing it", c.Key, round, c.Reason)
		}
		for _, c := range view.Changes {
			if c.Destructive && !job.Cluster.Destroy && !approved[plan.Loss(c.ID, c.Means)] {
				return fmt.Errorf("the cloud changed after the plan was approved, and muster would now %s %s (%s): run apply again to review that",
					c.Verb(), c.Key, c.Reason)
			}
		}
		tasks, err := plan.Tasks(view.Changes)
		if err != nil {
			return err
		}
		err = runGraph(ctx, tasks, job.Cluster.Spec.Parallelism, func(task plan.Task) error { return job.do(ctx, view, task) })
		if err != nil {
			return err
		}
	}
}

func (job Job) view(ctx context.Context, round int) (View, error) {
	if round == 0 && job.First != nil {
		return *job.First, nil
	}
	job.Cluster.Known, job.Cluster.Deletions = job.Journal.Known(), job.Deletions
	return Look(ctx, job.Provider, job.Cluster)
}

func (job Job) do(ctx context.Context, survey provider.Survey, task plan.Task) error {
	job.Journal.Started(task)
	id, err := survey.Do(ctx, task, job.Journal.Boot)
	if err != nil {
		err = fmt.Errorf("cannot %s %s: %w", task.Verb(), task.Key, err)
	}
	return cmp.Or(err, job.Journal.Finished(survey, task, id, err))
}

// runGraph runs each task once those before it have succeeded, at most limit at a time.
// Earlier tasks go first, so the first servers build while the ports of the last are still being made.
func runGraph(ctx context.Context, tasks []plan.Task, limit int, do func(plan.Task) error) error {
	blockers := make([]int, len(tasks))
	followers := make([][]int, len(tasks))
	var ready []int
	for i, task := range tasks {
		blockers[i] = len(task.After)
		for _, first := range task.After {
			followers[first] = append(followers[first], i)
		}
		if blockers[i] == 0 {
			ready = append(ready, i)
		}
	}

	type result struct {
		task int
		err  error
	}
	results := make(chan result)
	var failures []error
	running, left := 0, len(tasks)
	for {
		for len(ready) > 0 && running < max(limit, 1) && ctx.Err() == nil {
			i := ready[0]
			ready = ready[1:]
			running++
			left--
			go func() { results <- result{i, do(tasks[i])} }()
		}
		if running == 0 {
			break
		}
		r := <-results
		running--
		if r.err != nil {
			failures = append(failures, r.err)
			continue
		}
		for _, next := range followers[r.task] {
			blockers[next]--
			if blockers[next] == 0 {
				at, _ := slices.BinarySearch(ready, next)
				ready = slices.Insert(ready, at, next)
			}
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if left > 0 {
		failures = append(failures, fmt.Errorf("left undone, for want of the above: %s", text.Count(left, "change")))
	}
	return errors.Join(failures...)
}
