package plan

import (
	"fmt"
	"slices"
)

// Task is one call to a provider. Its action is never Replace.
type Task struct {
	Change
	// Replacing marks both halves of a replacement.
	Replacing bool
	// After has the indexes of the tasks that must succeed first.
	After []int
}

// Tasks turns changes into a dependency graph.
func Tasks(changes []Change) ([]Task, error) {
	var tasks []Task
	makes, deletes := map[Key]int{}, map[Key][]int{}
	for _, change := range changes {
		if change.Means == Rebuild {
			change.Action = Update
		}
		task := Task{Change: change, Replacing: change.Action == Replace}
		if task.Replacing || change.Action == Delete {
			task.Action = Delete
			deletes[change.Key] = append(deletes[change.Key], len(tasks))
			tasks = append(tasks, task)
			if !task.Replacing {
				continue
			}
			task.Action, task.ID, task.After = Create, "", []int{len(tasks) - 1}
		}
		makes[change.Key] = len(tasks)
		tasks = append(tasks, task)
	}
	for i, task := range tasks {
		if task.Action != Delete {
			for _, need := range task.needs {
				if first, ok := makes[need]; ok {
					tasks[i].After = append(tasks[i].After, first)
				} else if task.Action == Create && task.Kind == Server { // it would take hold of what is going
					tasks[i].After = append(tasks[i].After, deletes[need]...)
				}
			}
		}
		if task.Action == Create {
			continue
		}
		for _, held := range task.holds {
			// What a server holds cannot safely change while it goes. For other holders this rule could make a cycle.
			if later, ok := makes[held]; ok && task.Action == Delete && task.Kind == Server && !slices.Contains(tasks[later].After, i) {
				tasks[later].After = append(tasks[later].After, i)
			}
			for _, later := range deletes[held] {
				// An update lets go of what is no longer wanted. It cannot precede a replacement, whose result it needs.
				if task.Action == Delete || !tasks[later].Replacing {
					tasks[later].After = append(tasks[later].After, i)
				}
			}
		}
	}
	return tasks, checkAcyclic(tasks)
}

func checkAcyclic(tasks []Task) error {
	const visiting, visited = 1, 2
	state := make([]int, len(tasks))
	var visit func(i int) error
	visit = func(i int) error {
		if state[i] == visiting {
			return fmt.Errorf("cannot order the changes: %s %s waits for itself; make them in two applies", tasks[i].Action, tasks[i].Key)
		}
		if state[i] != visited {
			state[i] = visiting
			for _, first := range tasks[i].After {
				if err := visit(first); err != nil {
					return err
				}
			}
			state[i] = visited
		}
		return nil
	}
	for i := range tasks {
		if err := visit(i); err != nil {
			return err
		}
	}
	return nil
}

// Split sets aside the changes that wait picks, with all that cannot be done without them:
// what needs something that they would make, the deletion of what they still hold, and what is made only once they let go.
func Split(changes []Change, wait func(Change) bool) (now, later []Change) {
	needers, deleters := map[Key][]int{}, map[Key][]int{}
	for i, c := range changes {
		for _, need := range c.needs {
			needers[need] = append(needers[need], i)
		}
		if c.Action == Delete || c.Action == Replace || (c.Action == Create && c.unbound) {
			deleters[c.Key] = append(deleters[c.Key], i)
		}
	}
	waits := make([]bool, len(changes))
	var postpone func(indexes ...int)
	postpone = func(indexes ...int) {
		for _, i := range indexes {
			if waits[i] {
				continue
			}
			waits[i] = true
			c := changes[i]
			if c.Action == Create || c.Action == Replace {
				postpone(needers[c.Key]...)
			}
			for _, held := range c.holds {
				postpone(deleters[held]...)
				delete(deleters, held)
			}
		}
	}
	for i, c := range changes {
		if wait(c) {
			postpone(i)
		}
	}
	for i, c := range changes {
		if waits[i] {
			later = append(later, c)
		} else {
			now = append(now, c)
		}
	}
	return now, later
}
