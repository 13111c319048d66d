package importer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/yamldoc"
)

// Setting is a value in a file, which remembers whether it has been read. A nil Setting is one that the files do not have.
type Setting struct {
	*yamldoc.Value
	File     string
	Children []*Setting
	// Done says that all of it is dealt with, and Opened that its children are, one by one.
	Done, Opened bool
	// secret marks a variable that a secret refers to.
	secret      bool
	fingerprint string
	job         *Job
}

// Setting returns a value of a file as a setting.
func (j *Job) Setting(file string, v *yamldoc.Value) *Setting {
	children := Each(v.Children, func(child *yamldoc.Value) *Setting { return j.Setting(file, child) })
	return &Setting{Value: v, File: file, Children: children, job: j}
}

// Assumed returns a default of upstream's.
func (j *Job) Assumed(text string) *Setting {
	return j.Setting("upstream's defaults", &yamldoc.Value{Kind: yaml.ScalarNode, Text: text})
}

// With returns a scalar that stands at the place of s.
func (s *Setting) With(text string) *Setting {
	return s.job.Setting(s.File, &yamldoc.Value{Kind: yaml.ScalarNode, Path: s.Path, Line: s.Line, Key: s.Key, Text: text})
}

// WithKeys returns a set of keys that stands at the place of s.
func (s *Setting) WithKeys(entries ...*Setting) *Setting {
	keys := s.With("")
	keys.Kind, keys.Children = yaml.MappingNode, entries
	return keys
}

// Rewrite takes a single value and returns it changed, unless it is a placeholder.
func (s *Setting) Rewrite(change func(string) string) *Setting {
	if s == nil {
		return nil
	} else if text := s.Take(); text != cluster.Placeholder {
		return s.With(change(text))
	}
	return s.With(cluster.Placeholder)
}

// IsSet is false for null and "", which both Heat and Ansible use for none.
func (s *Setting) IsSet() bool {
	return s != nil && !s.Null && (s.Kind != yaml.ScalarNode || s.Text != "")
}

// IsMap reports whether s is a set of keys.
func (s *Setting) IsMap() bool { return s != nil && s.Kind == yaml.MappingNode }

// IsPlaceholder reports whether s stands for a value that is not known.
func (s *Setting) IsPlaceholder() bool { return s != nil && s.Text == cluster.Placeholder }

// Has reports whether s has any of the keys.
func (s *Setting) Has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return s.Peek(key) != nil })
}

// Peek returns the value of a key, and marks nothing as read.
func (s *Setting) Peek(key string) *Setting {
	if !s.IsMap() {
		return nil
	}
	return Find(s.Children, func(child *Setting) bool { return child.Key == key })
}

// Find returns the first item that matches, or else the zero value.
func Find[T any](items []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return found
}

// Each returns what convert makes of each item.
func Each[T, U any](items []T, convert func(T) U) (converted []U) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Get returns the value of a key, if it is set.
func (s *Setting) Get(key string) *Setting {
	if !s.IsMap() {
		return nil
	}
	s.Opened = true
	child := s.Peek(key)
	if child != nil && !child.IsSet() {
		child.Done = true
		return nil
	}
	return child
}

// Walk visits s and everything in it.
func (s *Setting) Walk(visit func(*Setting)) {
	visit(s)
	for _, child := range s.Children {
		child.Walk(visit)
	}
}

// Fingerprint is the same for settings of the same value.
func (s *Setting) Fingerprint() string {
	if s.fingerprint == "" {
		value, err := s.Scalar()
		if err != nil {
			value = s.Text
		}
		written := fmt.Appendln(nil, s.Kind, s.Tag, value)
		for _, child := range s.Children {
			written = fmt.Appendf(written, "%q %s", child.Key, child.Fingerprint())
		}
		s.fingerprint = fmt.Sprintf("%x", sha256.Sum256(written))
	}
	return s.fingerprint
}

