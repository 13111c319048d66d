package rollout

import (
	"slices"
	"time"
)

// Stage is how far a turn has come.
type Stage string

// The stages. Withdraw, which comes before an operation's own, waits for the node to leave its pools. Cloud waits for the cloud to
// change the server, Settle for the node to be ready, and each of the others for a hook.
const (
	Withdraw  Stage = "withdraw"
	Drain     Stage = "drain"
	Undrain   Stage = "undrain"
	Leave     Stage = "leave"
	Join      Stage = "join"
	Cloud     Stage = "cloud"
	Settle    Stage = "settle"
	ReadyHook Stage = "ready"
)

// Turn is stored with a node while it takes a change. The zero value means that it takes none.
type Turn struct {
	Operation Operation `json:"operation,omitempty"`
	Stage     Stage     `json:"stage,omitempty"`
	// Began is when the stage began, or was last tried again.
	Began time.Time `json:"began,omitzero"`
	// FailedBefore means that the node had failed before its turn, which is then not to blame if it stays so.
	FailedBefore bool `json:"ailing,omitempty"`
	// Soak means that the node must stay ready for minReady even if no other is queued behind it.
	Soak bool `json:"soak,omitempty"`
	// Inactive names, joined by spaces, the units that were not running before the turn, which is not to blame for them.
	Inactive string `json:"inactive,omitempty"`
	// Asked means that the cloud has been set to work for the stage Cloud.
	Asked bool `json:"asked,omitempty"`
	// Unproven means that an order cut short the node's last turn before it had settled and passed its ready hook.
	// It is first in line, and counts for no quorum. This outlasts the turn, until the node is past its drain hook.
	Unproven bool `json:"unproven,omitempty"`
	// OwesUndrain means that its drain hook may have run in a turn that was called off. This outlasts the turn too, until it is undone.
	OwesUndrain bool `json:"owesUndrain,omitempty"`
	// ReadySince is since when the node has been ready in the stage Settle.
	ReadySince time.Time `json:"well,omitzero"`
	// UnhealthySince is when it was first seen failed or unreachable in that stage.
	UnhealthySince time.Time `json:"ill,omitzero"`
	// Failure stops the rollout until the operator acts. It is the cause, and then lines of output.
	Failure string `json:"failure,omitempty"`
}

// Open reports whether the node is taking a change.
func (t Turn) Open() bool { return t.Stage != "" }

// Committed reports whether the node may have left the quorum, or lost its server, so that the only way is on.
func (t Turn) Committed() bool { return t.Stage == Leave || t.Stage == Join || t.Stage == Cloud }

// Again returns the turn with its stage started afresh.
func (t Turn) Again(now time.Time) Turn {
	if !t.Open() {
		return t
	}
	t.Began, t.Asked, t.Failure = now, false, ""
	t.ReadySince, t.UnhealthySince = time.Time{}, time.Time{}
	return t
}

// After returns the turn that follows a finished stage.
func After(t Turn, now time.Time) Turn {
	if t.Stage == Drain || t.Stage == Undrain {
		t.OwesUndrain = false
	}
	stages := t.operation().stages
	at := slices.Index(stages, t.Stage)
	if at < 0 || at == len(stages)-1 {
		return Turn{OwesUndrain: t.OwesUndrain}
	}
	t.Stage, t.Soak, t.Unproven = stages[at+1], false, false
	return t.Again(now)
}

// calledOff returns what is left of a turn that has come no further than its drain.
func (t Turn) calledOff() Turn {
	left := Turn{OwesUndrain: t.OwesUndrain || t.Stage == Drain}
	if t.Unproven {
		left.Operation, left.Unproven = t.Operation, true
	}
	return left
}

// UnderNewPlan returns the turn once another plan is approved, which has an order for the node or not. A failure gets another try.
func (t Turn) UnderNewPlan(ordered bool, now time.Time) Turn {
	switch {
	case ordered && (t.Stage == Settle || t.Stage == ReadyHook):
		t.Stage, t.Failure, t.Unproven = "", "", true
		return t
	case !ordered && t.Unproven:
		t.Stage, t.Unproven, t.OwesUndrain = Settle, false, t.calledOff().OwesUndrain
		return t.Again(now)
	case !ordered && t.Stage == Drain, ordered && t.Stage == Undrain:
		return t.calledOff()
	case t.Failure != "" || t.Stage == Settle:
		return t.Again(now)
	}
	return t
}
