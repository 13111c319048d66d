package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/text"
)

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
