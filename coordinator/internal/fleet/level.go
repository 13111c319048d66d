package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/text"
)

// UpgradesNeeded says, for a plan, which nodes need a newer agent before they can take a spec's settings.
func (f *Fleet) UpgradesNeeded(next desired.State) (notes []string, err error) {
	// Making the templates hashes every config, which most plans can do without.
	var anyEarlier bool
	f.locked(func() { anyEarlier = slices.ContainsFunc(f.roster.Nodes(), (*roster.Node).RunsEarlierLevel) })
	if !anyEarlier {
		return nil, nil
	}
	t, err := desired.Compile(next, nil)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	nodes := map[string][]string{} // by what they need it for
	for _, node := range next.Nodes() {
		n := f.roster.Node(node.Name)
		if n == nil {
			continue
		}
		if settings := n.Beyond(t.Latest[node.Role.Name].Of(node.Adopted())); len(settings) > 0 {
			what := strings.Join(settings, " and ")
			nodes[what] = append(nodes[what], node.Name)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(nodes)) {
		notes = append(notes, fmt.Sprintf("Run muster upgrade for %s. Until then these nodes keep their earlier settings, keys and secrets: %s.",
			what, strings.Join(text.Abridge(nodes[what], 8), ", ")))
	}
	return notes, nil
}
