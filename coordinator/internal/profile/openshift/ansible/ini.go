package ansible

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/coordinator/internal/profile/openshift/ansible/inventorytext"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

var (
	iniSection = text.NewPattern(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(#.*)?$`)
	iniChild   = text.NewPattern(`^([^:\]\s]+)\s*(#.*)?$`)
	// yamlStart is how a YAML file may begin, and no INI inventory does.
	yamlStart = text.NewPattern(`^([-{%]|[^=#]*:(\s|$))`)
)

func iniLines(file []byte) []string {
	return strings.Split(strings.ReplaceAll(string(file), "\r", "\n"), "\n")
}

func isINIComment(line string) bool { return line == "" || line[0] == '#' || line[0] == ';' }

// iniCost is what a line counts towards importer.MaxExpanded: about what its values take in memory.
func iniCost(line string) int {
	return len(line) + 256*(1+strings.Count(line, ",")+strings.Count(line, "=")+strings.Count(line, "["))
}

// isINI reports whether a file has a line in brackets, and no YAML above that.
func isINI(file []byte) bool {
	for _, line := range iniLines(file) {
		switch line := strings.TrimSpace(line); {
		case isINIComment(line):
		case iniSection.MatchString(line) || line[0] == '[' && strings.HasSuffix(line, "]") && !strings.ContainsAny(line, `{",`):
			return true
		case yamlStart.MatchString(line):
			return false
		}
	}
	return false
}

// iniFile is an INI inventory that is being read.
type iniFile struct {
	*hostList
	// current and kind are the section's group, and whether it has hosts, vars or children.
	current *group
	kind    string
	// undeclared has the first mention of each group that has had no section of hosts or children yet.
	undeclared map[*group]*setting
	// vars are the lines of each group's variables, by its name.
	vars map[string][]*setting
}

// addINI reads an INI inventory. No message repeats a line, which may hold a password.
func (l *hostList) addINI(f importer.File) {
	whole, file := l.job.Open(f)
	if file == nil {
		return
	}
	ini := &iniFile{hostList: l, current: l.group("ungrouped", whole), kind: "hosts",
		undeclared: map[*group]*setting{}, vars: map[string][]*setting{}}
	l.group("all", whole)
	for i, line := range iniLines(file) {
		line = strings.TrimSpace(line)
		place := whole.With("")
		place.Line = i + 1
		if !isINIComment(line) && l.job.Mistakes() < importer.MaxListed && l.job.Spend(place, iniCost(line)) {
			ini.addLine(line, place)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ini.vars)) {
		l.groups[name].setVariables(whole.WithKeys().Merge(ini.vars[name], l.job.Duplicate).Children)
	}
	for _, place := range ini.undeclared {
		place.Fail("this group has no section of hosts or children, which Ansible needs; add one, or correct the name")
	}
}

func (ini *iniFile) addLine(line string, place *setting) {
	switch section := iniSection.FindStringSubmatch(line); {
	case section != nil:
		ini.startSection(section[1], section[2], place)
	case line[0] == '[' && strings.HasSuffix(line, "]"):
		place.Fail("cannot read the section; write [group], [group:vars] or [group:children], with no spaces")
	case strings.HasPrefix(line, "```"):
		place.Fail("this is a Markdown code fence; remove it and its partner")
	case ini.kind == "hosts":
		ini.addHostLine(line, place)
	case ini.kind == "vars":
		ini.addVariableLine(line, place)
	case iniChild.MatchString(line):
		ini.mention(iniChild.FindStringSubmatch(line)[1], place).parents[ini.current] = true
	default:
		place.Fail("expected a group's name; a section of children has one on each line")
	}
}

// mention returns a group that must be declared, here or further down.
func (ini *iniFile) mention(name string, place *setting) *group {
	if ini.groups[name] == nil {
		ini.undeclared[ini.group(name, place)] = place
	}
	return ini.groups[name]
}

func (ini *iniFile) startSection(name, kind string, place *setting) {
	ini.current, ini.kind = ini.mention(name, place), cmp.Or(kind, "hosts")
	if !slices.Contains(groupSections, ini.kind) {
		place.Fail("Ansible has no such kind of section; write [group], [group:vars] or [group:children]")
	}
	if kind != "vars" {
		delete(ini.undeclared, ini.current)
	}
}

func (ini *iniFile) addHostLine(line string, place *setting) {
	words, err := inventorytext.Words(line)
	if err != nil {
		place.Fail("%v", err)
		return
	} else if fix := yamldoc.Typography(words[0]); fix != "" {
		place.Fail("%s", fix)
		return
	} else if strings.Contains(words[0], "=") {
		place.Fail("this is a variable among hosts; move it under [group:vars], or behind a host's name")
		return
	}
	var variables []*setting
	for _, word := range words[1:] {
		s := ini.variable(word, place, "expected name=value after the host; put a value that has spaces in quotes")
		if s == nil {
			return
		}
		variables = append(variables, s)
	}
	ini.addHosts(ini.current, words[0], place, variables)
}

func (ini *iniFile) addVariableLine(line string, place *setting) {
	if name, value, found := strings.Cut(line, "="); found {
		line = strings.TrimSpace(name) + "=" + strings.TrimSpace(value)
	}
	s := ini.variable(line, place, "expected name=value; Ansible joins no lines, so write each variable on one")
	if s != nil {
		ini.vars[ini.current.name] = append(ini.vars[ini.current.name], s)
	}
}

// variable reads name=value. It is nil after a mistake.
func (ini *iniFile) variable(assignment string, place *setting, expected string) *setting {
	name, written, found := strings.Cut(assignment, "=")
	if !found {
		place.Fail("%s", expected)
		return nil
	}
	value, err := inventorytext.Value(written)
	if err != nil {
		place.Fail("%v", err)
		return nil
	}
	value.Key = name
	s := ini.job.Setting(place.File, value)
	path := name
	if !importer.VariableName.MatchString(name) {
		path = "" // It may be the rest of a value from the line above.
	}
	s.Walk(func(part *setting) { part.Path, part.Line = path, place.Line })
	// With curly quotes, a list would quietly become text.
	if fix := typography(written); fix != "" && s.Kind == yaml.ScalarNode && s.Text == written {
		s.Fail("%s", fix)
	}
	ini.job.CollectPasswords(s)
	return s
}

// typography is yamldoc.Typography for a value and, in what looks like a list or a dictionary, for each of its parts.
func typography(written string) string {
	parts := []string{written}
	if strings.IndexAny(written, "[{(") == 0 && !isTemplate(written) {
		parts = append(parts, strings.FieldsFunc(written, func(r rune) bool { return strings.ContainsRune("[{(,: ", r) })...)
	}
	return cmp.Or(importer.Each(parts, yamldoc.Typography)...)
}
