package text

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	known := []string{"devuan", "", "Debian 12 (bookworm)", "count", "count", "containers"}
	for word, want := range map[string]struct {
		first string
		near  bool
	}{
		"CUONT":                     {"count", true},
		"cont":                      {"count", true},
		"debian":                    {"Debian 12 (bookworm)", false},
		strings.Repeat("t", 100000): {"count", false},
	} {
		if names, near := Nearest(word, known); len(names) != 4 || names[0] != want.first || near != want.near {
			t.Errorf("%.20s: got %q, %v; want %+v", word, names, near, want)
		}
	}
	if names, near := Nearest("a", nil); names != nil || near {
		t.Errorf("with no names, got %q, %v", names, near)
	}
}
