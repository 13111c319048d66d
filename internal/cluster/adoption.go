package cluster

import (
	"reflect"
	"slices"

	"github.com/muster/muster/internal/setting"
)

// None makes nothing and needs no credentials. Every node of the cluster is an adopted server.
type None struct{}

// Adoption holds a role's keys for servers that muster did not make.
type Adoption struct {
	// Adopted names existing servers that belong to the role, besides its count. muster never deletes, rebuilds or reboots one.
	// "muster adopt" adds a name, and "muster remove" takes one out.
	Adopted []string `json:"adopted,omitempty" public:"true"`
	// AdoptedSteps names the role's steps that its adopted servers run, such as hosts or firewall. Default: none.
	AdoptedSteps []string `json:"adoptedSteps,omitempty" public:"true"`
	// AdoptedExec lets "muster exec" run commands, as root, on the role's adopted servers.
	AdoptedExec bool `json:"adoptedExec,omitempty"`
}

// AdoptedIndex is the index of every adopted node: it has a name of its own, and no place in the role's count.
const AdoptedIndex = -1

// AdoptableSteps lists the values of adoptedSteps, sorted. A step's key in package setting names it in the tag "adoptable".
// The other steps need user-data, an address or a volume that muster gave.
func AdoptableSteps() []string {
	steps := []string{"health", "hosts", "ignition", "ports", "units"} // these have no key there
	for _, keys := range []reflect.Type{reflect.TypeFor[setting.Prepare](), reflect.TypeFor[setting.Steps]()} {
		for key := range keys.Fields() {
			if name, adoptable := key.Tag.Lookup("adoptable"); adoptable {
				steps = append(steps, name)
			}
		}
	}
	slices.Sort(steps)
	return steps
}

// Adopted reports whether the node is a server that muster did not make.
func (n Node) Adopted() bool { return n.Index == AdoptedIndex }

// AllNodes is Nodes with each role's adopted servers ahead of its others, by name.
func (s *Spec) AllNodes() []Node {
	var all []Node
	made := s.Nodes()
	for r := range s.Roles {
		role := &s.Roles[r]
		for _, name := range slices.Sorted(slices.Values(role.Adopted)) {
			all = append(all, Node{Name: name, Role: role, Index: AdoptedIndex})
		}
		for ; len(made) > 0 && made[0].Role == role; made = made[1:] {
			all = append(all, made[0])
		}
	}
	return all
}

// HasAdopted reports whether any role has an adopted server.
func (s *Spec) HasAdopted() bool {
	return slices.ContainsFunc(s.Roles, func(r Role) bool { return len(r.Adopted) > 0 })
}
