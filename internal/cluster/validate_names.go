package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

const labelRule = "use up to 63 lower-case letters, digits and hyphens, with no hyphen at either end"

var (
	dnsLabel    = newNameRule(`[a-z0-9]([a-z0-9-]*[a-z0-9])?`, 63)
	roleName    = newNameRule(`[A-Za-z]([\w-]*[A-Za-z0-9])?`, 63)
	placeholder = regexp.MustCompile(`%[^%]*%?`)
)

// nameRule is a pattern and a greatest length.
type nameRule struct {
	pattern text.Pattern
	limit   int
}

func newNameRule(pattern string, limit int) nameRule {
	return nameRule{text.NewPattern("^" + pattern + "$"), limit}
}

func (r nameRule) allows(name string) bool {
	return len(name) <= r.limit && r.pattern.MatchString(name)
}

// isHostName reports whether name is a lower-case DNS name that no resolver would take for an address.
func isHostName(name string, limit int) bool {
	labels := strings.Split(name, ".")
	return len(name) <= limit && strings.Trim(labels[len(labels)-1], "0123456789") != "" &&
		!slices.ContainsFunc(labels, func(label string) bool { return !dnsLabel.allows(label) })
}

// checkRoleNames keeps the roles' Ansible groups, files and host names apart.
func (s *Spec) checkRoleNames(p *problems) {
	seen := map[string]string{}
	for i, role := range s.Roles {
		path, group := itemPath("roles", i)+".name", role.Group()
		owner, builtIn := builtInGroups[group]
		switch other := seen[strings.ToLower(group)]; {
		case role.Name == "":
			p.add(path, "is missing; give the role a name, such as worker")
		case !roleName.allows(role.Name):
			p.add(path, "%s cannot name an Ansible group; use up to 63 letters, digits, hyphens and underscores, starting with a letter", quoted(role.Name))
		case builtIn && owner != "" && owner != role.Kind:
			p.add(path, "the role would merge with the Ansible group %s; rename it, or give it kind: %s", group, owner)
		case builtIn && owner == "" || strings.HasPrefix(group, "tag_"):
			p.add(path, "the role would merge with the built-in Ansible group %s; rename it", group)
		case other == role.Name:
			p.add(path, "there is already a role named %q; rename one", other)
		case other != "":
			p.add(path, "%q and %q differ only in case, hyphens or underscores, so their groups or host names would merge; rename one", other, role.Name)
		}
		seen[strings.ToLower(group)] = role.Name
	}
}

// formatMistake says what is wrong with a role's hostnameFormat, if anything.
func formatMistake(format string) string {
	if len(format) > maxNameText {
		return "is far too long; a host name has at most 63 characters"
	}
	for _, found := range placeholder.FindAllString(format, -1) {
		if found != "%index%" && found != "%stackname%" {
			return fmt.Sprintf("%s is not a placeholder; use %%stackname%% and %%index%%", quoted(found))
		}
	}
	return ""
}

func (s *Spec) checkNodeNames(p *problems) {
	if !dnsLabel.allows(s.Name) {
		return
	}
	owners := map[string]nameOwner{}
	roleNames := map[string]bool{}
	// patterns match the names that each role generates, at any index.
	var patterns []*regexp.Regexp
	var samples []string
	for i := range s.Roles {
		role, path := &s.Roles[i], itemPath("roles", i)
		stem := strings.ToLower(role.Group())
		if formatMistake(role.HostnameFormat) == "" && roleName.allows(role.Name) && !roleNames[stem] {
			samples = append(samples, s.generatedName(role, 0))
			s.checkNamesOf(role, path, owners, p)
			patterns = append(patterns, s.namePattern(role))
		}
		roleNames[stem] = true
	}
	for _, from := range slices.Sorted(maps.Keys(s.HostnameMap)) {
		path, to := keyPath("hostnameMap", from), s.HostnameMap[from]
		if mistake := nodeNameMistake(to); mistake != "" {
			p.add(path, "%s", mistake)
		}
		if len(patterns) == len(s.Roles) && len(samples) > 0 && !slices.ContainsFunc(patterns, func(r *regexp.Regexp) bool { return r.MatchString(from) }) {
			nearest, _ := text.Nearest(from, samples)
			p.add(path, "no role generates this name; write a whole name in lower case, such as %s", quoted(nearest[0]))
		}
	}
	if len(patterns) == len(s.Roles) {
		s.checkSharedNames(p)
	}
}

// nameOwner is the node that has a name. mappedAt is the hostnameMap key that gave it, if one did.
type nameOwner struct {
	Node
	mappedAt string
}

func (s *Spec) checkNamesOf(role *Role, path string, owners map[string]nameOwner, p *problems) {
	if role.HostnameFormat != "" {
		path += ".hostnameFormat"
	} else {
		path += ".name"
	}
	indexes := role.indexes()
	if len(indexes) > 1 && s.generatedName(role, 0) == s.generatedName(role, 1) {
		p.add(path, "every node of the role would be named %s; add %%index%%", quoted(s.generatedName(role, 0)))
		return
	}
	for _, index := range indexes {
		node := nameOwner{Node: Node{s.generatedName(role, index), role, index}}
		if mapped, ok := s.HostnameMap[node.Name]; ok {
			node.Name, node.mappedAt = mapped, keyPath("hostnameMap", node.Name)
		} else if mistake := nodeNameMistake(node.Name); mistake != "" {
			p.add(path, "%s", mistake)
			return
		}
		if other, taken := owners[node.Name]; taken {
			at := cmp.Or(node.mappedAt, other.mappedAt, path)
			p.add(at, "node %d of role %s and node %d of role %s would both be named %s; rename one", other.Index, other.Role.Name, index, role.Name, quoted(node.Name))
			if at == path {
				return
			}
		}
		owners[node.Name] = node
	}
}

func nodeNameMistake(name string) string {
	switch {
	case len(name) > 63:
		return fmt.Sprintf("the host name %s has %d characters; shorten it to 63", quoted(name), len(name))
	case !isHostName(name, 63):
		return fmt.Sprintf("%s is not a host name; use lower-case letters, digits and inner hyphens, and not digits alone", quoted(name))
	case name == "localhost":
		return "a node cannot be named localhost; choose another name"
	}
	return ""
}

func (s *Spec) namePattern(role *Role) *regexp.Regexp {
	// No index is negative, and no valid name holds this text.
	const marker = -1 << 31
	name := regexp.QuoteMeta(strings.ToValidUTF8(s.generatedName(role, marker), "?"))
	return regexp.MustCompile("^" + strings.ReplaceAll(name, strconv.Itoa(marker), "(0|[1-9][0-9]*)") + "$")
}
