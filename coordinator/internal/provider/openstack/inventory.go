package openstack

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
)

// object is a resource that carries the cluster's mark.
type object struct {
	plan.Resource
	// holds has the ids of what must outlive it. Those that are the cluster's become its Needs.
	holds []string
	// inUse and created choose among objects with one key.
	inUse   bool
	created time.Time
	cost    usage
	facts
	// obstacle is why the resource must not be deleted.
	obstacle error
	remove   func(context.Context) error
}

// facts are what Server and Shared report of a resource.
type facts struct {
	address netip.Addr
	state   provider.State
	fault   string
	size    int // of a volume, in GiB
}

// inventory is what a survey found. It follows the tasks, and is safe for concurrent use once the survey is complete.
type inventory struct {
	// tables has each *table by the type of its rows. nodeKinds has the kinds whose names have the form NODE or NODE/PART.
	tables    map[reflect.Type]any
	nodeKinds []string
	// These are as surveyed: the cluster's resources by id, in order, and the one that stays for each key.
	objects  map[string]*object
	existing []*object
	kept     map[plan.Key]*object

	mu      sync.Mutex // guards the rest
	deleted map[string]bool
	ids     map[plan.Key]string
	facts   map[plan.Key]facts
}

func newInventory() *inventory {
	return &inventory{
		tables: map[reflect.Type]any{}, objects: map[string]*object{}, kept: map[plan.Key]*object{},
		deleted: map[string]bool{}, ids: map[plan.Key]string{}, facts: map[plan.Key]facts{},
	}
}

// tableOf lets a kind read the rows of one that is declared after it.
func tableOf[T any](found *inventory) *table[T] {
	return found.tables[reflect.TypeFor[T]()].(*table[T])
}

func (v *inventory) resource(key plan.Key) plan.Resource {
	r := plan.Resource{Key: key}
	if slices.Contains(v.nodeKinds, key.Kind) {
		r.Node, _, _ = strings.Cut(key.Name, "/")
	}
	return r
}

// twinAge is how close in time two resources with one mark are made, when a repeated call made both.
const twinAge = time.Hour

// choose picks which of several objects with one key stays. known has the ids that muster last recorded.
func (v *inventory) choose(known map[plan.Key]string) {
	first := func(a, b bool) int { return cmp.Compare(btoi(b), btoi(a)) }
	objects := slices.SortedFunc(maps.Values(v.objects), func(a, b *object) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name),
			first(a.inUse, b.inUse), first(a.Broken == "", b.Broken == ""),
			first(known[a.Key] == a.ID, known[b.Key] == b.ID), a.created.Compare(b.created), cmp.Compare(a.ID, b.ID))
	})
	for _, o := range objects {
		for _, id := range o.holds {
			if held := v.objects[id]; held != nil {
				o.Needs = append(o.Needs, held.Key)
			}
		}
		if kept := v.kept[o.Key]; kept == nil {
			v.kept[o.Key], v.ids[o.Key], v.facts[o.Key] = o, o.ID, o.facts
		} else if !o.inUse && o.created.Sub(kept.created).Abs() < twinAge {
			o.Precious = false // a copy that someone made later, such as a restored backup, may hold data
		}
		v.existing = append(v.existing, o)
	}
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// object returns a surveyed resource of the cluster's that has not been deleted since, or nil.
func (v *inventory) object(id string) *object {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.deleted[id] {
		return nil
	}
	return v.objects[id]
}

func (v *inventory) forget(o *object) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.deleted[o.ID] = true
	if v.ids[o.Key] == o.ID {
		delete(v.ids, o.Key)
		delete(v.facts, o.Key)
	}
}

func (v *inventory) id(key plan.Key) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.ids[key]
}

func (v *inventory) setID(key plan.Key, id string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ids[key] = id
}

func (v *inventory) address(key plan.Key) netip.Addr {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.facts[key].address
}

func (v *inventory) note(key plan.Key, f facts) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.facts[key] = f
}

// ref points at a resource that the cluster makes (key) or has looked up (id). The zero value points at nothing.
type ref struct {
	key plan.Key
	id  string
}

func (v *inventory) resolve(r ref) string {
	if r.id != "" {
		return r.id
	}
	return v.id(r.key)
}

// resolveAll never returns nil, which Neutron would read as "the default".
func (v *inventory) resolveAll(refs []ref) []string {
	ids := []string{}
	for _, r := range refs {
		ids = append(ids, v.resolve(r))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// has returns the value of a field of the resource that stays, or "".
func (v *inventory) has(key plan.Key, name string) string {
	if kept := v.kept[key]; kept != nil {
		for _, f := range kept.Fields {
			if f.Name == name {
				return f.Value
			}
		}
	}
	return ""
}

// compareSet makes a member that only one side has count as a difference, which plan.Diff would pass over.
func (v *inventory) compareSet(w *want, prefix string) {
	kept := v.kept[w.Key]
	if kept == nil {
		return
	}
	pad := func(fields, other []plan.Field) []plan.Field {
		for _, f := range other {
			if strings.HasPrefix(f.Name, prefix) && !slices.ContainsFunc(fields, func(g plan.Field) bool { return g.Name == f.Name }) {
				fields = append(fields, field(f.Name, ""))
			}
		}
		return fields
	}
	w.Fields, kept.Fields = pad(w.Fields, kept.Fields), pad(kept.Fields, w.Fields)
}
