// Package selector picks nodes by name, role, phase and label.
package selector

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// Selector picks the nodes that have one of the names, one of the roles, one of the phases, and every label. An empty list allows all.
type Selector struct {
	Names, Roles, Phases []string
	// Labels are "key", "key=value" or "key!=value".
	Labels []string
}

// LabelsOf returns the labels of each role: the cluster's metadata, the role's, and its node labels. The later win.
func LabelsOf(spec *cluster.Spec) map[string]map[string]string {
	byRole := map[string]map[string]string{}
	for _, role := range spec.Roles {
		labels := map[string]string{}
		for _, layer := range []map[string]string{spec.Metadata, role.Metadata, role.NodeLabels} {
			maps.Copy(labels, layer)
		}
		byRole[role.Name] = labels
	}
	return byRole
}

// CheckPhase refuses a word that is no phase.
func CheckPhase(phase string) error {
	if !slices.Contains(api.Phases, phase) {
		return fmt.Errorf("there is no phase %q: the phases are %s", phase, strings.Trim(fmt.Sprint(api.Phases), "[]"))
	}
	return nil
}

// Check refuses what can only be a typing mistake, as that would quietly pick nothing. labels is from LabelsOf.
func (s Selector) Check(labels map[string]map[string]string) error {
	for _, phase := range s.Phases {
		if err := CheckPhase(phase); err != nil {
			return err
		}
	}
	roles := slices.Sorted(maps.Keys(labels))
	if len(roles) == 0 {
		return nil // nothing has been applied yet
	}
	for _, role := range s.Roles {
		if !hasFolded(roles, role) {
			return fmt.Errorf("there is no role %q: the roles are %s", role, strings.Join(roles, ", "))
		}
	}
	for _, term := range s.Labels {
		key, _, _ := strings.Cut(term, "=")
		key = strings.TrimSuffix(key, "!")
		if !slices.ContainsFunc(roles, func(role string) bool { return holds(key, labels[role]) }) {
			return fmt.Errorf("no role has the label %q: labels are a role's metadata and nodeLabels", key)
		}
	}
	return nil
}

// Pick returns the nodes that match, in their order.
func (s Selector) Pick(nodes []client.Node, labels map[string]map[string]string) []client.Node {
	names := plan.SetOf(s.Names)
	return slices.DeleteFunc(slices.Clone(nodes), func(n client.Node) bool {
		return (len(names) > 0 && !names[n.Name]) ||
			(len(s.Roles) > 0 && !hasFolded(s.Roles, n.Role)) ||
			(len(s.Phases) > 0 && !slices.Contains(s.Phases, n.Phase)) ||
			slices.ContainsFunc(s.Labels, func(term string) bool { return !holds(term, labels[n.Role]) })
	})
}

func hasFolded(list []string, word string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, word) })
}

func holds(term string, labels map[string]string) bool {
	key, wanted, compares := strings.Cut(term, "=")
	key, negated := strings.CutSuffix(key, "!")
	value, has := labels[key]
	return (has && (!compares || value == wanted)) != negated
}
