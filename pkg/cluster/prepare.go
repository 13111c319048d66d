package cluster

// Prepare holds a role's keys for the steps that ready a host for its Ignition config.
type Prepare struct {
	// StepTimeout is the deadline of each step other than ignition.
	StepTimeout Duration `json:"stepTimeout,omitempty"`
}

func defaultPrepare(*Role) {}

func validatePrepare(_ *Spec, _ *Role, path string, _ *problems) {}
