// Package ansible imports openshift-ansible's inventories, group_vars and host_vars.
package ansible

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/coordinator/internal/profile/importer"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

type setting = importer.Setting

// inventory is what Ansible would read: inventories, group_vars and host_vars.
type inventory struct {
	*variables
	list *hostList
	// suits remembers which of the hosts' variables a role can have.
	suits map[*setting]bool
}

// Import makes a cluster file of inventories and their variables. Within a group, a later file's variable replaces an earlier one's.
func Import(files []importer.File) (importer.Result, error) {
	j := importer.NewJob()
	a := &inventory{
		variables: &variables{job: j, groups: map[string]*setting{}},
		list:      &hostList{job: j, byName: map[string]*host{}, groups: map[string]*group{}},
		suits:     map[*setting]bool{},
	}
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
	if err := j.Err(); err != nil {
		return importer.Result{}, err
	}
	importer.MarkSecrets(a.allVariables())
	a.dropOverridden()
	sets := a.sortHosts()
	a.settleVariables(sets)
	if err := j.Err(); err != nil {
		return importer.Result{}, err
	} else if len(a.groups) == 0 && len(sets) == 0 {
		return importer.Result{}, j.NothingFound()
	}
	file, unset := a.nodeKeys(sets)
	file.Content = append(file.Content, importer.Keys("inventory", importer.Keys(
		"style", cluster.StyleOpenShiftAnsible,
		"openshiftRelease", importer.Release(a.quietly),
		"unset", importer.Commented("The servers keep the names and labels that they have.", unset),
		"groupVars", importer.Commented("Ansible works out the expressions. Give it the passwords as before, from group_vars or with -e.", a.groupVars()),
	)).Content...)
	return j.Finish(file, "openshift-ansible's files")
}

// nodeKeys describes the servers: those that the inventory lists, or else those that the OpenStack role would make.
// It also returns those of muster's variables that do not suit them.
func (a *inventory) nodeKeys(sets []*likeHosts) (file *yaml.Node, unset []string) {
	variables := a.groups["all"].Entries()
	first := slices.IndexFunc(variables, func(s *setting) bool { return strings.HasPrefix(s.Key, prefix) })
	hasNodes := slices.ContainsFunc(sets, func(like *likeHosts) bool { return like.kind() != "" })
	switch {
	case first >= 0 && hasNodes:
		variables[first].Warn("the inventory's hosts are adopted; to have muster make servers instead, import group_vars alone")
	case first >= 0:
		for _, like := range sets {
			for _, h := range like.hosts {
				h.place.Skip("this host is no master or node; to adopt it, add it to a role's adopted")
			}
		}
		return servers{a.variables}.keys(), nil
	case len(sets) == 0:
		const missing = "these files describe no servers; import them together with the inventory, or group_vars/all.yml"
		return importer.ClusterFile(a.clusterName(), nil, importer.OnOpenStack(nil),
			"networks", importer.Placeholder(missing), "roles", importer.Placeholder(missing)), nil
	}
	return a.adoptionKeys(sets), namingVariables
}

func (a *inventory) add(f importer.File) {
	if saved, _ := text.Saved(f.Data); f.Inventory && isINI(saved) {
		a.list.addINI(f)
		return
	}
	document := a.readVariables(f)
	switch {
	case document == nil:
		return
	case f.Inventory:
		for _, s := range document.Children {
			a.list.addYAML(s)
		}
		return
	case document.Has("parameter_defaults", "resource_registry"):
		document.Fail(`this is a Heat environment; use "muster import tripleo"`)
	case document.Has("_meta"):
		document.Fail(`this is what an inventory script prints; import the output of "ansible-inventory --list --yaml" instead`)
	case f.Group == "":
		document.Warn("the file's name is no group's, so its variables are taken for those of all")
	}
	if group := cmp.Or(f.Group, "all"); a.groups[group] == nil {
		a.groups[group] = document
	} else {
		a.groups[group].Merge(document.Children, importer.Replace)
	}
}

func (a *inventory) readVariables(f importer.File) *setting {
	document := a.job.Read(f, yamldoc.VaultTag, yamldoc.UnsafeTag)
	if document != nil && !document.IsMap() {
		document.Fail(`expected variables, each as "name: value", or an inventory with its hosts in groups`)
		return nil
	}
	return document
}

func (a *inventory) addHostVars(f importer.File) {
	h := a.list.byName[f.Host]
	if h == nil {
		a.job.Setting(f.Name, &yamldoc.Value{}).Skip("no inventory among the files lists this host")
		return
	}
	h.setVariables(a.readVariables(f).Entries())
}
