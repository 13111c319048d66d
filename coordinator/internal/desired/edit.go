package desired

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// edit returns the State after a command has changed a copy of the spec. change returns the roles whose nodes it changed.
func (s State) edit(change func(*cluster.Spec) (roles []string, err error)) (State, error) {
	bundle := &cluster.Bundle{Files: s.Bundle.Files, Env: s.Bundle.Env}
	data, err := json.Marshal(s.Spec())
	if err == nil {
		err = json.Unmarshal(data, &bundle.Spec)
	}
	if err != nil {
		return State{}, err
	}
	roles, err := change(&bundle.Spec)
	next := s.With(bundle)
	next.Edited = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Edited, roles))))
	return next, err
}

// Scaled returns the State with another count for a role. Scaling down drops its highest indexes.
func (s State) Scaled(name string, count int) (State, error) {
	return s.edit(func(spec *cluster.Spec) ([]string, error) {
		role, err := FindRole(spec, name)
		if err != nil || role.Count == count {
			return nil, err
		}
		role.Count = count
		return []string{role.Name}, nil
	})
}

// Without returns the State that lacks these nodes. Their indexes are skipped from then on, so no other node changes.
func (s State) Without(names []string) (State, error) {
	return s.edit(func(spec *cluster.Spec) (roles []string, _ error) {
		nodes, err := Pick(spec.AllNodes(), names)
		for _, node := range nodes {
			roles = append(roles, node.Role.Name)
			if node.Adopted() {
				node.Role.Adopted = slices.DeleteFunc(node.Role.Adopted, func(name string) bool { return name == node.Name })
				continue
			}
			node.Role.Count--
			node.Role.SkipIndexes = slices.Sorted(slices.Values(append(node.Role.SkipIndexes, node.Index)))
		}
		return roles, err
	})
}

// Pick returns the named nodes, each once.
func Pick(nodes []cluster.Node, names []string) (picked []cluster.Node, _ error) {
	byName := map[string]cluster.Node{}
	for _, node := range nodes {
		byName[node.Name] = node
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		node, found := byName[name]
		if !found {
			return nil, api.WithKind(client.ErrNotFound, fmt.Errorf("the spec has no node %q: muster nodes lists them", name))
		}
		picked = append(picked, node)
	}
	return picked, nil
}

func roleNames(spec *cluster.Spec) (names []string) {
	for _, role := range spec.Roles {
		names = append(names, role.Name)
	}
	return names
}

// FindRole returns a role that an operator has named. It ignores case, as commands do.
func FindRole(spec *cluster.Spec, name string) (*cluster.Role, error) {
	for i, role := range spec.Roles {
		if strings.EqualFold(role.Name, name) {
			return &spec.Roles[i], nil
		}
	}
	return nil, api.WithKind(client.ErrNotFound, fmt.Errorf("there is no role %q: the roles are %s", name, strings.Join(roleNames(spec), ", ")))
}

// Undone says what a file's spec would undo of the commands that have edited the stored one since the last apply.
func (s State) Undone(file *cluster.Spec) (undone []string) {
	for _, name := range s.Edited {
		stored, _ := FindRole(s.Spec(), name)
		written, err := FindRole(file, name)
		if stored == nil || err != nil {
			continue
		}
		if has, gets := describeCount(stored), describeCount(written); has != gets {
			undone = append(undone, fmt.Sprintf("role %s has %s, and the file says %s", name, has, gets))
		}
	}
	return append(undone, s.undoneAdoptions(file)...)
}

// describeCount says which nodes a role has.
func describeCount(role *cluster.Role) string {
	description := fmt.Sprint("count ", role.Count)
	if len(role.SkipIndexes) > 0 {
		description += fmt.Sprint(" and skipIndexes ", slices.Sorted(slices.Values(role.SkipIndexes)))
	}
	return description
}
