package cluster

import "time"

// Prepare holds a role's keys for the steps that ready a host for its Ignition config.
type Prepare struct {
	// StepTimeout is the deadline of each step other than ignition.
	StepTimeout Duration `json:"stepTimeout,omitempty"`
}

func defaultPrepare(role *Role) {
	if role.StepTimeout == 0 {
		role.StepTimeout = Duration(10 * time.Minute)
	}
}

func validatePrepare(_ *Spec, _ *Role, path string, _ *problems) {}
