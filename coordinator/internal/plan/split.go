package plan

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
