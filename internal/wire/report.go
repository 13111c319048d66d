package wire

import "time"

// ContainerState is the state of the node container.
type ContainerState string

// The states of the node container. Stopped is any container that exists and does no work, so also one that is paused or
// restarting. Unknown means that Docker does not answer.
const (
	Unknown ContainerState = "unknown"
	Absent  ContainerState = "absent"
	Stopped ContainerState = "stopped"
	Running ContainerState = "running"
)

// NodeContainer is the first of the role's container names that exists. It has no name when absent.
type NodeContainer struct {
	Name  string         `json:"name"`
	State ContainerState `json:"state"`
}

func (c NodeContainer) String() string {
	if c.Name == "" {
		return string(c.State)
	}
	return c.Name + " " + string(c.State)
}

// Report is the detail behind a node's summary. It travels only on the uplink.
type Report struct {
	AgentVersion string  `json:"agentVersion"`
	AgentSHA256  string  `json:"agentSHA256,omitempty"`
	Upgrade      Upgrade `json:"upgrade,omitzero"`
	Levels       Levels  `json:"levels,omitzero"`
	// UserData is when cloud-init wrote the agent's config, by the node's clock. A process node has none.
	UserData time.Time    `json:"userData,omitzero"`
	Steps    []StepReport `json:"steps,omitempty"`
	Units    []UnitReport `json:"units,omitempty"`
	// Drift is nil for a node that has not been checked.
	Drift *Drift `json:"drift,omitempty"`
	// HostKeys are sshd's public keys, each as its type and its base64.
	HostKeys []string `json:"hostKeys,omitempty"`
	// VolumePath is the data volume's link under /dev/disk/by-id, once the node has found it.
	VolumePath string `json:"volumePath,omitempty"`
	// VolumeSize is that of the Directory which the steps refer to. An agent that cannot grow a file system sends none.
	VolumeSize int `json:"volumeSize,omitempty"`
	// Warnings are what is wrong on the node now, and does not keep it from being ready.
	Warnings []Warning `json:"warnings,omitempty"`
	// Trouble says why the node cannot take up the assignment that it was sent.
	Trouble string `json:"trouble,omitempty"`
}

// Warning is a lasting fault that only the operator can mend. It goes by itself once the fault has.
type Warning struct {
	// ID names the kind of fault, such as "hostname" or "firewall".
	ID      string `json:"id"`
	Message string `json:"message"`
	Advice  string `json:"advice"`
}

// StepState is how far a step has come.
type StepState string

// The states of a step.
const (
	StepPending StepState = "pending"
	StepRunning StepState = "running"
	StepWaiting StepState = "waiting"
	StepDone    StepState = "done"
	StepFailed  StepState = "failed"
)

// StepReport is one step that the role configures. The times are by the node's clock.
type StepReport struct {
	Name     string    `json:"name"`
	State    StepState `json:"state"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	// Message says what the step waits for, why it failed, or what it left out.
	Message string `json:"message,omitempty"`
	// Log has the last lines of output from a hook, or from any step that failed.
	Log []string `json:"log,omitempty"`
}
