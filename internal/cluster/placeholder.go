package cluster

import (
	"reflect"
	"slices"

	"github.com/muster/muster/internal/setting"
)

// Placeholder stands for the value of any key, where that is not known yet. Load, Parse and Validate refuse it.
const Placeholder = "CHANGE-ME"

const placeholderMessage = Placeholder + " is a placeholder; give the key its value before plan or apply"

// IsPlaceholder reports whether the problem is a Placeholder, and not a mistake.
func (p Problem) IsPlaceholder() bool { return p.Message == placeholderMessage }

// OnlyPlaceholders reports whether nothing else is wrong with the file.
func (e *Error) OnlyPlaceholders() bool {
	return !slices.ContainsFunc(e.Problems, func(p Problem) bool { return !p.IsPlaceholder() })
}

// placeholders finds those of a Spec that did not come from a file, where only text can hold one.
func (s *Spec) placeholders() []Problem {
	var found []Problem
	walk(reflect.ValueOf(s), "", func(path string, text reflect.Value) {
		if text.String() == Placeholder || text.Type() == reflect.TypeFor[setting.Data]() && text.String() == `"`+Placeholder+`"` {
			found = append(found, Problem{Path: path, Message: placeholderMessage})
		}
	})
	return found
}
