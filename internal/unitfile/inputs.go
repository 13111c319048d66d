package unitfile

import (
	"bytes"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/muster/muster/internal/text"
)

// separators end a path that nothing quotes, as in --config=/a, -f/a and /a:/b.
const separators = `\s"'=:,;|&<>()\\`

var (
	// inputKey matches the keys of a unit that name what it reads when it starts.
	inputKey = text.NewPattern(`^(ExecStart(Pre|Post)?|ExecCondition|Environment(File)?|StandardInput|` +
		`LoadCredential(Encrypted)?|Bind(ReadOnly)?Paths)$`)
	plainPath = text.NewPattern(`/[^` + separators + `]+`)
	// pathPatterns are the ways to read a path out of a text: up to a separator, a space, or a quote or the line's end.
	pathPatterns = []text.Pattern{plainPath, text.NewPattern(`/[^\s"']+`), text.NewPattern(`/[^\n"']+`)}
	escape       = text.NewPattern(`\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|.)`)
	comment      = text.NewPattern(`(?m)^\s*[#;].*$`)
)

// Reader finds the files that units read when they start.
type Reader struct {
	// odd has the config's paths that have a separator in them, each with a pattern that finds it in a text.
	odd map[string]*regexp.Regexp
	// resolve returns the paths that a word stands for: the files that it leads to, and the links on the way.
	resolve func(word string) (files, links []string)
	read    func(path string) []byte
}

// NewReader takes the paths of a config, and the tree that they are in.
func NewReader(paths iter.Seq[string], resolve func(word string) (files, links []string), read func(path string) []byte) Reader {
	r := Reader{odd: map[string]*regexp.Regexp{}, resolve: resolve, read: read}
	for name := range paths {
		if plainPath.FindString(name) == name {
			continue
		}
		// The path must not be the end of a longer one.
		pattern, err := regexp.Compile(`(^|[` + separators + `])[^/` + separators + `]*` +
			regexp.QuoteMeta(name) + `($|[` + separators + `])`)
		if err == nil { // a path that is not UTF-8 cannot be in a unit either
			r.odd[name] = pattern
		}
	}
	return r
}

// Inputs returns the paths that a unit's file and drop-ins name, or its environment files. What cannot be read names none.
func (r Reader) Inputs(name string, contents [][]byte) map[string]bool {
	found := map[string]bool{}
	add := func(text string) (resolved []string) {
		for word := range pathsIn(text, r.odd) {
			files, links := r.resolve(word)
			resolved = append(resolved, files...)
			for _, named := range append(links, files...) {
				found[named] = true
			}
		}
		return resolved
	}
	specifiers := strings.NewReplacer("%E", "/etc", "%S", "/var/lib", "%t", "/run", "%h", "/root",
		"%I", unit.UnitNameUnescape(Expand("%i", name)))
	for _, data := range contents {
		options, _ := unit.DeserializeOptions(bytes.NewReader(data))
		for _, option := range options {
			if !inputKey.MatchString(option.Name) {
				continue
			}
			parts := strings.Split(option.Value, "%%")
			for i, part := range parts {
				parts[i] = Expand(specifiers.Replace(part), name)
			}
			for _, named := range add(strings.Join(parts, "%")) {
				if option.Name == "EnvironmentFile" {
					add(comment.Regexp().ReplaceAllString(string(r.read(named)), ""))
				}
			}
		}
	}
	return found
}

// pathsIn returns each path that a text may mean. Where a path ends depends on who reads the text: systemd, a shell or
// the program. So every reading counts, and the config's own odd paths are looked for whole.
func pathsIn(text string, odd map[string]*regexp.Regexp) map[string]bool {
	paths := map[string]bool{}
	unescaped := unescape(text)
	unquoted := strings.NewReplacer(`"`, "", "'", "").Replace(unescape(unescaped))
	for _, reading := range []string{text, unescaped, unquoted} {
		for _, pattern := range pathPatterns {
			for _, word := range pattern.Regexp().FindAllString(reading, -1) {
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
	return escape.Regexp().ReplaceAllStringFunc(strings.ReplaceAll(text, "$$", "$"), func(sequence string) string {
		if sequence == `\s` {
			return " "
		}
		if plain, err := strconv.Unquote(`"` + sequence + `"`); err == nil {
			return plain
		}
		return sequence[1:]
	})
}
