package wire

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"
)

// TrialLimit is how long a new agent has to show that it is healthy.
const TrialLimit = time.Minute

// Agent is a release of the agent, as a node needs to know it.
type Agent struct {
	Version string `json:"version"`
	// Binaries has a SHA-256 in hex for each architecture, by Go's name for it.
	Binaries map[string]string `json:"binaries"`
}

// ID tells releases apart, which a version may not. It is empty for nil.
func (a *Agent) ID() string {
	if a == nil {
		return ""
	}
	sum := sha256.Sum256(fmt.Append(nil, a.Binaries)) // in the keys' order
	return fmt.Sprintf("%x", sum[:6])
}

// Has reports whether the binary with this digest belongs to the release, which may be nil.
func (a *Agent) Has(digest string) bool {
	return a != nil && slices.Contains(slices.Collect(maps.Values(a.Binaries)), digest)
}

// Upgrade is how far a node has come with an agent that it is to run, and does not yet.
type Upgrade struct {
	// Release is the Agent's ID, and Retries the assignment's. An attempt that failed is not made again until either changes.
	Release string `json:"release,omitempty"`
	Retries int    `json:"retries,omitempty"`
	// Doing is set while the attempt lasts, and Failure after it.
	Doing   string `json:"doing,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Log has the last output of an agent that failed.
	Log []string `json:"log,omitempty"`
}
