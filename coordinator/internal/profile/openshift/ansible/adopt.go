package ansible

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	rolekind "github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
)

// maxRoles is the cluster file's limit.
const maxRoles = 256

const nodeGroupVariable = "openshift_node_group_name"

var (
	// reportedAddresses are variables that muster fills in from what each server says.
	reportedAddresses = []string{"ansible_host", "ansible_ssh_host", "openshift_ip"}
	// namingVariables would give a server that is installed already other names or labels than it has.
	namingVariables = []string{"openshift_hostname", "openshift_public_hostname", "openshift_node_labels"}
	// kindGroups follow from a role's kind, and from which of its servers are new.
	kindGroups = []string{"all", "masters", "nodes", "new_masters", "new_nodes", "new_etcd"}
	// mustersGroups have members of muster's choosing, which need not be those that an inventory gives them.
	mustersGroups = []string{"ungrouped", "_meta", "bootstrap", "workers", "app", "infra_hosts", "cluster_hosts"}
	groupName     = text.NewPattern(`^[A-Za-z_][\w.-]{0,254}$`)
)

// likeHosts are those with the same groups and the same variables of their own. They become one role.
type likeHosts struct {
	hosts  []*host
	groups []*group // by precedence
	// vars are the hosts' own, and then also those of their groups that must be the role's.
	vars map[string]*setting
}

func (like *likeHosts) in(names ...string) bool {
	return slices.ContainsFunc(like.groups, func(g *group) bool { return slices.Contains(names, g.name) })
}

func (like *likeHosts) kind() rolekind.Kind {
	switch {
	case like.in("masters", "new_masters"):
		return rolekind.Master
	case like.in("nodes", "new_nodes"):
		return rolekind.Worker
	}
	return ""
}

func (like *likeHosts) runsEtcd() bool { return like.in("etcd", "new_etcd") }

// keepsItsVariables reports whether a group of an inventory would have the same hosts in muster's.
func keepsItsVariables(group string) bool {
	return groupName.MatchString(group) && !slices.Contains(mustersGroups, group) &&
		!strings.HasPrefix(group, "new_") && !strings.HasPrefix(group, "tag_")
}

// sortHosts puts like hosts together.
func (a *inventory) sortHosts() (sets []*likeHosts) {
	byKey, byListing := map[string]*likeHosts{}, map[string][]*group{}
	for _, h := range a.list.hosts {
		listing := namesOf(byPrecedence(h.groups))
		if byListing[listing] == nil {
			byListing[listing] = a.list.groupsOf(h)
		}
		like := &likeHosts{groups: byListing[listing], vars: h.vars}
		if h.name == "localhost" && like.kind() == "" && !like.in("OSEv3") {
			h.place.Skip("localhost is the machine that runs Ansible, which is in none of muster's groups")
			continue
		}
		key := namesOf(like.groups)
		for _, name := range slices.Sorted(maps.Keys(h.vars)) {
			if a.suitsARole(h.vars[name]) {
				key += "\n" + name + "=" + h.vars[name].Fingerprint()
			} else {
				delete(h.vars, name)
			}
		}
		if byKey[key] == nil && len(sets) == maxRoles {
			h.place.Fail("hosts that differ in groups or variables each need a role, and this is past the limit of %d; "+
				"take out the variables that differ, or import fewer hosts", maxRoles)
			return nil
		} else if byKey[key] == nil {
			byKey[key], sets = like, append(sets, like)
		}
		byKey[key].hosts = append(byKey[key].hosts, h)
	}
	return sets
}

func namesOf(groups []*group) string {
	return strings.Join(importer.Each(groups, func(g *group) string { return g.name }), "\n")
}

// suitsARole lists a host's variable that is to be left out.
func (a *inventory) suitsARole(s *setting) bool {
	suits, known := a.suits[s]
	switch {
	case known:
	case slices.Contains(reportedAddresses, s.Key):
		s.Skip("muster's inventory has the address that the server reports")
	case s.Key == "ansible_connection" && s.Text == "local":
		s.Skip("muster reaches each server by SSH")
	default:
		suits = !s.SkipIfSecret()
	}
	a.suits[s] = suits
	return suits
}

// adoptionKeys describes the inventory's hosts as servers that exist.
func (a *inventory) adoptionKeys(sets []*likeHosts) *yaml.Node {
	domain := commonDomain(sets)
	if domain != "" {
		a.warnOfShorterNames()
	}
	a.warnOfAnotherFirst("masters", sets, domain)
	a.warnOfAnotherFirst("etcd", sets, domain)
	// Unless some role is of the type etcd, muster takes the masters for etcd's members.
	ownEtcd := slices.ContainsFunc(sets, func(like *likeHosts) bool { return like.runsEtcd() != (like.kind() == rolekind.Master) })
	taken := map[string]bool{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(a.list.groups)), slices.Collect(maps.Keys(a.groups))) {
		taken[importer.SnakeCase(strings.ToLower(name))] = true
	}
	roles := importer.Each(sets, func(like *likeHosts) *yaml.Node { return a.adoptedRole(like, domain, ownEtcd, taken) })
	network := importer.Keys("name", "nodes", "cidr", importer.Placeholder("the range of the servers' addresses"))
	provider := importer.Commented("The servers exist. After apply, \"muster adopt ROLE NAME\" prints each one's join file.", importer.Always(nil))
	return importer.ClusterFile(a.clusterName(), domain, importer.Keys("none", provider),
		"apiPort", a.variable("openshift_master_api_port").CopyNumber(),
		"networks", []any{network},
		"roles", importer.Commented("Hosts with the same groups and variables share a role.", roles),
	)
}

