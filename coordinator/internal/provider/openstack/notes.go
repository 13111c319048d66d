package openstack

import (
	"fmt"
	"slices"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/text"
)

func (s *survey) Notes(changes []plan.Change) (notes []string) {
	if len(changes) > 0 && s.conn.Region != "" {
		notes = append(notes, fmt.Sprintf("The changes are made in region %s, in project %s.", s.conn.Region, s.conn.Project))
	}
	var losses []*loss
	for _, change := range changes {
		if o := s.found.object(change.ID); o != nil && change.Action != plan.Update && change.Means == "" {
			losses = append(losses, &loss{o, &notes})
		}
		if w := s.wanted.byKey[change.Key]; w != nil && change.Action != plan.Delete {
			notes = append(notes, w.notes...)
			if change.Action != plan.Update {
				notes = append(notes, w.makingNotes...)
			}
		}
	}
	if len(losses) > 0 {
		for _, k := range each[lossNoter](s.kinds) {
			k.noteLosses(losses)
		}
	}
	for _, k := range each[noter](s.kinds) {
		notes = append(notes, k.notes(changes)...)
	}
	// Each thing is said once, however many nodes it concerns.
	said := map[string]bool{}
	return slices.DeleteFunc(notes, func(note string) bool {
		repeated := said[note]
		said[note] = true
		return repeated
	})
}

// loss is a resource that a plan deletes or replaces, with that plan's notes.
type loss struct {
	*object
	notes *[]string
}

// tell adds a note unless there are no names. Its format takes the resource's key and the names.
func (l *loss) tell(format string, names []string) {
	if len(names) > 0 {
		*l.notes = append(*l.notes, fmt.Sprintf(format, l.Key, listOf(names)))
	}
}

// loses notes what others added to the resource.
func (l *loss) loses(what string, names []string) {
	l.tell("With %s go "+what+" that muster did not set: %s.", names)
}

// releases notes the resources of others that outlive this one, but come off it.
func (l *loss) releases(what string, names []string) {
	l.tell("The deletion of %s detaches "+what+" that muster did not make: %s.", names)
}

// listOf keeps names that came from the cloud to one line.
func listOf(names []string) string {
	return text.Line(text.List(names, 20), 2000)
}
