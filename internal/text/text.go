// Package text reads text that comes from outside, and makes it safe and short enough to show.
package text

import (
	"strconv"
	"strings"
	"unicode"
)

// Line returns s as one printable line of at most limit bytes, plus an ellipsis where it was cut.
// Control characters become escapes, so that they cannot steer a terminal.
func Line(s string, limit int) string {
	var out strings.Builder
	for _, r := range strings.TrimSpace(s) {
		piece := " "
		if r != '\n' && r != '\t' {
			piece = printable(r)
		}
		if out.Len()+len(piece) > limit {
			return out.String() + "..."
		}
		out.WriteString(piece)
	}
	return out.String()
}

func printable(r rune) string {
	if unicode.IsPrint(r) {
		return string(r)
	}
	return strings.Trim(strconv.QuoteRune(r), "'")
}

// Escape is Line for a line of a program's output, which keeps its length and its layout.
func Escape(line string) string {
	var out strings.Builder
	for _, r := range line {
		if r == '\t' || (r >= ' ' && r <= '~') {
			out.WriteRune(r)
		} else {
			out.WriteString(printable(r))
		}
	}
	return out.String()
}

// Tail returns the last n lines of s that are not blank, each made safe by Line.
func Tail(s string, n int) []string {
	var lines []string
	for line := range strings.Lines(s) {
		if safe := Line(line, 300); safe != "" {
			lines = append(lines, safe)
		}
	}
	return lines[max(0, len(lines)-n):]
}

// Count returns "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Abridge returns the first n items, and then how many more there are.
func Abridge(items []string, n int) []string {
	if len(items) <= n {
		return items
	}
	return append(items[:n:n], "and "+strconv.Itoa(len(items)-n)+" more")
}

// maxMistakes is how many are listed. The wrong file can have one on each of its lines.
const maxMistakes = 100

// Mistakes returns the first of count mistakes, a line for each.
func Mistakes(count int, line func(i int) string) string {
	var lines []string
	for i := range min(count, maxMistakes) {
		lines = append(lines, line(i))
	}
	if count > maxMistakes {
		lines = append(lines, "there are more mistakes; fix these first")
	}
	return strings.Join(lines, "\n")
}

// FirstLine returns what comes before the first line break.
func FirstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}

// List names the first n items on one line, and counts the rest.
func List(items []string, n int) string { return strings.Join(Abridge(items, n), ", ") }

const keptBytes = 8 << 10

// Last is a writer that keeps the end of a program's output.
type Last []byte

func (l *Last) Write(p []byte) (int, error) {
	*l = append(*l, p...)
	*l = (*l)[max(0, len(*l)-keptBytes):]
	return len(p), nil
}

// Lines returns the Tail of what was written.
func (l *Last) Lines(n int) []string { return Tail(string(*l), n) }
