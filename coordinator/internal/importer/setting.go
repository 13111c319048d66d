package importer

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/yamldoc"
)

// setting is a value in a file, which remembers whether it has been read. A nil setting is one that the files do not have.
type setting struct {
	*yamldoc.Value
	file     string
	children []*setting
	// done says that all of it is dealt with, and opened that its children are, one by one.
	done, opened bool
	// secret marks a variable that a secret refers to.
	secret bool
	// print is its fingerprint, once that is known.
	print int
}

func newSetting(file string, v *yamldoc.Value) *setting {
	s := &setting{Value: v, file: file}
	for _, child := range v.Children {
		s.children = append(s.children, newSetting(file, child))
	}
	return s
}

// isSet is false for null and "", which both Heat and Ansible use for none.
func (s *setting) isSet() bool {
	return s != nil && !s.Null && (s.Kind != yaml.ScalarNode || s.Text != "")
}

func (s *setting) isMap() bool { return s != nil && s.Kind == yaml.MappingNode }

func (s *setting) isPlaceholder() bool { return s != nil && s.Text == cluster.Placeholder }

// with returns a scalar that stands at the place of s.
func (s *setting) with(text string) *setting {
	return &setting{Value: &yamldoc.Value{Kind: yaml.ScalarNode, Path: s.Path, Line: s.Line, Key: s.Key, Text: text}, file: s.file}
}

// assumed is a default of upstream's.
func assumed(text string) *setting {
	return (&setting{Value: &yamldoc.Value{}, file: "upstream's defaults"}).with(text)
}

// peek returns the value of a key, and marks nothing as read.
func (s *setting) peek(key string) *setting {
	if s.isMap() {
		if i := slices.IndexFunc(s.children, func(c *setting) bool { return c.Key == key }); i >= 0 {
			return s.children[i]
		}
	}
	return nil
}

// get returns the value of a key, if it is set.
func (s *setting) get(key string) *setting {
	if !s.isMap() {
		return nil
	}
	s.opened = true
	child := s.peek(key)
	if child != nil && !child.isSet() {
		child.done = true
		return nil
	}
	return child
}

// fingerprint is the same for settings of the same value.
func (j *job) fingerprint(s *setting) int {
	if s.print == 0 {
		value, err := s.Scalar()
		if err != nil {
			value = s.Text
		}
		parts := []string{strconv.Itoa(int(s.Kind)), s.Tag, value}
		for _, child := range s.children {
			parts = append(parts, strconv.Quote(child.Key), strconv.Itoa(j.fingerprint(child)))
		}
		key := strings.Join(parts, " ")
		if j.fingerprints[key] == 0 {
			j.fingerprints[key] = len(j.fingerprints) + 1
		}
		s.print = j.fingerprints[key]
	}
	return s.print
}

// first returns the first setting that the files have, and lists the others as overridden.
func (j *job) first(settings ...*setting) *setting {
	var winner *setting
	for _, s := range settings {
		if winner == nil {
			winner = s
		} else if s != winner {
			j.overridden(s, winner)
		}
	}
	return winner
}

func (j *job) overridden(loser, winner *setting) {
	if loser.isSet() && loser.Line > 0 {
		j.skip(loser, "%s:%d overrides it", winner.file, winner.Line)
	}
}

// merge lays the entries of over on those of base, which it changes. Where both have a key, combine gives the value.
func merge(base, over *setting, combine func(base, over *setting) *setting) *setting {
	places := map[string]int{}
	for i, child := range base.children {
		places[child.Key] = i
	}
	for _, child := range over.children {
		if i, ok := places[child.Key]; ok {
			base.children[i] = combine(base.children[i], child)
		} else {
			base.children = append(base.children, child)
		}
	}
	return base
}

func (j *job) replace(base, over *setting) *setting {
	j.overridden(base, over)
	return over
}

// mapping returns s if it is a set of keys.
func (j *job) mapping(s *setting) *setting {
	if !s.isSet() {
		return nil
	} else if !s.isMap() {
		j.fail(s, `expected a set of keys; write each as "key: value"`)
		return nil
	}
	s.opened = true
	return s
}

func (j *job) entries(s *setting) []*setting {
	if s = j.mapping(s); s == nil {
		return nil
	}
	return s.children
}

// items returns those of a list. A single value is a list of one.
func (j *job) items(s *setting) []*setting {
	switch {
	case !s.isSet():
		return nil
	case s.Kind == yaml.ScalarNode:
		return []*setting{s}
	case s.isMap():
		j.fail(s, `expected a list; start each item with "- "`)
		return nil
	}
	s.opened = true
	return s.children
}

// text takes a single value as it is written. One that looks like a secret becomes a placeholder.
func (j *job) text(s *setting) string {
	switch {
	case s == nil:
		return ""
	case s.Kind != yaml.ScalarNode:
		j.fail(s, "expected a single value; if it is text, put it in quotes")
		return ""
	case s.looksSecret():
		j.skip(s, secretReason)
		return cluster.Placeholder
	}
	if s.done = true; s.Null {
		return ""
	}
	return s.Text
}

// number is 0 for a placeholder.
func (j *job) number(s *setting) int {
	written := j.text(s)
	n, err := strconv.Atoi(written)
	if s != nil && written != cluster.Placeholder && (err != nil || n < 0 || written != strconv.Itoa(n)) {
		j.fail(s, "write a whole number of 0 or more, in plain digits and with no leading zero")
		return 0
	}
	return n
}

// flag is true for a placeholder.
func (j *job) flag(s *setting) bool {
	written := j.text(s)
	truth, ok := yamldoc.Boolean(written)
	if written == "1" || written == cluster.Placeholder {
		return true
	} else if !ok && written != "0" && s != nil {
		j.fail(s, "write true or false")
	}
	return truth
}

func (j *job) address(s *setting) netip.Addr {
	address, err := netip.ParseAddr(strings.TrimSpace(j.text(s)))
	if err != nil && s != nil {
		j.fail(s, "write an IP address as 10.0.0.1 or fd00::1")
	}
	return address
}

// prefix drops the host's part, as Neutron does.
func (j *job) prefix(s *setting) netip.Prefix {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(j.text(s)))
	if err != nil && s != nil {
		j.fail(s, "write an address range as 10.0.0.0/24 or fd00::/64")
	}
	return prefix.Masked()
}
