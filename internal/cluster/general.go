package cluster

import "slices"

// generalNames are those of OpenShift's groups that a role may take in a cluster with nothing of OpenShift.
var generalNames = []string{etcdGroup, "nodes", "masters", "workers", "bootstrap"}

// IsGeneral reports whether a role's name is only a name, and never one of OpenShift's host types.
//
// A file with no key of OpenShift's may still count on the ports and groups that a name such as lb or master brings. So it must
// also say something that no such file could: the style plain, a quorum, or one of generalNames.
func (s *Spec) IsGeneral() bool {
	says := s.Inventory.Style == StylePlain
	for i := range s.Roles {
		says = says || s.Roles[i].Quorum || slices.Contains(generalNames, s.Roles[i].Name)
	}
	return says && s.openShiftPart() == ""
}

// openShiftPart names something that makes the cluster OpenShift's, or returns "".
func (s *Spec) openShiftPart() string {
	if namesOpenShift(s.Inventory.Groups) {
		return "inventory.groups"
	}
	for i := range s.Roles {
		if role := &s.Roles[i]; RunsOpenShift(s, role) {
			return "role " + role.Name
		}
	}
	if cloud := s.Provider.OpenStack; cloud != nil && (cloud.Flannel != nil || cloud.Kuryr != nil) {
		return "the pod network"
	}
	return ""
}

// hasTypeGroup reports whether a role's host type puts it in a group.
func (s *Spec) hasTypeGroup(role *Role, group string) bool {
	return role.TypeGroup() == group && !s.IsGeneral()
}
