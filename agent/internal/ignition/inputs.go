package ignition

import (
	"bytes"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
)

// separators end a path that nothing quotes, as in --config=/a, -f/a and /a:/b.
const separators = `\s"'=:,;|&<>()\\`

var (
	// inputKey matches the keys of a unit that name what it reads when it starts.
	inputKey = regexp.MustCompile(`^(ExecStart(Pre|Post)?|ExecCondition|Environment(File)?|StandardInput|` +
		`LoadCredential(Encrypted)?|Bind(ReadOnly)?Paths)$`)
	plainPath = regexp.MustCompile(`/[^` + separators + `]+`)
	// pathPatterns are the ways to read a path out of a text: up to a separator, a space, or a quote or the line's end.
	pathPatterns = []*regexp.Regexp{plainPath, regexp.MustCompile(`/[^\s"']+`), regexp.MustCompile(`/[^\n"']+`)}
	escape       = regexp.MustCompile(`\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|.)`)
	comment      = regexp.MustCompile(`(?m)^\s*[#;].*$`)
)

// inputs returns the resolved paths that a unit or its environment files name. What cannot be read names none.
func (p *plan) inputs(name unitName) map[string]bool {
	found := map[string]bool{}
	odd := p.oddPaths()
	add := func(text string) (resolved []string) {
		for word := range pathsIn(text, odd) {
			for _, named := range p.matches(word) {
				link, _ := p.tree.Resolve(named)
				target, _ := p.tree.Follow(named)
				found[link], found[target], resolved = true, true, append(resolved, target)
			}
		}
		return resolved
	}
	file, err := p.findUnit(name)
	if err != nil || file == "" || file == maskTarget {
		return nil
	}
	specifiers := strings.NewReplacer("%E", "/etc", "%S", "/var/lib", "%t", "/run", "%h", "/root",
		"%I", unit.UnitNameUnescape(name.instance))
	files, _ := p.unitFiles(name, file)
	for _, file := range files {
		data, _ := p.tree.ReadFollowing(file)
		options, _ := unit.DeserializeOptions(bytes.NewReader(data))
		for _, option := range options {
			if !inputKey.MatchString(option.Name) {
				continue
			}
			parts := strings.Split(option.Value, "%%")
			for i, part := range parts {
				parts[i] = expand(specifiers.Replace(part), name)
			}
			for _, named := range add(strings.Join(parts, "%")) {
				if option.Name == "EnvironmentFile" {
					environment, _ := p.tree.Read(named)
					add(comment.ReplaceAllString(string(environment), ""))
				}
			}
		}
	}
	return found
}

// oddPaths returns the config's paths that have a separator in them, each with a pattern that finds it in a text.
func (p *plan) oddPaths() map[string]*regexp.Regexp {
	odd := map[string]*regexp.Regexp{}
	for resolved, entry := range p.ledger.Owned {
		for _, name := range []string{resolved, entry.As} {
			if plainPath.FindString(name) == name {
				continue
			}
			// The path must not be the end of a longer one.
			pattern, err := regexp.Compile(`(^|[` + separators + `])[^/` + separators + `]*` +
				regexp.QuoteMeta(name) + `($|[` + separators + `])`)
			if err == nil { // a path that is not UTF-8 cannot be in a unit either
				odd[name] = pattern
			}
		}
	}
	return odd
}

// pathsIn returns each path that a text may mean. Where a path ends depends on who reads the text: systemd, a shell or
// the program. So every reading counts, and the config's own odd paths are looked for whole.
func pathsIn(text string, odd map[string]*regexp.Regexp) map[string]bool {
	paths := map[string]bool{}
	unescaped := unescape(text)
	unquoted := strings.NewReplacer(`"`, "", "'", "").Replace(unescape(unescaped))
	for _, reading := range []string{text, unescaped, unquoted} {
		for _, pattern := range pathPatterns {
			for _, word := range pattern.FindAllString(reading, -1) {
				paths[word] = true
			}
		}
		for name, pattern := range odd {
			if strings.Contains(reading, name) && pattern.MatchString(reading) {
				paths[name] = true
			}
		}
	}
	return paths
}

// unescape undoes one level of the escapes of systemd and of a shell.
func unescape(text string) string {
	return escape.ReplaceAllStringFunc(strings.ReplaceAll(text, "$$", "$"), func(sequence string) string {
		if sequence == `\s` {
			return " "
		}
		if plain, err := strconv.Unquote(`"` + sequence + `"`); err == nil {
			return plain
		}
		return sequence[1:]
	})
}

// matches returns a word as it is and, if it has wildcards, the paths of the ledger that it stands for.
func (p *plan) matches(word string) []string {
	names := []string{word}
	if !strings.ContainsAny(word, "*?[") {
		return names
	}
	for name, entry := range p.ledger.Owned {
		if match, _ := path.Match(word, entry.As); match {
			names = append(names, name)
		}
	}
	return names
}