func (a *inventory) adoptedRole(like *likeHosts, domain string, ownEtcd bool, taken map[string]bool) *yaml.Node {
	kind, place := like.kind(), like.hosts[0].place
	var nodeGroup *yaml.Node
	if s := like.vars[nodeGroupVariable]; s != nil && kind != "" {
		nodeGroup = importer.Node(a.resolve(s))
		delete(like.vars, nodeGroupVariable)
	}
	hostType := ""
	if ownEtcd && like.runsEtcd() {
		hostType = "etcd"
	} else if kind == "" && like.in("lb") {
		hostType = "lb"
	}
	if kind == rolekind.Master && !like.in("nodes", "new_nodes") {
		place.Warn("this master is not among the nodes, and in muster's inventory every master is")
	}
	var groups []string
	for _, g := range like.groups {
		switch implied := g.name == hostType || g.name == "etcd" || g.name == "OSEv3" && (kind != "" || hostType != ""); {
		case strings.HasPrefix(g.name, "new_"):
			g.place.Skip("muster finds out by itself which servers are new")
		case implied || g.name == "ungrouped" || slices.Contains(kindGroups, g.name):
		case !keepsItsVariables(g.name):
			g.place.Skip("muster has a group of this name itself, or cannot have one; its variables go to its hosts' roles")
		default:
			groups = append(groups, g.name)
		}
	}
	names := importer.Each(like.hosts, func(h *host) *yaml.Node { return h.adoptedName(domain) })
	variables := slices.SortedFunc(maps.Values(like.vars), func(x, y *setting) int { return cmp.Compare(x.Key, y.Key) })
	return place.Gives(importer.Keys(
		"name", unusedName(roleStem(kind, nodeGroup, append([]string{hostType}, groups...)), taken),
		"kind", kind,
		"count", 0,
		"adopted", names,
		"nodeGroup", nodeGroup,
		"hostType", hostType,
		"inventory", importer.Keys("groups", groups, "vars", importer.CopyVariables(variables)),
	))
}

// roleStem names a role for its kind, or for the first of its groups that says what it does.
func roleStem(kind rolekind.Kind, nodeGroup *yaml.Node, groups []string) string {
	if kind == rolekind.Worker && nodeGroup != nil && strings.Contains(nodeGroup.Value, "infra") {
		return "infra"
	} else if kind != "" {
		return string(kind)
	}
	for _, group := range groups {
		if stem := importer.SnakeCase(group); group != "OSEv3" && len(stem) < 40 && stem != "" && stem[0] != '_' {
			return stem + "_server"
		}
	}
	return "server"
}

// unusedName keeps a role's group apart from the operator's groups, and from other roles'.
func unusedName(stem string, taken map[string]bool) string {
	name := stem
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s_%d", stem, n)
	}
	taken[name] = true
	return name
}

// hostName leaves out addresses, whose last part is a number.
var hostName = text.NewPattern(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*([a-z0-9][a-z0-9-]*)?[a-z]([a-z0-9-]*[a-z0-9])?$`)

// dnsName returns a host's name as DNS has it, or "" if the inventory knows it by something else.
func (h *host) dnsName() string {
	name := strings.TrimSuffix(strings.ToLower(h.name), ".")
	if !hostName.MatchString(name) || name == "localhost" {
		return ""
	}
	return name
}

// commonDomain returns the longest that all names with a dot end in, unless two hosts would be namesakes without it.
func commonDomain(sets []*likeHosts) string {
	var domains []string
	names := map[string]bool{}
	for _, like := range sets {
		for _, h := range like.hosts {
			names[h.dnsName()] = true
			if _, domain, found := strings.Cut(h.dnsName(), "."); found {
				domains = append(domains, domain)
			}
		}
	}
	common := cmp.Or(domains...)
	for _, domain := range domains {
		for common != "" && !strings.HasSuffix("."+domain, "."+common) {
			_, common, _ = strings.Cut(common, ".")
		}
	}
	for name := range names {
		if short, found := strings.CutSuffix(name, "."+common); found && names[short] {
			return ""
		}
	}
	return common
}

func (h *host) adoptedName(domain string) *yaml.Node {
	if h.dnsName() == "" {
		h.place.Warn("muster adopts a server by its host name, and this is none; the cluster file has a placeholder for it")
		return importer.Placeholder("the server's host name, without the domain")
	}
	return h.place.Gives(strings.TrimSuffix(h.dnsName(), "."+domain))
}

// warnOfShorterNames is about the expressions whose value changes once hosts are listed without their domain.
func (a *inventory) warnOfShorterNames() {
	readsNames := func(name string) bool { return name == "inventory_hostname" || name == "groups" || name == "hostvars" }
	for _, s := range a.allVariables() {
		if slices.ContainsFunc(s.Names(), readsNames) {
			s.Warn("this reads hosts' names, which have no domain in muster's inventory; add it where it is needed")
		}
	}
}

// warnOfAnotherFirst is about a group whose first host has the certificate authority. muster lists adopted servers by name.
func (a *inventory) warnOfAnotherFirst(group string, sets []*likeHosts, domain string) {
	g := a.list.groups[group]
	if g == nil || g.first == nil {
		return
	}
	short := func(h *host) string { return strings.TrimSuffix(h.dnsName(), "."+domain) }
	isEarlier := func(h *host) bool { return h.dnsName() != "" && short(h) < short(g.first) }
	if slices.ContainsFunc(sets, func(like *likeHosts) bool { return like.in(group) && slices.ContainsFunc(like.hosts, isEarlier) }) {
		g.first.place.Warn("this host is the first of %s, where the playbooks look for the certificate authority, "+
			"and muster lists the hosts by name; before a playbook runs, check that the first by name has its files too", group)
	}
}
