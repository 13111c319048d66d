package cluster

// OpenStack makes each node a Nova server.
type OpenStack struct {
	// Cloud is an entry of the daemon's clouds.yaml. Without it, the daemon's OS_* variables apply.
	Cloud string `json:"cloud,omitempty"`
}

// NetworkCloud holds a network's OpenStack keys.
type NetworkCloud struct{}

// RoleCloud holds a role's OpenStack keys.
type RoleCloud struct {
	Flavor  Flavor `json:"flavor,omitzero"`
	KeyName string `json:"keyName,omitempty"`
	// AvailabilityZone spreads the role's nodes over its entries, by index.
	AvailabilityZone []string `json:"availabilityZone,omitempty"`
	Volume           Volume   `json:"volume,omitzero"`
}

// Flavor picks a flavor. Plain text in the file sets Name, which may also be an id.
type Flavor struct {
	Name string `json:"name,omitempty"`
}

func (f *Flavor) setShorthand(text string) { f.Name = text }

// Volume is a node's data volume. With no size, the node has none.
type Volume struct {
	// Size is in GB.
	Size int `json:"size,omitempty"`
}

func defaultOpenStack(*Spec) {}

func validateOpenStack(*Spec, *problems) {}
