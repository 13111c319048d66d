package journal

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/wire"
)

func TestLastKeepsTheEndAsPlainText(t *testing.T) {
	if got, want := last("one\ntwo\x1b[2J\nthree\n", 2), []string{`two\x1b[2J`, "three"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLargestReplyFitsTheUplink(t *testing.T) {
	lines := last(strings.Repeat(strings.Repeat("<", 5000)+"\n", wire.MaxLogLines), wire.MaxLogLines)
	encoded, err := json.Marshal(wire.Reply{Output: lines})
	if err != nil || len(lines) == 0 || len(encoded) > wire.MaxUp*7/8 {
		t.Errorf("%d lines take %d bytes (%v)", len(lines), len(encoded), err)
	}
}
