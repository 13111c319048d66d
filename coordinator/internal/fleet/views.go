package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/names"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/selector"
	"github.com/muster/muster/internal/retry"
)

// ErrNoCluster means that there is no spec to speak of.
var ErrNoCluster = errors.New("there is no cluster: run muster apply -f FILE first")

// Status is the whole fleet at one instant.
type Status struct {
	// Version rises when anything here may have changed.
	Version  uint64          `json:"version"`
	Revision int             `json:"revision"`
	Work     Work            `json:"work"`
	Rollout  rollout.Status  `json:"rollout"`
	Nodes    []roster.Status `json:"nodes"`
	// InDoubt counts the nodes that are shown as stored, and have yet to be heard or called unreachable.
	InDoubt int `json:"inDoubt"`
	// Cluster, PrimaryNetwork and Labels, which are by role, are empty before the first apply.
	Cluster        string                       `json:"cluster,omitempty"`
	PrimaryNetwork string                       `json:"primaryNetwork,omitempty"`
	Labels         map[string]map[string]string `json:"labels,omitempty"`
}

// Work is the standing of the last approved plan.
type Work struct {
	Running bool     `json:"running"`
	Done    int      `json:"done"`
	Total   int      `json:"total"`
	Failed  int      `json:"failed"`
	Doing   []string `json:"doing,omitempty"`
	Error   string   `json:"error,omitempty"`
}

// Pause is the time to leave between two looks at so many nodes. It keeps a watcher's share of a core constant.
func Pause(nodes int) time.Duration {
	return 50*time.Millisecond + time.Duration(nodes)*200*time.Microsecond
}

// Rest waits for the fleet's Pause. It fails only when ctx ends.
func (f *Fleet) Rest(ctx context.Context) error {
	var nodes int
	f.locked(func() { nodes = f.roster.Size() })
	return retry.Sleep(ctx, Pause(nodes), nil)
}

// Status returns once the version differs from seen, or ctx has ended.
func (f *Fleet) Status(ctx context.Context, seen uint64) Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	if changed := f.changed; f.version == seen {
		f.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		f.mu.Lock()
	}
	s := Status{Version: f.version, Revision: f.desired.Revision, Rollout: f.rollout, Nodes: make([]roster.Status, 0, f.roster.Size()),
		Work: Work{f.work.Pending, f.progress.done, f.progress.total, f.progress.failed, slices.Clone(f.progress.doing), f.work.Error}}
	if spec := f.desired.Spec(); spec != nil {
		s.Cluster, s.PrimaryNetwork, s.Labels = spec.Name, spec.Primary().Name, selector.LabelsOf(spec)
	}
	for _, n := range f.roster.Nodes() {
		s.Nodes = append(s.Nodes, f.status(n))
		if n.Wanted() && n.InDoubt() {
			s.InDoubt++
		}
	}
	return s
}

func (f *Fleet) status(n *roster.Node) roster.Status {
	s := n.Status(f.work.Pending, time.Now())
	if usurped := f.roster.Usurped(n); usurped != "" && s.Phase == roster.Ready {
		s.Phase, s.Reason = roster.Failed, "it "+usurped
	}
	if f.portError != nil && n.Wanted() && n.Reported() && !n.Connected {
		s.Phase, s.Reason = roster.Unreachable, "the daemon "+f.portError.Error()
		return s
	}
	if f.restore.Unconfirmed {
		return f.heldStatus(n, s).WithDrift().WithWarnings()
	}
	if reason := n.TurnReason(f.orderOf(n)); reason != "" && s.Phase != roster.Failed && s.Phase != roster.Unreachable {
		s.Reason = reason
	} else if reason := n.AgentReason(f.desired.Agent, time.Now()); reason != "" && s.Phase != roster.Failed {
		s.Reason = reason
	}
	return s.WithDrift().WithWarnings()
}

func (f *Fleet) find(name string) (*roster.Node, error) {
	if n := f.roster.Node(name); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("there is no node %q: muster nodes lists them", name)
}

// Node returns a snapshot of one node.
func (f *Fleet) Node(name string) (roster.Node, roster.Status, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.find(name)
	if err != nil {
		return roster.Node{}, roster.Status{}, err
	}
	return *n, f.status(n), nil
}

// Names fails while the table is not whole.
func (f *Fleet) Names() (names.Table, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.desired.Live() {
		return names.Table{}, ErrNoCluster
	} else if len(f.names.Missing) > 0 {
		return names.Table{}, fmt.Errorf("the cloud has yet to give an address to %s", strings.Join(f.names.Missing, ", "))
	}
	return f.names, f.checkWhole()
}

// AllInformed reports whether every wanted node has taken up its assignment.
func (f *Fleet) AllInformed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !slices.ContainsFunc(f.roster.Nodes(), func(n *roster.Node) bool { return n.Wanted() && (n.Astray() || !n.Informed()) })
}
