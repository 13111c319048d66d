package workload

import (
	"slices"
	"strings"
)

// wait is one role's for another, through "after", "managedBy" or a published value. at is the key that makes it.
type wait struct{ role, at string }

// checkOrder refuses roles that would wait for one another for ever.
func (c *checker) checkOrder() {
	visited := map[string]bool{}
	var visit func(path []string)
	visit = func(path []string) {
		role := path[len(path)-1]
		if visited[role] {
			return
		}
		visited[role] = true
		for _, w := range c.waits[role] {
			next := append(slices.Clone(path), w.role)
			if start := slices.Index(path, w.role); start >= 0 {
				c.add(w.at, "these roles would wait for one another for ever: %s; take one wait out", strings.Join(next[start:], " -> "))
			} else {
				visit(next)
			}
		}
	}
	for _, role := range c.Spec.Roles {
		visit([]string{role.Name})
	}
}
