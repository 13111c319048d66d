package text

import (
	"slices"
	"testing"
)

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		" a\nb\tc ":      "a b c",
		"\x1b[2J":        `\x1b[2J`,
		"a\u202eb":       `a\u202eb`,
		"a\x9bb":         "a\ufffdb",
		"éééééé":         "ééééé...",
		"exactly 10":     "exactly 10",
		"12345678\x1b[m": "12345678...",
	} {
		if got := Line(in, 10); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestTail(t *testing.T) {
	if got := Tail("a\r\nb\r\n\r\nc", 2); !slices.Equal(got, []string{"b", "c"}) {
		t.Errorf("got %q", got)
	}
}

func TestAbridge(t *testing.T) {
	items := []string{"a", "b", "c"}
	if short, whole := Abridge(items, 1), Abridge(items, 3); !slices.Equal(short, []string{"a", "and 2 more"}) || !slices.Equal(whole, []string{"a", "b", "c"}) {
		t.Errorf("got %q and %q", short, whole)
	}
}
