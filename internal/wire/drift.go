package wire

import "time"

// Drift is how a node differs from the Ignition config that muster holds for it. It never has a file's contents.
type Drift struct {
	// Count is the number of differences, and Found has the first MaxDifferences of them.
	Count int          `json:"count"`
	Found []Difference `json:"found,omitempty"`
	// Message says why they are not restored although the role asks for it, or why the node is not checked.
	Message string `json:"message,omitempty"`
	// AwaitsTurn means that a master would restore now, but that would restart or stop a running unit. It waits for Request.Restore.
	AwaitsTurn bool `json:"awaitsTurn,omitempty"`
	// Restored is the first of the RestoredCount that the agent last put back, and RestoredAt when, by the node's clock.
	Restored      []Difference `json:"restored,omitempty"`
	RestoredCount int          `json:"restoredCount,omitempty"`
	RestoredAt    time.Time    `json:"restoredAt,omitzero"`
}

// MaxDifferences limits each list of a Drift.
const MaxDifferences = 32

// Difference is one path or unit that is not as the config has it.
type Difference struct {
	// Name is a path, or a unit's name.
	Name string `json:"name"`
	// What is "removed", "contents changed", "disabled" and so on.
	What string `json:"what"`
}

func (d Difference) String() string { return d.Name + " (" + d.What + ")" }
