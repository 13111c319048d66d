package ansible

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/coordinator/internal/profile/openshift/ansible/inventorytext"
	"github.com/muster/muster/internal/yamldoc"
)

const (
	maxGroups = 1024
	// maxMentions bounds the hosts and host variables of all lines, with their ranges written out.
	maxMentions = 1_000_000
)

// hostList is the hosts and groups of inventories, as Ansible reads them.
type hostList struct {
	job      *importer.Job
	hosts    []*host // in the order of the files
	byName   map[string]*host
	groups   map[string]*group
	mentions int
}

type host struct {
	name string
	// place is where it is first named.
	place *setting
	// groups are those that list it themselves.
	groups map[*group]bool
	vars   map[string]*setting
}

type group struct {
	name    string
	place   *setting
	parents map[*group]bool
	// first is the first host that it lists itself.
	first *host
	// vars are those in the inventory, as a set of keys. Those of group_vars are not among them.
	vars *setting
	// priority is ansible_group_priority, and depth the length of the longest way up to all.
	priority, depth int
}

// group returns the group of that name, which it adds if need be.
func (l *hostList) group(name string, place *setting) *group {
	if l.groups[name] == nil {
		if len(l.groups) == maxGroups {
			place.Fail("this is past the limit of %d groups; import fewer", maxGroups)
		}
		vars := l.job.Setting(place.File, &yamldoc.Value{Kind: yaml.MappingNode, Line: place.Line})
		l.groups[name] = &group{name: name, place: place, parents: map[*group]bool{}, vars: vars, priority: 1}
	}
	return l.groups[name]
}

// setVariables gives a group variables, each in place of any that it has of that name.
func (g *group) setVariables(variables []*setting) {
	var rest []*setting
	for _, s := range variables {
		if s.Key != "ansible_group_priority" {
			rest = append(rest, s)
			continue
		}
		priority, err := strconv.Atoi(s.Text)
		if err != nil {
			s.Fail("write a whole number")
		}
		g.priority = priority
	}
	g.vars.Merge(rest, importer.Replace)
}

// addHosts puts the hosts that a pattern stands for in a group.
func (l *hostList) addHosts(g *group, pattern string, place *setting, variables []*setting) {
	if l.mentions > maxMentions {
		return
	}
	names, port, err := inventorytext.Hosts(pattern)
	if err != nil {
		place.Fail("%v", err)
		return
	} else if len(names) == 0 {
		place.Warn("the range ends before it starts, so it stands for no host")
	}
	l.mentions += len(names) * (1 + len(variables))
	if l.mentions > maxMentions {
		place.Fail("this takes the hosts and their variables past %d, the limit; import fewer", maxMentions)
		return
	}
	for _, name := range names {
		h := l.byName[name]
		if h == nil && len(l.hosts) == importer.MaxNodes {
			place.Fail("this takes the cluster past %d nodes, the limit; import fewer", importer.MaxNodes)
			l.mentions = maxMentions + 1
			return
		} else if h == nil {
			h = &host{name: name, place: place, groups: map[*group]bool{}, vars: map[string]*setting{}}
			l.hosts, l.byName[name] = append(l.hosts, h), h
			h.setPort(port)
		}
		h.groups[g], g.first = true, cmp.Or(g.first, h)
		h.setVariables(variables)
	}
}

func (h *host) setPort(port string) {
	if port != "" {
		s := h.place.With(port)
		s.Key, s.Plain = "ansible_port", true
		h.vars[s.Key] = s
	}
}

func (h *host) setVariables(variables []*setting) {
	for _, s := range variables {
		// The hosts of a range share a setting, which is listed once.
		if earlier := h.vars[s.Key]; earlier != nil && !earlier.Done && earlier.Fingerprint() != s.Fingerprint() {
			importer.Replace(earlier, s)
		}
		h.vars[s.Key] = s
	}
}

// addYAML reads a group of a YAML inventory, with those under it.
func (l *hostList) addYAML(s *setting) *group {
	g := l.group(s.Key, s)
	for _, section := range s.Entries() {
		if !slices.Contains(groupSections, section.Key) {
			section.Skip("Ansible passes over all of a group's keys but hosts, vars and children")
			continue
		}
		// Ansible takes a lone name for a key with no value.
		if section.Kind == yaml.ScalarNode && section.IsSet() {
			only := section.With("")
			only.Key, only.Null = section.Text, true
			section = section.WithKeys(only)
		}
		entries := section.Entries()
		switch section.Key {
		case "vars":
			g.setVariables(entries)
		case "children":
			for _, child := range entries {
				l.addYAML(child).parents[g] = true
			}
		default:
			for _, pattern := range entries {
				l.addHosts(g, pattern.Key, pattern, pattern.Entries())
			}
		}
	}
	return g
}

// rankGroups finds each group's depth, once all are read.
func (l *hostList) rankGroups() {
	const visiting = -1
	var rank func(g *group)
	rank = func(g *group) {
		if g.depth == visiting || g.name == "all" && len(g.parents) > 0 {
			g.place.Fail("this group is among its own children; break the loop")
		}
		if g.depth != 0 || g.name == "all" {
			return
		}
		g.depth = visiting
		depth := 1
		for _, parent := range byPrecedence(g.parents) {
			rank(parent)
			depth = max(depth, parent.depth+1)
		}
		g.depth = depth
	}
	for _, name := range slices.Sorted(maps.Keys(l.groups)) {
		if l.job.Mistakes() == 0 {
			rank(l.groups[name])
		}
	}
}

// groupsOf returns all of a host's groups, each before those whose variables win over its own.
func (l *hostList) groupsOf(h *host) []*group {
	found := map[*group]bool{l.group("all", h.place): true}
	var add func(groups map[*group]bool)
	add = func(groups map[*group]bool) {
		for g := range groups {
			if !found[g] && g.name != "ungrouped" {
				found[g] = true
				add(g.parents)
			}
		}
	}
	add(h.groups)
	if len(found) == 1 {
		ungrouped := l.group("ungrouped", h.place)
		ungrouped.depth, found[ungrouped] = 1, true
	}
	return byPrecedence(found)
}

func byPrecedence(groups map[*group]bool) []*group {
	return slices.SortedFunc(maps.Keys(groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name))
	})
}
