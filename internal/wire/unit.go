package wire

// UnitReport is one unit that the node's config enables.
type UnitReport struct {
	Name string `json:"name"`
	// State is systemd's, as in "active (running)", or "not started" on a process node.
	State  string `json:"state"`
	Failed bool   `json:"failed,omitempty"`
	// Journal has the last lines of a failed unit.
	Journal []string `json:"journal,omitempty"`
}
