package cluster

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Data is a value that muster passes on to Ansible or hiera, as compact JSON. It has the type that they would give it in YAML.
type Data string

// MarshalJSON implements json.Marshaler.
func (d Data) MarshalJSON() ([]byte, error) { return []byte(d), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Data) UnmarshalJSON(raw []byte) error {
	var compact, escaped bytes.Buffer
	err := json.Compact(&compact, raw)
	json.HTMLEscape(&escaped, compact.Bytes()) // as json.Marshal does, so that a stored value equals a parsed one
	*d = Data(escaped.String())
	return err
}

var (
	plainNumber = regexp.MustCompile(`^(0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.(0|[0-9]*[1-9]))$`)
	// oddNumber is what YAML readers would change, or disagree on: 3.10, 0644, 1_000, 1e3, 0x1f, 22:22.
	oddNumber = regexp.MustCompile(`^[-+]?([0-9][0-9_]*(\.[0-9_]*)?([eE][-+]?[0-9]+)?|\.[0-9]+|0[xob][0-9a-fA-F_]+|[1-9][0-9]*(:[0-5]?[0-9])+|\.(inf|Inf|INF|nan|NaN|NAN))$`)
)

// data returns v as JSON.
func (s *source) data(v *value, path string) string {
	var parts []string
	for _, child := range v.children {
		part := s.data(child, path)
		if v.kind == yaml.MappingNode {
			part = jsonText(child.key) + ":" + part
		}
		parts = append(parts, part)
	}
	truth, isBoolean := booleans[strings.ToLower(v.text)]
	switch {
	case v.kind == yaml.MappingNode:
		return "{" + strings.Join(parts, ",") + "}"
	case v.kind == yaml.SequenceNode:
		return "[" + strings.Join(parts, ",") + "]"
	case v.null:
		return "null"
	case !v.plain:
	case isBoolean && truth:
		return "true"
	case isBoolean:
		return "false"
	case plainNumber.MatchString(v.text):
		return v.text
	case oddNumber.MatchString(v.text):
		s.fail(v, path, "%s could be a number or text; put it in quotes, or write the number in plain digits", v.text)
	}
	return jsonText(v.text)
}

func jsonText(text string) string {
	encoded, _ := json.Marshal(text) // a string cannot fail
	return string(encoded)
}
