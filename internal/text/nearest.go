package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Only the starts of long names are compared, as the cost grows with the product of their lengths.
const maxWord, maxKnown = 100, 300

// Nearest orders the known names by their likeness to a word, in any case. Those that contain the word, or are one letter off,
// come first. Near reports whether the first is so like the word that it is probably what was meant.
func Nearest(word string, known []string) (names []string, near bool) {
	word = strings.ToLower(word[:min(len(word), maxWord)])
	distances, ranks := map[string]int{}, map[string]int{}
	for _, name := range known {
		if _, seen := ranks[name]; seen || name == "" {
			continue
		}
		folded := strings.ToLower(name[:min(len(name), maxKnown)])
		distances[name] = levenshtein.ComputeDistance(word, folded)
		ranks[name] = distances[name]
		if distances[name] > 1 && !strings.Contains(folded, word) {
			ranks[name] += maxKnown
		}
		names = append(names, name)
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(ranks[a], ranks[b]) })
	return names, len(names) > 0 && distances[names[0]] <= max(2, len(names[0])/3)
}
