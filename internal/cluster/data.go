package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

// Data is a value that muster passes on to Ansible or hiera, as compact JSON. It has the type that they would give it in YAML.
// Text under Ansible's !unsafe tag becomes {"__ansible_unsafe": text}.
type Data string

// MarshalJSON implements json.Marshaler.
func (d Data) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(d, "null")), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Data) UnmarshalJSON(raw []byte) error {
	var compact, escaped bytes.Buffer
	err := json.Compact(&compact, raw)
	json.HTMLEscape(&escaped, compact.Bytes()) // as json.Marshal does, so that a stored value equals a parsed one
	*d = Data(escaped.String())
	return err
}

var inventoryPath = text.NewPattern(`^(defaults\.|roles\[\d+\]\.)?inventory\.`)

// data returns v as JSON. Unsafe says that it lies under that tag. No message shows a value, as it may be a password.
func (s *source) data(v *value, path string, unsafe bool) string {
	if v.Tag == yamldoc.UnsafeTag {
		if unsafe = true; !inventoryPath.MatchString(path) {
			s.fail(v, path, "only Ansible knows the tag !unsafe, and this is hieradata; remove the tag")
		}
	}
	var parts []string
	for _, child := range v.Children {
		part := s.data(child, path, unsafe && child.Key != "__ansible_unsafe")
		if v.Kind == yaml.MappingNode {
			part = yamldoc.JSONText(child.Key) + ":" + part
		}
		parts = append(parts, part)
	}
	switch v.Kind {
	case yaml.MappingNode:
		return "{" + strings.Join(parts, ",") + "}"
	case yaml.SequenceNode:
		return "[" + strings.Join(parts, ",") + "]"
	}
	scalar, err := v.Scalar()
	switch fix := yamldoc.Typography(v.Text); {
	case err != nil:
		s.fail(v, path, "%v", err)
	case v.Plain && fix != "":
		s.fail(v, path, "%s", fix)
	case unsafe && strings.HasPrefix(scalar, `"`):
		return `{"__ansible_unsafe":` + scalar + "}"
	}
	return scalar
}
