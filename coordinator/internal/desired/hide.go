package desired

import (
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/workload"
	"github.com/muster/muster/internal/secrecy"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

// A value shorter than shortestHidden, or a line of one shorter than shortestHiddenLine, would match everyday words.
const (
	shortestHidden     = 4
	shortestHiddenLine = 8
)

// hider takes secrets and published values out of a node's text.
type hider struct {
	whole *strings.Replacer
	// forms is sorted.
	forms []string
}

// hider returns nil if there is nothing to hide.
func (s State) hider(more ...[]byte) *hider {
	values := slices.AppendSeq(slices.Concat(s.Retired, more), maps.Values(s.SecretValues()))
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
		// A template's functions make the other forms.
		encoded := yamldoc.JSONText(whole)
		forms = append(forms, whole, base64.StdEncoding.EncodeToString(value), workload.EscapeQuotes(whole), encoded[1:len(encoded)-1])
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
	// A form goes before those that it starts with, which would leave the rest of it in view.
	slices.Sort(forms)
	forms = slices.Compact(forms)
	var pairs []string
	for _, form := range slices.Backward(forms) {
		pairs = append(pairs, form, secrecy.Hidden)
	}
	return &hider{strings.NewReplacer(pairs...), forms}
}

// Hide returns a node's text without the secrets and published values that it quotes.
func (t *Templates) Hide(said string) string { return t.hider.hide(said) }

// Redactor returns what hides more than Hide does: also the value of each key that a plan would hide, and the lines of the smaller files.
func (s State) Redactor() func(string) string {
	const largestFile = 64 << 10
	var values [][]byte
	if s.Bundle != nil {
		d := keyDiff{}
		d.compare("", secrecy.Secret, reflect.Value{}, reflect.ValueOf(s.Spec()))
		values = slices.AppendSeq(d.hidden, maps.Values(s.Bundle.Files))
	}
	return s.hider(slices.DeleteFunc(values, func(value []byte) bool { return len(value) < shortestHiddenLine || len(value) > largestFile })...).hide
}

func (h *hider) hide(said string) string {
	if h == nil {
		return said
	}
	said = h.whole.Replace(said)
	// The node may have cut a long line in the middle of a value.
	kept, wasCut := strings.CutSuffix(said, "...")
	for start := 0; wasCut && start <= len(kept)-shortestHiddenLine; start++ {
		at, _ := slices.BinarySearch(h.forms, kept[start:])
		if at < len(h.forms) && strings.HasPrefix(h.forms[at], kept[start:]) {
			return kept[:start] + secrecy.Hidden
		}
	}
	return said
}
