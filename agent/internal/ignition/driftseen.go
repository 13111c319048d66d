package ignition

import (
	"log/slog"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/wire"
)

// driftSeenPath exists while the node reports drift. It has the assignment's count of retries from then, so that a retry
// restores only a node that the operator was told has drifted, and also one whose agent was not running.
const driftSeenPath = wire.AgentStateDir + "/ignition-drift.json"

type driftSeen struct {
	Retries int `json:"retries"`
}

// retriedSinceDrift reports whether "muster retry" has been run since the node reported its drift.
func retriedSinceDrift(h host.Host, retries int) bool {
	seen := driftSeen{retries}
	return host.ReadJSON(h, driftSeenPath, &seen) == nil && seen.Retries < retries
}

func recordDrift(h host.Host, drifted bool, retries int) {
	var err error
	if drifted {
		err = host.WriteJSON(h, driftSeenPath, driftSeen{retries})
	} else if host.Exists(h, driftSeenPath) {
		err = host.Remove(h, driftSeenPath)
	}
	if err != nil {
		slog.Warn("cannot record the drift, so muster retry may not restore it", "error", err)
	}
}
