package firewall

import (
	"maps"
	"slices"
)

// Turn says when a group can be made, as a rule cannot name a group that is not there yet.
type Turn struct {
	// After has the groups that go first.
	After []string
	// Completes has those of them that let this group in, and so get their last rules once it is made.
	Completes []string
}

// Order gives each group its turn. A group follows those that it lets in. Groups that let one another in, in a ring of any size,
// go by their names.
func Order(rules map[string][]Rule) map[string]Turn {
	sources := map[string][]string{}
	for name, all := range rules {
		for _, r := range all {
			if r.Group != "" && r.Group != name && !slices.Contains(sources[name], r.Group) {
				sources[name] = append(sources[name], r.Group)
			}
		}
	}
	reached := map[string]map[string]bool{}
	for name := range rules {
		reached[name] = map[string]bool{}
		reach(sources, name, reached[name])
	}
	turns := map[string]Turn{}
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		for _, source := range sources[name] {
			first, second := source, name
			if reached[source][name] && name < source {
				first, second = name, source
			}
			turn := turns[second]
			if !slices.Contains(turn.After, first) {
				turn.After = append(turn.After, first)
			}
			if first == name {
				turn.Completes = append(turn.Completes, first)
			}
			turns[second] = turn
		}
	}
	return turns
}

// reach adds to seen the groups that one lets in, those that they let in, and so on.
func reach(sources map[string][]string, name string, seen map[string]bool) {
	for _, source := range sources[name] {
		if !seen[source] {
			seen[source] = true
			reach(sources, source, seen)
		}
	}
}
