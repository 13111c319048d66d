package openstack

import (
	"slices"

	"github.com/muster/muster/coordinator/internal/plan"
)

func (s *survey) Notes(changes []plan.Change) []string {
	notes := slices.Concat(s.regionNotes(changes), s.sharedHostNotes(changes), s.volumeZoneNotes(changes), s.warnings)
	for _, change := range changes {
		if o := s.object(change.ID); o != nil && change.Action != plan.Update {
			notes = appendNew(notes, o.notes...)
		}
		if w := s.wants[change.Key]; w != nil && change.Action != plan.Delete {
			notes = appendNew(notes, w.notes...)
			if change.Action != plan.Update {
				notes = appendNew(notes, w.makingNotes...)
			}
		}
	}
	return appendNew(notes, s.ruleNotes(changes)...)
}

// appendNew says each thing once, however many nodes it concerns.
func appendNew(notes []string, more ...string) []string {
	for _, note := range more {
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}
