package importer

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/importer/inventorytext"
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

// iniCost is what a line counts towards maxExpanded: about what its values take in memory.
func iniCost(line string) int {
	return len(line) + 256*(1+strings.Count(line, ",")+strings.Count(line, "=")+strings.Count(line, "["))
}

// isINI reports whether a file has a line in brackets, and no YAML above that.
func isINI(file []byte) bool {
	for _, line := range iniLines(file) {
		switch line = strings.TrimSpace(line); {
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
	// vars are each group's variables by name, and order has them as they came.
	vars  map[*group]map[string]*setting
	order map[*group][]string
}

// addINI reads an INI inventory. No message repeats a line, which may hold a password.
func (l *hostList) addINI(f File) {
	whole, file := l.open(f)
	if file == nil {
		return
	}
	ini := &iniFile{hostList: l, current: l.group("ungrouped", whole), kind: "hosts",
		undeclared: map[*group]*setting{}, vars: map[*group]map[string]*setting{}, order: map[*group][]string{}}
	l.group("all", whole)
	for i, line := range iniLines(file) {
		line = strings.TrimSpace(line)
		place := whole.with("")
		place.Line = i + 1
		if !isINIComment(line) && len(l.mistakes) < maxListed && l.spend(place, iniCost(line)) {
			ini.addLine(line, place)
		}
	}
	for g, names := range ini.order {
		var variables []*setting
		for _, name := range names {
			variables = append(variables, ini.vars[g][name])
		}
		l.setVariables(g, variables)
	}
	for _, place := range ini.undeclared {
		l.fail(place, "this group has no section of hosts or children, which Ansible needs; add one, or correct the name")
	}
}

func (ini *iniFile) addLine(line string, place *setting) {
	switch section := iniSection.FindStringSubmatch(line); {
	case section != nil:
		ini.startSection(section[1], section[2], place)
	case line[0] == '[' && strings.HasSuffix(line, "]"):
		ini.fail(place, "cannot read the section; write [group], [group:vars] or [group:children], with no spaces")
	case strings.HasPrefix(line, "```"):
		ini.fail(place, "this is a Markdown code fence; remove it and its partner")
	case ini.kind == "hosts":
		ini.addHostLine(line, place)
	case ini.kind == "vars":
		ini.addVariableLine(line, place)
	case iniChild.MatchString(line):
		ini.mention(iniChild.FindStringSubmatch(line)[1], place).parents[ini.current] = true
	default:
		ini.fail(place, "expected a group's name; a section of children has one on each line")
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
	ini.current, ini.kind = ini.mention(name, place), kind
	switch kind {
	case "vars":
		return
	case "":
		ini.kind = "hosts"
	case "hosts", "children":
	default:
		ini.fail(place, "Ansible has no such kind of section; write [group], [group:vars] or [group:children]")
	}
	delete(ini.undeclared, ini.current)
}

func (ini *iniFile) addHostLine(line string, place *setting) {
	words, err := inventorytext.Words(line)
	if err != nil {
		ini.fail(place, "%v", err)
		return
	} else if fix := yamldoc.Typography(words[0]); fix != "" {
		ini.fail(place, "%s", fix)
		return
	} else if strings.Contains(words[0], "=") {
		ini.fail(place, "this is a variable among hosts; move it under [group:vars], or behind a host's name")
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
	if s == nil {
		return
	}
	g := ini.current
	if ini.vars[g] == nil {
		ini.vars[g] = map[string]*setting{}
	}
	if earlier := ini.vars[g][s.Key]; earlier != nil {
		ini.duplicate(earlier, s.Line)
	} else {
		ini.order[g] = append(ini.order[g], s.Key)
	}
	ini.vars[g][s.Key] = s
}

// variable reads name=value. It is nil after a mistake.
func (ini *iniFile) variable(assignment string, place *setting, expected string) *setting {
	name, written, found := strings.Cut(assignment, "=")
	if !found {
		ini.fail(place, "%s", expected)
		return nil
	}
	value, err := inventorytext.Value(written)
	if err != nil {
		ini.fail(place, "%v", err)
		return nil
	}
	value.Key = name
	s := newSetting(place.file, value)
	path := name
	if !variableName.MatchString(name) {
		path = "" // It may be the rest of a value from the line above.
	}
	s.walk(func(part *setting) { part.Path, part.Line = path, place.Line })
	// With curly quotes, a list would quietly become text.
	if fix := typography(written); fix != "" && s.Kind == yaml.ScalarNode && s.Text == written {
		ini.fail(s, "%s", fix)
	}
	ini.collectPasswords(&setting{Value: &yamldoc.Value{}, children: []*setting{s}})
	return s
}

// typography is yamldoc.Typography for a value and, in what looks like a list or a dictionary, for each of its parts.
func typography(written string) string {
	parts := []string{written}
	if strings.IndexAny(written, "[{(") == 0 && !isTemplate(written) {
		parts = append(parts, strings.FieldsFunc(written, func(r rune) bool { return strings.ContainsRune("[{(,: ", r) })...)
	}
	for _, part := range parts {
		if fix := yamldoc.Typography(part); fix != "" {
			return fix
		}
	}
	return ""
}
