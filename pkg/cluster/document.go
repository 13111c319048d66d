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
	var found *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && found == nil:
			return nil, &Problem{Line: 1, Message: `the file is empty; "muster init" prints one to start from`}
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, explainSyntax(err, string(data))
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
			// A stray "---" is harmless.
		case found != nil:
			return nil, &Problem{Line: document.Line, Message: `a second YAML document starts here; a file describes one cluster, so remove the "---" or split the file`}
		default:
			found = document.Content[0]
		}
	}
}

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// syntaxCauses are what usually lies behind the parser's errors, which name only the symptom.
var syntaxCauses = []struct {
	line *regexp.Regexp
	fix  string
}{
	{regexp.MustCompile(`^ *\t\s*[^\s#]`), "this line is indented with a tab; indent with spaces"},
	{regexp.MustCompile(`^[^#"']*\x{a0}`), noBreakSpace},
	{regexp.MustCompile(`^[^#"']*[“”‘’„]`), curlyQuotes},
	{regexp.MustCompile(`^[^#"']*[:,\[-] *%`), `put a value that starts with % in quotes, as in "%stackname%-%index%"`},
}

const (
	noBreakSpace = "there is a no-break space (U+00A0) here, as text copied from a web page has; retype it as a plain space"
	curlyQuotes  = `there are curly quotes here, which YAML does not take as quotes; retype them as "`
)

func explainSyntax(err error, content string) *Problem {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	symptom := "not valid YAML (" + parts[2] + "): "
	if strings.Contains(parts[2], "UTF-8") || strings.Contains(parts[2], "control characters") || strings.Contains(parts[2], "Unicode") {
		return &Problem{Line: line, Message: symptom + "save the file as UTF-8 text, with no control characters"}
	}
	if strings.Contains(parts[2], "anchor") {
		return &Problem{Line: line, Message: symptom + "define the &anchor above its first use, or put a value that starts with * in quotes"}
	}
	// The parser may name the line where the enclosing block began, so the cause can be further down.
	number := 0
	for text := range strings.Lines(content) {
		number++
		for _, cause := range syntaxCauses {
			if number >= line-1 && cause.line.MatchString(text) {
				return &Problem{Line: number, Message: symptom + cause.fix}
			}
		}
	}
	return &Problem{Line: max(line, 1), Message: symptom + "check the indentation, colons, quotes and brackets from this line on"}
}
