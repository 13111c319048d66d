package importer

import (
	"bytes"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/yamldoc"
	"github.com/muster/muster/pkg/cluster"
)

// maxExpanded is the most that all the files may come to, with their aliases written out.
const maxExpanded = 4 * yamldoc.MaxExpandedSize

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

// open returns the place of a whole file, and its text. That is nil if it cannot be used.
func (j *job) open(f File) (whole *setting, saved []byte) {
	j.order[f.Name] = len(j.order)
	whole = &setting{Value: &yamldoc.Value{}, file: f.Name}
	if j.expanded > maxExpanded {
		return whole, nil
	}
	saved, problem := yamldoc.Saved(f.Data)
	if problem != nil {
		j.fail(whole, "%s", problem.Message)
	} else if bytes.HasPrefix(saved, []byte("$ANSIBLE_VAULT;")) {
		j.skip(whole, "the file is encrypted with ansible-vault; keep it beside the inventory")
		return whole, nil
	}
	return whole, saved
}

// spend counts text towards maxExpanded, and reports whether that is still kept.
func (j *job) spend(s *setting, size int) bool {
	if j.expanded <= maxExpanded && j.expanded+size > maxExpanded {
		j.fail(s, "this takes the files past %d MiB with their aliases written out, the limit; import fewer", maxExpanded>>20)
	}
	j.expanded += size
	return j.expanded <= maxExpanded
}

// read returns a file's document, or nil if it has none that can be used.
func (j *job) read(f File, tags ...string) *setting {
	whole, saved := j.open(f)
	if saved == nil {
		return nil
	}
	root, problems := yamldoc.ReadLastWins(f.Data, tags...)
	for _, p := range problems {
		j.mistakes = append(j.mistakes, note{f.Name, p.Line, p.Path, p.Message})
	}
	if len(problems) > 0 {
		// The import has failed, and goes on only to list more mistakes. So that this ends soon, a file counts at what it may have cost.
		if root == nil {
			j.expanded += yamldoc.MaxExpandedSize
		} else {
			j.expanded += root.Size
		}
		return nil
	} else if root == nil || root.Kind != yaml.ScalarNode && len(root.Children) == 0 {
		j.warn(whole, "the file is empty")
		return nil
	}
	j.spend(whole, root.Size)
	s := newSetting(f.Name, root)
	j.checkTypography(s)
	j.collectPasswords(s)
	s.walk(j.noteDuplicates)
	return s
}

// maxListed bounds the keys given twice, and the broken lines, that an import lists.
const maxListed = 1000

func (j *job) noteDuplicates(s *setting) {
	for _, value := range s.Replaced {
		earlier := newSetting(s.file, value)
		j.collectPasswords(&setting{Value: &yamldoc.Value{}, children: []*setting{earlier}})
		if j.duplicates <= maxListed {
			j.duplicate(earlier, s.Entry(value.Key).Line)
		}
	}
}

// duplicate warns of a key that is given again. Heat and Ansible take the last value.
func (j *job) duplicate(earlier *setting, lastLine int) {
	j.duplicates++
	if j.duplicates <= maxListed {
		j.warn(earlier, "duplicate key; the later value, on line %d, replaces this one", lastLine)
	} else if j.duplicates == maxListed+1 {
		j.warn(earlier, "duplicate key; after %d of them, no more are listed", maxListed)
	}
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

func (j *job) checkTypography(s *setting) {
	if fix := yamldoc.Typography(s.Text); s.Plain && fix != "" {
		j.fail(s, "%s", fix)
	}
	for _, child := range s.children {
		j.checkTypography(child)
	}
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
