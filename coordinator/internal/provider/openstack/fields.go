package openstack

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/muster/muster/coordinator/internal/plan"
)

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
		ids = append(ids, r.id)
		if r.key != (plan.Key{}) {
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

// enabled reads a key that is true unless set.
func enabled(key *bool) bool { return key == nil || *key }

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
