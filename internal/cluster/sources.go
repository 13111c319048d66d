package cluster

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// PortSource names who may connect: a role, a range, an address, or one of the two keywords. Case plays no part.
type PortSource string

// The sources that are keywords.
const (
	SourceCluster  PortSource = "cluster"
	SourceAnywhere PortSource = "anywhere"
)

// maxSources bounds one list. Each source costs a rule, of which a project has 100 by default.
const maxSources = 64

func (s PortSource) is(name PortSource) bool { return strings.EqualFold(string(s), string(name)) }

// Range returns the addresses of a source that is a range or an address.
func (s PortSource) Range() (netip.Prefix, bool) {
	written := string(s)
	if address, err := netip.ParseAddr(written); err == nil && address.Is4() {
		written += "/32"
	} else if err == nil {
		written += "/128"
	}
	prefix, err := netip.ParsePrefix(written)
	return prefix, err == nil && !prefix.Addr().Is4In6()
}

// Sources is a list of sources, sorted by kind.
type Sources struct {
	Anywhere, Cluster bool
	Roles             []*Role
	Ranges            []netip.Prefix
}

// Resolve sorts a list of sources by kind, and drops those that repeat.
func (s *Spec) Resolve(from []PortSource) (all Sources) {
	for _, source := range from {
		prefix, isRange := source.Range()
		role := roleOf(s, source)
		switch {
		case source.is(SourceAnywhere):
			all.Anywhere = true
		case source.is(SourceCluster):
			all.Cluster = true
		case isRange && !slices.Contains(all.Ranges, prefix):
			all.Ranges = append(all.Ranges, prefix)
		case role != nil && !slices.Contains(all.Roles, role):
			all.Roles = append(all.Roles, role)
		}
	}
	return all
}

func roleOf(s *Spec, source PortSource) *Role {
	for i := range s.Roles {
		if source.is(PortSource(s.Roles[i].Name)) {
			return &s.Roles[i]
		}
	}
	return nil
}

const noSources = "is empty, so nobody could connect; name roles, ranges, cluster or anywhere, or remove the key"

// checkSources checks the list at a path. A nil list is one that the file leaves out.
func (p *problems) checkSources(spec *Spec, path string, from []PortSource) {
	switch {
	case from != nil && len(from) == 0:
		p.add(path, noSources)
	case len(from) > maxSources:
		p.add(path, "has %d sources, and the limit is %d; join neighbouring ranges", len(from), maxSources)
	default:
		for i, source := range from {
			if mistake := sourceMistake(spec, source); mistake != "" {
				p.add(itemPath(path, i), "%s %s", quoted(source), mistake)
			}
		}
	}
}

// likeAddress matches what was meant as an address. A role's name starts with a letter, and has no colon.
var likeAddress = text.NewPattern(`^[0-9]|^\[?[0-9A-Fa-f]*:`)

// sourceMistake says what is wrong with a source, if anything.
func sourceMistake(s *Spec, source PortSource) string {
	prefix, isRange := source.Range()
	isKeyword, isRole := source.is(SourceCluster) || source.is(SourceAnywhere), roleOf(s, source) != nil
	switch {
	case isKeyword && isRole:
		return "could mean the keyword or the role of that name; rename the role"
	case isRange && prefix != prefix.Masked():
		return "could mean a range or one address; write " + prefix.Masked().String() + " or " + prefix.Addr().String()
	case isRange && prefix.IsSingleIP() && prefix.Addr().IsUnspecified():
		return "is no machine's address; for every address, write anywhere"
	case isKeyword || isRole || isRange:
		return ""
	case strings.ContainsAny(strings.TrimSpace(string(source)), ",; "):
		return "is more than one word; write several sources as a list, as in [web, 10.1.0.0/16]"
	case likeAddress.MatchString(string(source)):
		return "is not a range or an address; write one as 10.1.0.0/16, 10.1.0.5 or fd00::/64"
	case slices.ContainsFunc([]PortSource{"all", "any", "*"}, source.is):
		return "names no role; write cluster for every node, or anywhere for every address"
	}
	var known []string
	for i := range s.Roles {
		known = append(known, s.Roles[i].Name)
	}
	nearest, near := text.Nearest(string(source), append(known, string(SourceCluster), string(SourceAnywhere)))
	if near {
		return "names no role; did you mean " + quoted(nearest[0]) + "?"
	}
	return "names no role; write a role, a range, cluster or anywhere (the nearest name is " + quoted(nearest[0]) + ")"
}

// PodRanges returns the ranges of workloads that have addresses of their own in the cloud. They are part of the source cluster.
func PodRanges(s *Spec) []netip.Prefix {
	if cloud := s.Provider.OpenStack; cloud != nil && cloud.Kuryr != nil {
		return []netip.Prefix{cloud.Kuryr.PodCIDR, cloud.Kuryr.ServiceCIDR}
	}
	return nil
}
