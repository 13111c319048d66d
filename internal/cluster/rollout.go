package cluster

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/setting"
)

// Rollout says how a change reaches a role's running nodes.
type Rollout struct {
	// MaxUnavailable is the size of a batch: a count, or a share of the role, as in 25%. The default is 1. The members of a
	// quorum always go singly.
	MaxUnavailable Amount `json:"maxUnavailable,omitempty"`
	// MinReady is how long a batch must stay ready before the next starts. The default is 5s.
	MinReady setting.Duration `json:"minReady,omitempty"`
	// Timeout is how long a node has to be ready again before the rollout stops. The default is 1h.
	Timeout setting.Duration `json:"timeout,omitempty"`
}

// Hooks run on nodes when one of the role's is removed, replaced, rebooted, resized or stopped. Each may run twice.
type Hooks struct {
	// Drain runs on a node before it goes or restarts, unless it is unreachable.
	Drain setting.Hook `json:"drain,omitzero"`
	// Undrain runs on a drained node that has kept its root disk, once it is ready: after a reboot, a resize or a start, or when the
	// change was called off.
	Undrain setting.Hook `json:"undrain,omitzero"`
	// Leave runs on another member of the quorum, or on a node of the role in managedBy, to take a node out of the membership.
	Leave setting.Hook `json:"leave,omitzero"`
	// Join runs on another member of the quorum, to add a node to the membership before its server is made.
	Join setting.Hook `json:"join,omitzero"`
	// Ready runs on a replacement, on a member that has joined, and after a reboot or a resize, once the node is ready.
	Ready setting.Hook `json:"ready,omitzero"`
}

// Repair has the daemon reboot, and then replace, a node that stays unreachable.
type Repair struct {
	// Enabled turns repair on for nodes that are in no quorum.
	Enabled bool `json:"enabled,omitempty"`
	// Masters turns repair on for masters, and for roles with quorum: true. Without the hooks leave and join, a member is only rebooted.
	Masters bool `json:"masters,omitempty"`
	// After is how long a node must be unreachable before its reboot, and again before its replacement. The default is 10m.
	After setting.Duration `json:"after,omitempty"`
	// MaxUnreachable stops repair while more nodes than this are unreachable: a count, or a share of the cluster. The default is 10%.
	// Repair also stops at half the nodes, whatever this says.
	MaxUnreachable Amount `json:"maxUnreachable,omitempty"`
}

// Amount is a count, or a share written as "25%".
type Amount string

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Amount) UnmarshalText(text []byte) error {
	number, share := strings.CutSuffix(string(text), "%")
	if n, err := strconv.Atoi(number); err != nil || n < 1 || (share && n > 100) {
		return errors.New("write a count of 1 or more, or a share from 1% to 100%")
	}
	*a = Amount(text)
	return nil
}

// Of returns the count for a whole. A share is rounded down, but is at least 1.
func (a Amount) Of(whole int) int {
	number, share := strings.CutSuffix(string(a), "%")
	n, _ := strconv.Atoi(number) // UnmarshalText has checked it
	if share {
		n = n * whole / 100
	}
	return max(1, n)
}

// WithDefaults fills in what the file leaves out.
func (r Rollout) WithDefaults() Rollout {
	return Rollout{cmp.Or(r.MaxUnavailable, "1"), cmp.Or(r.MinReady, setting.Duration(5*time.Second)), cmp.Or(r.Timeout, setting.Duration(time.Hour))}
}

// WithDefaults fills in what the file leaves out.
func (r Repair) WithDefaults() Repair {
	r.After, r.MaxUnreachable = cmp.Or(r.After, setting.Duration(10*time.Minute)), cmp.Or(r.MaxUnreachable, "10%")
	return r
}
