package plan

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// namedFields is how many fields a reason lists. The change has them all.
const namedFields = 3

// JoinIDs is the canonical form of a set of ids.
func JoinIDs(ids ...string) string {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" })
	slices.Sort(ids)
	return strings.Join(slices.Compact(ids), ",")
}

// SetOf returns the ids as a set.
func SetOf(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// Diff returns the changes that turn existing into wanted: those to wanted resources in their order, then deletions.
// Of several existing resources with one key, the first is kept. known has the ids that muster last recorded.
func Diff(wanted, existing []Resource, known map[Key]string) []Change {
	d := differ{known: known, wanted: map[Key]*Resource{}, kept: map[Key]*Resource{}, decided: map[Key]*Change{}}
	for i := range wanted {
		d.wanted[wanted[i].Key] = &wanted[i]
	}
	var deletions []Change
	for i, have := range existing {
		deletion := Change{Action: Delete, Key: have.Key, Node: have.Node, ID: have.ID, Destructive: have.Precious, holds: have.Needs}
		switch {
		case d.wanted[have.Key] == nil:
			deletion.Reason = "no longer wanted"
		case d.kept[have.Key] != nil:
			deletion.Reason, deletion.Duplicate = "a duplicate of "+d.kept[have.Key].ID, true
		default:
			d.kept[have.Key] = &existing[i]
			continue
		}
		deletions = append(deletions, deletion)
	}
	var changes []Change
	for _, want := range wanted {
		if change := d.decide(want.Key); change != nil {
			changes = append(changes, *change)
		}
	}
	return append(changes, deletions...)
}

type differ struct {
	known        map[Key]string
	wanted, kept map[Key]*Resource
	decided      map[Key]*Change // nil for no change
}

func (d *differ) decide(key Key) *Change {
	change, done := d.decided[key]
	if want := d.wanted[key]; !done && want != nil {
		d.decided[key] = nil // ends a cycle of references, which Tasks then reports
		change = d.compare(want, d.kept[key])
		d.decided[key] = change
	}
	return change
}

func (d *differ) compare(want, have *Resource) *Change {
	change := &Change{Key: want.Key, Node: want.Node, needs: slices.Clone(want.Needs), unbound: want.Unbound}
	for _, field := range want.Fields {
		change.needs = append(change.needs, field.Refs...)
	}
	if have == nil {
		change.Action, change.Reason = Create, "does not exist yet"
		if id := d.known[want.Key]; id != "" {
			change.Reason = "was " + id + ", which is gone"
		}
		for _, field := range want.Fields {
			if value := d.value(field); value != "" {
				change.Fields = append(change.Fields, client.FieldChange{Name: field.Name, To: value})
			}
		}
		return change
	}

	change.ID, change.holds = have.ID, have.Needs
	var fixed, mutable []string
	byMeans := map[Means][]string{}
	for _, field := range want.Fields {
		at := slices.IndexFunc(have.Fields, func(f Field) bool { return f.Name == field.Name })
		value := d.value(field)
		if at < 0 || have.Fields[at].Value == value {
			continue
		}
		change.Fields = append(change.Fields, client.FieldChange{Name: field.Name, From: have.Fields[at].Value, To: value, Replaces: field.Fixed && field.Means == ""})
		switch {
		case field.Means != "":
			byMeans[field.Means] = append(byMeans[field.Means], field.Name)
		case field.Fixed:
			fixed = append(fixed, field.Name)
		default:
			mutable = append(mutable, field.Name)
		}
	}
	resized, rebuilt := strings.Join(byMeans[Resize], ", "), have.Stale
	if rebuilt == "" && len(byMeans[Rebuild]) > 0 {
		rebuilt = "differs in " + strings.Join(byMeans[Rebuild], ", ")
	}
	switch {
	case have.Broken != "":
		change.Action, change.Reason = Replace, have.Broken
	case have.Stale != "" && !want.Rebuildable:
		change.Action, change.Reason = Replace, have.Stale
	case len(fixed) > 0:
		change.Action, change.Reason = Replace, strings.Join(fixed, ", ")+" cannot change in place"
	case rebuilt != "" && resized != "":
		change.Action, change.Reason = Replace, rebuilt+", and a rebuild cannot change its "+resized
	case rebuilt != "":
		change.Action, change.Means, change.Reason = Replace, Rebuild, rebuilt+"; it keeps its id, and loses its root disk"
	case resized != "":
		change.Action, change.Means, change.Reason = Update, Resize, "differs in "+resized+"; it restarts, and keeps its disks"
	case have.Unconfirmed && (!have.Judged || len(mutable) > 0): // the cloud changes nothing else until then
		change.Action, change.Means, change.Reason = Update, Resize, "has a resize that is neither confirmed nor reverted"
	case len(mutable) > 0:
		change.Action, change.Reason = Update, "differs in "+text.List(mutable, namedFields)
	case have.Unfinished != "":
		change.Action, change.Reason = Update, have.Unfinished
	default:
		return nil
	}
	change.Destructive = change.Action == Replace && have.Precious
	change.Optional = change.Destructive && have.Tolerable && len(fixed) == 0
	return change
}

// value resolves a field's references. One to a resource that is still to be made equals no existing id.
func (d *differ) value(field Field) string {
	if len(field.Refs) == 0 {
		return field.Value
	}
	ids := strings.Split(field.Value, ",")
	for _, ref := range field.Refs {
		if change := d.decide(ref); d.kept[ref] == nil || (change != nil && change.Action == Replace) {
			ids = append(ids, "(new "+ref.String()+")")
		} else {
			ids = append(ids, d.kept[ref].ID)
		}
	}
	return JoinIDs(ids...)
}
