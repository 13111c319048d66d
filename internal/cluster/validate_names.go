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

// nameChecker checks the names of roles and nodes.
type nameChecker checker

// checkRoleNames keeps the roles' Ansible groups, files and host names apart.
func (c nameChecker) checkRoleNames() {
	seen, openShift := map[string]string{}, c.spec.openShiftPart()
	for i, role := range c.spec.Roles {
		path, group := itemPath("roles", i)+".name", role.Group()
		owner, builtIn := builtInGroups[group]
		general := slices.Contains(generalNames, group)
		builtIn = builtIn && (!general || openShift != "")
		switch other := seen[strings.ToLower(group)]; {
		case role.Name == "":
			c.add(path, "is missing; give the role a name, such as worker")
		case !roleName.allows(role.Name):
			c.add(path, "%s cannot name an Ansible group; use up to 63 letters, digits, hyphens and underscores, starting with a letter", quoted(role.Name))
		case builtIn && group == etcdGroup:
			c.add(path, "%s is OpenShift's, whose playbooks would install their own etcd on this role's group; "+
				"for that, name the role etcd_server and give it hostType: etcd, and otherwise use a name such as kv", openShift)
		case builtIn && general && owner == "":
			c.add(path, "%s is OpenShift's, so the role would merge with the built-in Ansible group %s; rename it", openShift, group)
		case builtIn && owner != "" && owner != role.Kind:
			c.add(path, "the role would merge with the Ansible group %s; rename it, or give it kind: %s", group, owner)
		case builtIn && owner == "" || strings.HasPrefix(group, "tag_"):
			c.add(path, "the role would merge with the built-in Ansible group %s; rename it", group)
		case other == role.Name:
			c.add(path, "there is already a role named %q; rename one", other)
		case other != "":
			c.add(path, "%q and %q differ only in case, hyphens or underscores, so their groups or host names would merge; rename one", other, role.Name)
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

func (c nameChecker) checkNodeNames() {
	if !dnsLabel.allows(c.spec.Name) {
		return
	}
	owners := map[string]nameOwner{}
	roleNames := map[string]bool{}
	// patterns match the names that each role generates, at any index.
	var patterns []*regexp.Regexp
	var samples []string
	for path, role := range c.spec.eachRole() {
		stem := strings.ToLower(role.Group())
		if formatMistake(role.HostnameFormat) == "" && roleName.allows(role.Name) && !roleNames[stem] {
			samples = append(samples, c.spec.generatedName(role, 0))
			c.checkNamesOf(role, path, owners)
			patterns = append(patterns, c.namePattern(role))
		}
		roleNames[stem] = true
	}
	for _, from := range slices.Sorted(maps.Keys(c.spec.HostnameMap)) {
		path, to := keyPath("hostnameMap", from), c.spec.HostnameMap[from]
		if mistake := nodeNameMistake(to); mistake != "" {
			c.add(path, "%s", mistake)
		}
		if len(patterns) == len(c.spec.Roles) && len(samples) > 0 && !slices.ContainsFunc(patterns, func(r *regexp.Regexp) bool { return r.MatchString(from) }) {
			nearest, _ := text.Nearest(from, samples)
			c.add(path, "no role generates this name; write a whole name in lower case, such as %s", quoted(nearest[0]))
		}
	}
	if len(patterns) == len(c.spec.Roles) {
		c.checkSharedNames()
	}
}

// nameOwner is the node that has a name. mappedAt is the hostnameMap key that gave it, if one did.
type nameOwner struct {
	Node
	mappedAt string
}

func (c nameChecker) checkNamesOf(role *Role, path string, owners map[string]nameOwner) {
	if role.HostnameFormat != "" {
		path += ".hostnameFormat"
	} else {
		path += ".name"
	}
	indexes := role.indexes()
	if len(indexes) > 1 && c.spec.generatedName(role, 0) == c.spec.generatedName(role, 1) {
		c.add(path, "every node of the role would be named %s; add %%index%%", quoted(c.spec.generatedName(role, 0)))
		return
	}
	for _, index := range indexes {
		node := nameOwner{Node: Node{c.spec.generatedName(role, index), role, index}}
		if mapped, ok := c.spec.HostnameMap[node.Name]; ok {
			node.Name, node.mappedAt = mapped, keyPath("hostnameMap", node.Name)
		} else if mistake := nodeNameMistake(node.Name); mistake != "" {
			c.add(path, "%s", mistake)
			return
		}
		if other, taken := owners[node.Name]; taken {
			at := cmp.Or(node.mappedAt, other.mappedAt, path)
			c.add(at, "node %d of role %s and node %d of role %s would both be named %s; rename one", other.Index, other.Role.Name, index, role.Name, quoted(node.Name))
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

func (c nameChecker) namePattern(role *Role) *regexp.Regexp {
	// No index is negative, and no valid name holds this text.
	const marker = -1 << 31
	name := regexp.QuoteMeta(strings.ToValidUTF8(c.spec.generatedName(role, marker), "?"))
	return regexp.MustCompile("^" + strings.ReplaceAll(name, strconv.Itoa(marker), "(0|[1-9][0-9]*)") + "$")
}

// checkSharedNames finds a node whose name, on any network, is also another node's, the API's or an etcd member's.
// A hosts file would give such a name two addresses.
func (c nameChecker) checkSharedNames() {
	hasAPI := slices.ContainsFunc(c.spec.Roles, func(r Role) bool { return r.Traits().BehindAPI })
	nodes := c.spec.AllNodes()
	taken := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		taken[node.Name] = true
	}
	reported := map[*Role]bool{}
	for _, node := range nodes {
		names := []string{node.Name}
		for _, network := range c.spec.Networks {
			names = append(names, node.Name+"."+network.DNSLabel())
		}
		for _, name := range names {
			other := ""
			switch {
			case name != node.Name && taken[name]:
				other = "another node"
			case hasAPI && isAPIName(name, c.spec.Name):
				other = "the API"
			case node.Role.Name == etcdGroup: // checkRoleNames has asked for another name, which mends this too
			case hasAPI && isEtcdName(name, c.spec.Name):
				other = "a master's etcd member"
			}
			if other != "" && !reported[node.Role] {
				reported[node.Role] = true
				c.add(c.namePath(node), "%s would name both the node %s and %s; give the node another name, as with hostnameFormat",
					quoted(name+"."+c.spec.Domain), node.Name, other)
			}
		}
	}
}

// namePath returns the key that gives a node its name.
func (c nameChecker) namePath(node Node) string {
	path := itemPath("roles", slices.IndexFunc(c.spec.Roles, func(r Role) bool { return r.Name == node.Role.Name }))
	generated := c.spec.generatedName(node.Role, node.Index)
	switch {
	case node.Adopted():
		return itemPath(path+".adopted", slices.Index(node.Role.Adopted, node.Name))
	case generated != node.Name:
		return keyPath("hostnameMap", generated)
	case node.Role.HostnameFormat != "":
		return path + ".hostnameFormat"
	}
	return path + ".name"
}

func (c nameChecker) checkAdoption() {
	made, adoptedBy := map[string]*Role{}, map[string]*Role{}
	for _, node := range c.spec.Nodes() {
		made[node.Name] = node.Role
	}
	for path, role := range c.spec.eachRole() {
		if c.spec.Provider.None != nil && role.Count > 0 {
			c.add(path+".count", "the provider none makes no servers; write 0 and use muster adopt, or choose another provider")
		}
		if len(made)+len(adoptedBy)+len(role.Adopted) > maxNodes {
			c.add(path+".adopted", "this takes the cluster past %d nodes, the limit; adopt fewer", maxNodes)
			return
		}
		for j, name := range role.Adopted {
			at := itemPath(path+".adopted", j)
			short, inDomain := strings.CutSuffix(name, "."+c.spec.Domain)
			switch mistake := nodeNameMistake(name); {
			case inDomain:
				c.add(at, "muster adds the domain to every name; write %s", quoted(short))
			case mistake != "":
				c.add(at, "%s", mistake)
			case adoptedBy[name] != nil:
				c.add(at, "%s is adopted into role %s already; a server has one role", quoted(name), adoptedBy[name].Name)
			case made[name] != nil:
				c.add(at, "%s is also the name of a server that muster makes for role %s; pass over that one with skipIndexes, or rename it with hostnameMap",
					quoted(name), made[name].Name)
			}
			adoptedBy[name] = role
		}
		for j, step := range role.AdoptedSteps {
			if !slices.Contains(AdoptableSteps(), step) {
				c.add(itemPath(path+".adoptedSteps", j), "an adopted server cannot run %s; choose from %s", quoted(step), strings.Join(AdoptableSteps(), ", "))
			}
		}
	}
}
