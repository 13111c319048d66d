package wire

import (
	"fmt"
	"net/http"
)

// protocols is the range of protocol versions that this program speaks. The upper end rises with a change that a reader
// cannot ignore. It is a variable so that a test can link an agent from the future.
var protocols = "1-1"

// protocolHeader carries the range, in the request that opens an uplink and in its answer.
const protocolHeader = "Muster-Protocol"

// CauseProtocol is the refusal of a program with which no version is shared.
const CauseProtocol Cause = "protocol"

// SayProtocols adds this program's range to a header, and returns it.
func SayProtocols(h http.Header) http.Header {
	h.Set(protocolHeader, protocols)
	return h
}

type span struct{ oldest, newest uint16 }

// spanOf gives 0 for what is not a range.
func spanOf(h http.Header) (s span) {
	if _, err := fmt.Sscanf(h.Get(protocolHeader), "%d-%d", &s.oldest, &s.newest); err != nil || s.oldest > s.newest {
		return span{}
	}
	return s
}

func (s span) String() string {
	switch {
	case s.newest == 0:
		return "no known protocol"
	case s.oldest == s.newest:
		return fmt.Sprint("protocol ", s.newest)
	}
	return fmt.Sprintf("protocols %d to %d", s.oldest, s.newest)
}

// CheckProtocols returns nil if the headers of an agent and of the coordinator share a version.
func CheckProtocols(ofAgent, ofCoordinator http.Header) *Refusal {
	agent, coordinator := spanOf(ofAgent), spanOf(ofCoordinator)
	fix := "the agent is too new; upgrade the coordinator first"
	if agent.newest < coordinator.oldest {
		fix = "the agent is too old; upgrade it from an earlier muster that speaks both, or replace the node"
	} else if agent.oldest <= coordinator.newest {
		return nil
	}
	return &Refusal{Cause: CauseProtocol, Message: fmt.Sprintf("the agent speaks %s, and the coordinator %s: %s", agent, coordinator, fix)}
}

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
