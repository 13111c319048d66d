package wire

import "github.com/muster/muster/pkg/cluster"

// Request asks an agent to do one thing now. It is lost, and cancelled, with its uplink. One of Logs and Hook is set.
type Request struct {
	ID   uint64       `json:"id,string"`
	Logs *LogsRequest `json:"logs,omitempty"`
	Hook *HookRequest `json:"hook,omitempty"`
}

// LogsRequest asks for the end of a unit's journal, or of the agent's.
type LogsRequest struct {
	Unit  string `json:"unit,omitempty"`
	Lines int    `json:"lines"`
}

// HookRequest asks for one of a rollout's hooks to be run.
type HookRequest struct {
	Name    string           `json:"name"`
	Script  []byte           `json:"script"`
	Env     []string         `json:"env,omitempty"`
	Timeout cluster.Duration `json:"timeout"`
}

// Reply answers the Request with the same ID.
type Reply struct {
	ID uint64 `json:"id,string"`
	// Error is empty on success.
	Error  string   `json:"error,omitempty"`
	Output []string `json:"output,omitempty"`
}
