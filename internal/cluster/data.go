package cluster

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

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
