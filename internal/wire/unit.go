package wire

import "slices"

// UnitReport is one unit that the node's config would have running after a boot.
type UnitReport struct {
	Name string `json:"name"`
	// Step is the one that started the unit, and watches it. An earlier agent leaves it out.
	Step string `json:"step,omitempty"`
	// State is systemd's, as in "active (running)", or "not started" on a process node.
	State string `json:"state"`
	// Failed makes the node failed. Inactive is set too if the unit is only not running, and has met no error.
	Failed   bool       `json:"failed,omitempty"`
	Inactive Inactivity `json:"inactive,omitempty"`
	// Pending says that the unit is starting, stopping or restarting. The node is configuring meanwhile.
	Pending bool `json:"pending,omitempty"`
	// Journal has the last lines of a failed unit.
	Journal []string `json:"journal,omitempty"`
}

// Inactivity is why a unit that should be running is not.
type Inactivity string

// The reasons.
const (
	// UnitStopped means that systemd was asked to stop it. New settings leave it stopped.
	UnitStopped Inactivity = "stopped"
	// UnitExited means that its process ended by itself, or on a signal that systemd takes for a clean end.
	UnitExited     Inactivity = "exited"
	UnitNotStarted Inactivity = "not-started"
)

// HasStoppedUnit reports whether someone has stopped a unit that should be running.
func (r Report) HasStoppedUnit() bool {
	return slices.ContainsFunc(r.Units, func(u UnitReport) bool { return u.Inactive == UnitStopped })
}

// OnlyInactiveUnits reports whether some units are not running, and nothing else is wrong.
func (r Report) OnlyInactiveUnits() bool {
	return !r.HasError() && slices.ContainsFunc(r.Units, func(u UnitReport) bool { return u.Inactive != "" })
}

// HasError reports whether anything is wrong besides inactive units.
func (r Report) HasError() bool {
	return r.Trouble != "" ||
		slices.ContainsFunc(r.Steps, func(s StepReport) bool { return s.State == StepFailed }) ||
		slices.ContainsFunc(r.Units, func(u UnitReport) bool { return u.Failed && u.Inactive == "" })
}
