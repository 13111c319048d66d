package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

// prefix starts the variables of openshift-ansible's OpenStack role.
const prefix = "openshift_openstack_"

// inventory is what Ansible would read: inventories, group_vars and host_vars.
type inventory struct {
	*job
	// groups has each group's variables from group_vars and, once they are joined, from the inventories.
	groups map[string]*setting
	list   *hostList
	// suits remembers which of the hosts' variables a role can have.
	suits map[*setting]bool
}

// OpenShiftAnsible imports inventories and their variables. Within a group, a later file's variable replaces an earlier one's.
func OpenShiftAnsible(files []File) (Result, error) {
	j := newJob()
	a := &inventory{job: j, groups: map[string]*setting{}, list: newHostList(j), suits: map[*setting]bool{}}
	for _, f := range files {
		if f.Host == "" {
			a.add(f)
		}
	}
	for _, f := range files {
		if f.Host != "" {
			a.addHostVars(f)
		}
	}
	a.list.rankGroups()
	if err := a.err(); err != nil {
		return Result{}, err
	}
	a.markSecrets(a.allVariables())
	a.dropOverridden()
	sets := a.sortHosts()
	a.settleVariables(sets)
	if err := a.err(); err != nil {
		return Result{}, err
	} else if len(a.groups) == 0 && len(sets) == 0 {
		return Result{}, a.nothingFound()
	}
	entries, unset := a.nodeKeys(sets)
	entries = append(entries, entry{"inventory", keys(
		entry{"style", word(cluster.StyleOpenShiftAnsible)},
		entry{"openshiftRelease", a.release(a.quietly)},
		entry{"unset", commented("The servers keep the names and labels that they have.", words(unset))},
		entry{"groupVars", commented("Ansible works out the expressions. Give it the passwords as before, from group_vars or with -e.", a.groupVars())},
	)})
	return a.finish(keys(entries...), "openshift-ansible's files")
}

// nodeKeys describes the servers: those that the inventory lists, or else those that the OpenStack role would make.
// It also returns those of muster's variables that do not suit them.
func (a *inventory) nodeKeys(sets []*likeHosts) (entries []entry, unset []string) {
	variables := a.entries(a.groups["all"])
	first := slices.IndexFunc(variables, func(s *setting) bool { return strings.HasPrefix(s.Key, prefix) })
	hasNodes := slices.ContainsFunc(sets, func(like *likeHosts) bool { return like.kind() != "" })
	switch {
	case first >= 0 && hasNodes:
		a.warn(variables[first], "the inventory's hosts are adopted; to have muster make servers instead, import group_vars alone")
	case first >= 0:
		for _, like := range sets {
			for _, h := range like.hosts {
				a.skip(h.place, "this host is no master or node; to adopt it, add it to a role's adopted")
			}
		}
		return a.serverKeys(), nil
	case len(sets) == 0:
		const missing = "these files describe no servers; import them together with the inventory, or group_vars/all.yml"
		unknown := []entry{{"networks", placeholder(missing)}, {"roles", placeholder(missing)}}
		return append(preamble(a.clusterName(), nil, onOpenStack(nil)), unknown...), nil
	}
	return a.adoptionKeys(sets), namingVariables
}

func (a *inventory) add(f File) {
	if saved, _ := text.Saved(f.Data); f.Inventory && isINI(saved) {
		a.list.addINI(f)
		return
	}
	document := a.readVariables(f)
	switch {
	case document == nil:
		return
	case f.Inventory:
		for _, s := range document.children {
			a.list.addYAML(s)
		}
		return
	case document.hasAny([]string{"parameter_defaults", "resource_registry"}):
		a.fail(document, `this is a Heat environment; use "muster import tripleo"`)
	case document.Entry("_meta") != nil:
		a.fail(document, `this is what an inventory script prints; import the output of "ansible-inventory --list --yaml" instead`)
	case f.Group == "":
		a.warn(document, "the file's name is no group's, so its variables are taken for those of all")
	}
	if group := cmp.Or(f.Group, "all"); a.groups[group] == nil {
		a.groups[group] = document
	} else {
		merge(a.groups[group], document, a.replace)
	}
}

