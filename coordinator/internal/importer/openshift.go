package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/yamldoc"
	"github.com/muster/muster/pkg/cluster"
)

// prefix starts the variables of openshift-ansible's OpenStack role.
const prefix = "openshift_openstack_"

// inventory is a set of group_vars.
type inventory struct {
	*job
	groups map[string]*setting
}

// OpenShiftAnsible imports group_vars. Within a group, a later file's variable replaces an earlier one's.
func OpenShiftAnsible(files []File) (Result, error) {
	a := &inventory{job: newJob(), groups: map[string]*setting{}}
	for _, f := range files {
		a.add(f)
	}
	if err := a.err(); err != nil {
		return Result{}, err
	} else if len(a.groups) == 0 {
		return Result{}, a.nothingFound()
	}
	var entries []entry
	if slices.ContainsFunc(a.entries(a.groups["all"]), func(s *setting) bool { return strings.HasPrefix(s.Key, prefix) }) {
		entries = a.serverKeys()
	} else {
		const missing = "these files describe no servers; import them together with group_vars/all.yml"
		entries = append(preamble(a.clusterName(), nil, nil), entry{"networks", placeholder(missing)}, entry{"roles", placeholder(missing)})
	}
	entries = append(entries, entry{"inventory", keys(
		entry{"style", word(cluster.StyleOpenShiftAnsible)},
		entry{"groupVars", commented("Ansible works out the expressions. Give it the passwords as before, from group_vars or with -e.", a.groupVars())},
	)})
	return a.finish(keys(entries...), "openshift-ansible's group_vars")
}

func (a *inventory) add(f File) {
	document := a.read(f, yamldoc.VaultTag, yamldoc.UnsafeTag)
	switch {
	case document == nil:
		return
	case !document.isMap():
		a.fail(document, `expected variables, each as "name: value"; for an INI inventory, move its variables to group_vars/OSEv3.yml`)
		return
	case document.hasAny([]string{"parameter_defaults", "resource_registry"}):
		a.fail(document, `this is a Heat environment; use "muster import tripleo"`)
	case f.Group == "":
		a.warn(document, "the file's name is no group's, so its variables are taken for those of all")
	}
	if group := cmp.Or(f.Group, "all"); a.groups[group] == nil {
		a.groups[group] = document
	} else {
		merge(a.groups[group], document, a.replace)
	}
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
		if i := slices.IndexFunc(a.entries(a.groups[group]), func(s *setting) bool { return s.Key == name }); i >= 0 {
			return a.groups[group].children[i]
		}
	}
	if value, ok := usual[short]; ok && isOwn {
		return assumed(value)
	}
	return nil
}

func (a *inventory) variable(name string) *setting { return a.resolve(a.lookUp(name)) }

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
	a.markSecrets(all)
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
