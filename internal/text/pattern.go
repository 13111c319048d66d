package text

import (
	"regexp"
	"sync"
)

// Pattern is a regular expression that is compiled at its first use. Compiling them all would take a third of a short command's time.
type Pattern struct{ compiled func() *regexp.Regexp }

// NewPattern takes a constant: a mistake in it panics.
func NewPattern(expression string) Pattern {
	return Pattern{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })}
}

// MatchString reports whether s holds a match.
func (p Pattern) MatchString(s string) bool { return p.compiled().MatchString(s) }

// FindStringIndex returns where the first match starts and ends, or nil.
func (p Pattern) FindStringIndex(s string) []int { return p.compiled().FindStringIndex(s) }

// FindString returns the first match, or "".
func (p Pattern) FindString(s string) string { return p.compiled().FindString(s) }

// FindStringSubmatch returns the first match and its groups, or nil.
func (p Pattern) FindStringSubmatch(s string) []string { return p.compiled().FindStringSubmatch(s) }

// Match reports whether data holds a match.
func (p Pattern) Match(data []byte) bool { return p.compiled().Match(data) }

// Regexp returns the compiled expression, for its other methods.
func (p Pattern) Regexp() *regexp.Regexp { return p.compiled() }