func (a *inventory) readVariables(f File) *setting {
	document := a.read(f, yamldoc.VaultTag, yamldoc.UnsafeTag)
	if document != nil && !document.isMap() {
		a.fail(document, `expected variables, each as "name: value", or an inventory with its hosts in groups`)
		return nil
	}
	return document
}

func (a *inventory) addHostVars(f File) {
	h := a.list.byName[f.Host]
	if h == nil {
		whole := &setting{Value: &yamldoc.Value{}, file: f.Name}
		a.skip(whole, "no inventory among the files lists this host")
		return
	}
	a.list.setHostVariables(h, a.entries(a.readVariables(f)))
}

// usual has the role's defaults, without their prefix.
var usual = map[string]string{
	"stack_name": "openshift-cluster", "clusterid": "openshift", "public_dns_domain": "example.com",
	"num_masters": "1", "num_infra": "1", "num_nodes": "1", "num_etcd": "0", "num_cns": "0",
	"master_hostname": "master", "infra_hostname": "infra-node", "node_hostname": "app-node", "cns_hostname": "cns", "etcd_hostname": "etcd", "lb_hostname": "lb",
	"docker_volume_size": "15", "etcd_volume_size": "2", "lb_volume_size": "5",
	"keypair_name": "openshift", "user": "openshift", "subnet_cidr": "192.168.99.0/24",
}

// lookUp returns a variable as it is written. Servers are made on localhost, which sees only those of all;
// the variables that the hosts read too are OSEv3's first.
func (a *inventory) lookUp(name string) *setting {
	short, isOwn := strings.CutPrefix(name, prefix)
	groups := []string{"OSEv3", "all"}
	if isOwn {
		groups = groups[1:]
	}
	for _, group := range groups {
		if s := a.groups[group].peek(name); s != nil {
			return s
		}
	}
	if value, ok := usual[short]; ok && isOwn {
		return assumed(value)
	}
	return nil
}

func (a *inventory) variable(name string) *setting { return a.resolve(a.lookUp(name)) }

// quietly returns a variable if it can be worked out, and says nothing if it cannot.
func (a *inventory) quietly(name string) *setting {
	s, budget := a.lookUp(name), maxReferences
	if s == nil {
		return nil
	}
	return a.substitute(s, &budget)
}

// own returns the first of the role's variables that is set, and leaves the rest unread.
func (a *inventory) own(names ...string) *setting {
	for _, name := range names {
		if s := a.variable(prefix + name); s != nil {
			return s
		}
	}
	return nil
}

// groupVars has every variable but those of the role that became keys, unless an expression reads them.
func (a *inventory) groupVars() *yaml.Node {
	names := slices.Sorted(maps.Keys(a.groups))
	var all []*setting
	for _, name := range names {
		all = append(all, a.groups[name].children...)
	}
	becameKey := func(s *setting) bool { return s.done && strings.HasPrefix(s.Key, prefix) }
	var read []string
	for _, s := range all {
		if !becameKey(s) {
			read = append(read, s.names()...)
		}
	}
	needed := map[*setting]bool{}
	for _, s := range reachable(all, read) {
		needed[s] = true
	}
	var entries []entry
	for _, name := range names {
		var kept []*setting
		for _, s := range a.groups[name].children {
			switch {
			case becameKey(s) && !needed[s]:
				continue
			case s.Key == prefix+"provision_user_commands" && len(s.children) > 0:
				a.skip(s, "put the commands in a script, and name that in userData")
				continue
			case !s.done && strings.HasPrefix(s.Key, prefix) && !a.holdsSecret(s):
				a.skip(s, "it sets no key of muster's, and is kept only as a variable")
			}
			kept = append(kept, s)
		}
		entries = append(entries, entry{name, a.from(a.groups[name], a.copyVariables(kept))})
	}
	return keys(entries...)
}
