package harness

import (
	"strings"
	"testing"
)

// ReplaceEach takes pairs of old and new text. It fails if one is missing, since nodes would then use an address outside the lab.
func ReplaceEach(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("%q is missing from:\n%s", pairs[i], text)
		}
		text = strings.ReplaceAll(text, pairs[i], pairs[i+1])
	}
	return text
}