// First returns the first setting that the files have, and lists the others as overridden.
func First(settings ...*Setting) *Setting {
	winner := cmp.Or(settings...)
	for _, s := range settings {
		if s != winner {
			Replace(s, winner)
		}
	}
	return winner
}

// Replace lists a setting as overridden, and returns the winner.
func Replace(loser, winner *Setting) *Setting {
	if loser.IsSet() && loser.Line > 0 {
		loser.Skip("%s:%d overrides it", winner.File, winner.Line)
	}
	return winner
}

// Merge lays entries on those of s, which it changes and returns. Where a key comes again, combine gives the value.
func (s *Setting) Merge(entries []*Setting, combine func(earlier, later *Setting) *Setting) *Setting {
	places := map[string]int{}
	all := slices.Concat(s.Children, entries)
	s.Children = nil
	for _, child := range all {
		if i, ok := places[child.Key]; ok {
			s.Children[i] = combine(s.Children[i], child)
		} else {
			places[child.Key] = len(s.Children)
			s.Children = append(s.Children, child)
		}
	}
	return s
}

// Map returns s if it is a set of keys. Any other value is a mistake.
func (s *Setting) Map() *Setting {
	if !s.IsSet() {
		return nil
	} else if !s.IsMap() {
		s.Fail(`expected a set of keys; write each as "key: value"`)
		return nil
	}
	s.Opened = true
	return s
}

// Entries returns those of a set of keys.
func (s *Setting) Entries() []*Setting {
	if s.Map() == nil {
		return nil
	}
	return s.Children
}

// Items returns those of a list. A single value is a list of one.
func (s *Setting) Items() []*Setting {
	switch {
	case !s.IsSet():
		return nil
	case s.Kind == yaml.ScalarNode:
		return []*Setting{s}
	case s.IsMap():
		s.Fail(`expected a list; start each item with "- "`)
		return nil
	}
	s.Opened = true
	return s.Children
}

// Take returns a single value as it is written, and marks it as read. One that looks like a secret becomes a placeholder.
func (s *Setting) Take() string {
	switch {
	case s == nil:
		return ""
	case s.Kind != yaml.ScalarNode:
		s.Fail("expected a single value; if it is text, put it in quotes")
		return ""
	case s.LooksSecret():
		s.Skip(secretReason)
		return cluster.Placeholder
	}
	s.Done = true
	if s.Null {
		return ""
	}
	return s.Text
}

// Number takes a whole number. It is 0 for a placeholder.
func (s *Setting) Number() int {
	written := s.Take()
	n, err := strconv.Atoi(written)
	if s != nil && written != cluster.Placeholder && (err != nil || n < 0 || written != strconv.Itoa(n)) {
		s.Fail("write a whole number of 0 or more, in plain digits and with no leading zero")
		return 0
	}
	return n
}

// Flag takes a boolean. It is true for a placeholder.
func (s *Setting) Flag() bool {
	written := s.Take()
	truth, ok := yamldoc.Boolean(written)
	if written == "1" || written == cluster.Placeholder {
		return true
	} else if !ok && written != "0" && s != nil {
		s.Fail("write true or false")
	}
	return truth
}

// IsFalse takes a boolean that is true unless the files say otherwise.
func (s *Setting) IsFalse() bool { return s != nil && !s.Flag() }

// Address takes an IP address.
func (s *Setting) Address() netip.Addr {
	address, err := netip.ParseAddr(strings.TrimSpace(s.Take()))
	if err != nil && s != nil {
		s.Fail("write an IP address as 10.0.0.1 or fd00::1")
	}
	return address
}

// Prefix takes an address range. It drops the host's part, as Neutron does.
func (s *Setting) Prefix() netip.Prefix {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(s.Take()))
	if err != nil && s != nil {
		s.Fail("write an address range as 10.0.0.0/24 or fd00::/64")
	}
	return prefix.Masked()
}
