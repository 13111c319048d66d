package unitfile

import (
	"path"
	"strings"
)

// TemplateOf returns a@.service for both a@b.service and a@.service, and "" for a plain unit.
func TemplateOf(name string) string {
	prefix, _, found := strings.Cut(name, "@")
	if !found {
		return ""
	}
	return prefix + "@" + path.Ext(name)
}
