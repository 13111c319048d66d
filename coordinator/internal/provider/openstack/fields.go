package openstack

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
)

// ref points at a resource that the cluster makes (key) or has looked up (id). The zero value points at nothing.
type ref struct {
	key plan.Key
	id  string
}

func (s *survey) resolve(r ref) string {
	if r.id != "" {
		return r.id
	}
	return s.id(r.key)
}

// resolveAll never returns nil, which Neutron would read as "the default".
func (s *survey) resolveAll(refs []ref) []string {
	ids := []string{}
	for _, r := range refs {
		ids = append(ids, s.resolve(r))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func field(name, value string) plan.Field { return plan.Field{Name: name, Value: value} }

// fixed marks a field that only a replacement can change.
func fixed(f plan.Field) plan.Field {
	f.Fixed = true
	return f
}

func refField(name string, refs ...ref) plan.Field {
	f := plan.Field{Name: name}
	var ids []string
	for _, r := range refs {
		if ids = append(ids, r.id); r.key != (plan.Key{}) {
			f.Refs = append(f.Refs, r.key)
		}
	}
	f.Value = plan.JoinIDs(ids...)
	return f
}

// setFields gives each member of a set a field of its own, so that a plan shows just those that differ.
func setFields(prefix string, set map[string]string) []plan.Field {
	var fields []plan.Field
	for _, name := range slices.Sorted(maps.Keys(set)) {
		fields = append(fields, field(prefix+name, set[name]))
	}
	return fields
}

// compareSet makes a member that only one side has count as a difference, which plan.Diff would pass over.
func (s *survey) compareSet(w *want, prefix string) {
	kept := s.kept[w.Key]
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

// has returns the value of a field of the resource that stays, or "".
func (s *survey) has(key plan.Key, name string) string {
	if kept := s.kept[key]; kept != nil {
		for _, f := range kept.Fields {
			if f.Name == name {
				return f.Value
			}
		}
	}
	return ""
}

// parseAddress returns the zero address for text that is none.
func parseAddress(text string) netip.Addr {
	address, _ := netip.ParseAddr(text)
	return address
}

func addressText(address netip.Addr) string {
	if !address.IsValid() {
		return ""
	}
	return address.String()
}

// canonicalRange spells a range as netip does, as Neutron keeps whatever spelling it was given.
func canonicalRange(text string) string {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.Masked().String()
	}
	return text
}
