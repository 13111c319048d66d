// Package yamldoc reads YAML as operators save it, with lines and limits, and writes YAML that every reader takes alike.
//
// No message repeats a value from the file, as it may be a password.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
)

// The limits on a file. docs/limits.md lists them.
const (
	MaxSize         = 4 << 20
	MaxExpandedSize = 16 << 20
	// valueOverhead is what a key or a value counts towards MaxExpandedSize, besides its text.
	valueOverhead = 32
	maxDepth      = 32
	maxValues     = 500_000
	// maxProblems is more than anyone is shown.
	maxProblems = 1000
)

// Problem is one mistake in a file. Its line is 0 when unknown.
type Problem struct {
	Line    int
	Path    string
	Message string
}

// Read returns the one document in data, and its mistakes. It allows the given tags besides YAML's own.
// The value is nil when the file is beyond reading, or is empty, which is no mistake.
func Read(data []byte, tags ...string) (*Value, []Problem) {
	return read(data, resolver{tags: tags})
}

// ReadLastWins is Read for Heat's and Ansible's files, in which a key that is given twice has its last value.
func ReadLastWins(data []byte, tags ...string) (*Value, []Problem) {
	return read(data, resolver{tags: tags, lastWins: true})
}

func read(data []byte, r resolver) (*Value, []Problem) {
	data, problem := Saved(data)
	if problem != nil {
		return nil, []Problem{*problem}
	}
	node, problem := Parse(data)
	if problem != nil {
		return nil, []Problem{*problem}
	} else if node == nil {
		return nil, nil
	}
	r.Expander = Expander{MaxSize: MaxExpandedSize, MaxDepth: maxDepth}
	root := r.resolve(node, "", 0)
	if r.stopped {
		return nil, r.problems[:1]
	}
	return root, r.problems
}

// Saved returns a file's text, if it is text and within MaxSize. The text is nil only with a problem.
func Saved(data []byte) ([]byte, *Problem) {
	if len(data) > MaxSize {
		return nil, &Problem{Message: fmt.Sprintf("the file is larger than %d MiB, the limit; check that it is the right file", MaxSize>>20)}
	}
	data, err := text.Saved(data)
	if err != nil {
		return nil, &Problem{Message: "this is not text, or is UTF-16 with no byte order mark; save the file as UTF-8"}
	}
	return append([]byte{}, data...), nil
}

// Parse returns the one document in UTF-8 text, or nil if there is none. Its aliases are still to be followed, with an Expander.
func Parse(data []byte) (*yaml.Node, *Problem) {
	if countValues(data) > maxValues {
		return nil, &Problem{Message: fmt.Sprintf("the file has more than %d values, the limit, "+
			"going by its commas, colons, dashes and brackets; check that it is the right file", maxValues)}
	}
	documents, err := parseYAML(data)
	switch {
	case err != nil:
		return nil, explainSyntax(err, data)
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, &Problem{Line: documents[1].Line, Message: `a second YAML document starts here; a file holds one, so remove the "---" or split the file`}
	}
	return documents[0].Content[0], nil
}

// countValues returns the most values that the text could hold. It comes before parsing, as the parser has no limit,
// and takes some 200 bytes for a value that is written in one.
func countValues(data []byte) int {
	count := 0
	for i, c := range data {
		switch c {
		case ',', '[', '{':
			count++
		case ':', '-', '?':
			// Some of YAML's line breaks are beyond ASCII.
			if i+1 < len(data) && (data[i+1] <= ' ' || data[i+1] > '~') {
				count++
			}
		}
	}
	return count
}

// parseYAML returns up to two documents. It leaves out empty ones, as a stray "---" is harmless.
func parseYAML(data []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); len(documents) < 2; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && (document.Content[0].Kind != yaml.ScalarNode || document.Content[0].ShortTag() != "!!null") {
			documents = append(documents, &document)
		}
	}
	return documents, nil
}

const (
	noBreakSpace = "there is a no-break space (U+00A0) here, as in text copied from a web page; retype it as a plain space"
	curlyQuotes  = `there are curly quotes here, which are not taken as quotes; retype them as "`
)

var (
	syntaxError   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)'`)
)

// syntaxCauses are what usually lies behind the parser's errors, which name only the symptom.
var syntaxCauses = []struct {
	pattern *regexp.Regexp
	repair  string
	fix     string
}{
	{regexp.MustCompile("(?m)^```.*"), "", "this is a Markdown code fence; remove it and its partner"},
	{regexp.MustCompile(`(?m)^( *)\t+`), "$1  ", "this line is indented with a tab; indent with spaces"},
	{regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]`), "", "save the file as UTF-8 text, with no control characters"},
	{regexp.MustCompile(`\x{a0}`), " ", noBreakSpace},
	{regexp.MustCompile(`[“”‘’„]`), `"`, curlyQuotes},
	{regexp.MustCompile(`(: +)%`), "${1}x", `put a value that starts with % in quotes, as in "%stackname%-%index%"`},
}

func explainSyntax(err error, data []byte) *Problem {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	symptom := "not valid YAML (" + parts[2] + "): "
	if !utf8.Valid(data) {
		return &Problem{Line: line, Message: symptom + "save the file as UTF-8 text"}
	}
	// This is the one message of the parser's that repeats the file's text, which may be a password that starts with *.
	if anchor := unknownAnchor.FindStringSubmatch(parts[2]); anchor != nil {
		return &Problem{
			Line:    matchNear(regexp.MustCompile(`^[^#]*\*`+regexp.QuoteMeta(anchor[1])), data, 1),
			Message: "not valid YAML (unknown anchor): define the &anchor above its first use, or put a value that starts with * in quotes",
		}
	}
	// A cause is blamed only if the error changes without it: a tab in a script is innocent. The repaired text is never used.
	for _, cause := range syntaxCauses {
		if !cause.pattern.Match(data) {
			continue
		}
		if _, after := parseYAML(cause.pattern.ReplaceAll(data, []byte(cause.repair))); after == nil || after.Error() != err.Error() {
			return &Problem{Line: matchNear(cause.pattern, data, line), Message: symptom + cause.fix}
		}
	}
	return &Problem{Line: max(line, 1), Message: symptom + "check the indentation, colons, quotes and brackets from this line on"}
}

// matchNear returns the first line from about the given one that matches, or else the last before it.
// The parser names either the line where it gave up or the one where the enclosing block began.
func matchNear(pattern *regexp.Regexp, data []byte, line int) int {
	found, number := line, 0
	for written := range bytes.Lines(data) {
		number++
		if pattern.Match(written) {
			found = number
			if number >= line {
				break
			}
		}
	}
	return found
}
