package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readDocument returns the one YAML document in data, or else what is wrong.
func readDocument(data []byte) (*yaml.Node, *Problem) {
	if len(data) > maxSpecSize {
		return nil, &Problem{Message: fmt.Sprintf("the file is larger than %d MiB, the limit for a cluster file; check that it is the right file", maxSpecSize>>20)}
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Problem{Message: fmt.Sprintf("cannot read the file as text (%v); save it as UTF-8", err)}
	}
	documents, err := parseYAML(data)
	switch {
	case err != nil:
		return nil, explainSyntax(err, data)
	case len(documents) == 0:
		return nil, &Problem{Line: 1, Message: `the file is empty; "muster init" prints one to start from`}
	case len(documents) > 1:
		return nil, &Problem{Line: documents[1].Line, Message: `a second YAML document starts here; a file describes one cluster, so remove the "---" or split the file`}
	}
	return documents[0].Content[0], nil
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
	curlyQuotes  = `there are curly quotes here, which YAML does not take as quotes; retype them as "`
)

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// syntaxCauses are what usually lies behind the parser's errors, which name only the symptom.
var syntaxCauses = []struct {
	pattern *regexp.Regexp
	repair  string
	fix     string
}{
	{regexp.MustCompile("(?m)^```.*"), "", "this is a Markdown code fence; remove it and its partner"},
	{regexp.MustCompile(`(?m)^( *)\t+`), "$1  ", "this line is indented with a tab; indent with spaces"},
	{regexp.MustCompile(`\x{a0}`), " ", noBreakSpace},
	{regexp.MustCompile(`[“”‘’„]`), `"`, curlyQuotes},
	{regexp.MustCompile(`(: +)%`), "${1}x", `put a value that starts with % in quotes, as in "%stackname%-%index%"`},
}

func explainSyntax(err error, data []byte) *Problem {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	symptom := "not valid YAML (" + parts[2] + "): "
	switch {
	case strings.Contains(parts[2], "UTF-8"), strings.Contains(parts[2], "Unicode"), strings.Contains(parts[2], "control characters"):
		return &Problem{Line: line, Message: symptom + "save the file as UTF-8 text, with no control characters"}
	case strings.Contains(parts[2], "anchor"):
		return &Problem{Line: line, Message: symptom + "define the &anchor above its first use, or put a value that starts with * in quotes"}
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
	for text := range bytes.Lines(data) {
		number++
		if pattern.Match(text) {
			if found = number; number >= line {
				break
			}
		}
	}
	return found
}
