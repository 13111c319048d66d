package cluster

// Ansible holds the operator's own part of the inventory, for the cluster or for a role.
type Ansible struct {
	// Groups are joined by every host of the cluster, or of the role.
	Groups []string `json:"groups,omitempty"`
	// Vars are given to every host of the cluster, or of the role. The role's win.
	Vars map[string]Data `json:"vars,omitempty"`
}

// Inventory holds the cluster's keys for Ansible.
type Inventory struct {
	Ansible
	// Style is the default of "muster inventory --style": tripleo, openshift-ansible or launcher.
	Style string `json:"style,omitempty"`
	// GroupVars has the variables of any group, such as OSEv3.
	GroupVars map[string]map[string]Data `json:"groupVars,omitempty"`
}
