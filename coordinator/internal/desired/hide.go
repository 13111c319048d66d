package desired

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/secrecy"
	"github.com/muster/muster/internal/text"
)

// A value shorter than shortestHidden, or a line of one shorter than shortestHiddenLine, would match everyday words.
const (
	shortestHidden     = 4
	shortestHiddenLine = 8
)

// hider returns what takes secrets and published values out of a node's text, or nil if there are none.
func (s State) hider() *strings.Replacer {
	values := slices.AppendSeq(slices.Clone(s.Retired), maps.Values(s.SecretValues()))
	for _, published := range s.Inputs.Published {
		for _, p := range published {
			values = append(values, p.Value)
		}
	}
	var forms []string
	for _, value := range values {
		whole := strings.TrimSpace(string(value))
		if len(whole) < shortestHidden {
			continue
		}
		forms = append(forms, whole, base64.StdEncoding.EncodeToString(value))
		// A node sends its output as lines that are safe to print.
		for line := range strings.Lines(whole) {
			if shown := strings.TrimSpace(text.Line(line, len(line))); len(shown) >= shortestHiddenLine {
				forms = append(forms, shown)
			}
		}
	}
	if len(forms) == 0 {
		return nil
	}
	// The longest go first, or one secret within another would leave the rest of that in view.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), strings.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		pairs = append(pairs, form, secrecy.Hidden)
	}
	return strings.NewReplacer(pairs...)
}

// Hide returns a node's text without the secrets and published values that it quotes.
func (t *Templates) Hide(said string) string {
	if t.hider == nil {
		return said
	}
	return t.hider.Replace(said)
}
