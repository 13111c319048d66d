package wire

// Level says which assignments this agent carries out in full. A reader drops the fields that it does not know, so Level rises
// in each release that adds a field, or a value or meaning for one. The first release is level 0, and reports none.
const Level = 1

// Levels is how a node says what it may have dropped.
type Levels struct {
	// Agent is the Level of the agent that runs.
	Agent int `json:"agent,omitempty"`
	// Assignment is that of the agent which stored the node's assignment, or Agent if that is lower.
	Assignment int `json:"assignment,omitempty"`
}
