package tree

import (
	"fmt"
	"strings"
)

// Drift describes the change from the other side: what has become of a path that once was as New. It gives no contents.
func (c Change) Drift() string {
	var details []string
	switch {
	case c.Old.Kind == Absent:
		return "removed"
	case c.New.Kind == Absent:
		return "added"
	case c.New.Kind == HardLink:
		return "not linked to the config's file"
	case c.Old.Kind != c.New.Kind:
		return "replaced by a " + string(c.Old.Kind)
	case c.Replaced && c.New.Kind == Symlink:
		details = append(details, "target changed")
	case c.Replaced:
		details = append(details, "contents changed")
	}
	if c.newMode() {
		details = append(details, fmt.Sprintf("mode %04o, not %04o", c.Old.Mode, c.New.Mode))
	}
	if c.newOwner() {
		details = append(details, "owner "+describeOwner(c.Old.Owner)+", not "+describeOwner(c.New.Owner))
	}
	return strings.Join(details, "; ")
}
