package text

import (
	"slices"
	"testing"
)

func TestSplitterGivesTheSameLinesForAnyPieces(t *testing.T) {
	const output = "one\r\n\nabcdéfgh\nlast"
	want := []string{"one", "", "abcd+", "éfgh", "last"}
	for size := 1; size <= len(output); size++ {
		var got []string
		s := Splitter{Limit: 5, Take: func(line string, goesOn bool) {
			got = append(got, line+map[bool]string{true: "+"}[goesOn])
		}}
		for piece := range slices.Chunk([]byte(output), size) {
			s.Add(piece)
		}
		s.Flush()
		if !slices.Equal(got, want) {
			t.Errorf("pieces of %d give %q, want %q", size, got, want)
		}
	}
}
