package ignition

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/text"
)

// remarks collects what a plan leaves out, and the conflicts that keep it from being applied.
type remarks struct{ notes, problems []string }

func (r *remarks) check(what string, err error) {
	if err != nil {
		r.problems = append(r.problems, text.Line(what, 200)+": "+text.Line(err.Error(), 400))
	}
}

func (r *remarks) note(format string, args ...any) {
	if note := text.Line(fmt.Sprintf(format, args...), 300); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}
