package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/names"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/selector"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/pkg/client"
)

// ErrNoCluster means that there is no spec to speak of.
var ErrNoCluster = api.WithKind(client.ErrNoCluster, errors.New("there is no cluster: run muster apply -f FILE first"))

// Rest waits for the fleet's Pause. It fails only when ctx ends.
func (f *Fleet) Rest(ctx context.Context) error {
	var nodes int
	f.locked(func() { nodes = f.roster.Size() })
	return retry.Sleep(ctx, api.PollInterval(nodes), nil)
}

// Status returns once the version differs from seen, or ctx has ended.
func (f *Fleet) Status(ctx context.Context, seen uint64) client.Status {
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
	s := client.Status{Version: f.version, Revision: f.desired.Revision, Rollout: f.rollout, Nodes: make([]client.Node, 0, f.roster.Size()),
		Work: client.Work{Running: f.work.Pending, Done: f.progress.done, Total: f.progress.total, Failed: f.progress.failed,
			Doing: slices.Clone(f.progress.doing), Error: f.work.Error}}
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

func (f *Fleet) status(n *roster.Node) client.Node {
	s := n.Status(f.work.Pending, time.Now())
	if usurped := f.roster.Usurped(n); usurped != "" && s.Phase == client.Ready {
		s.Phase, s.Reason = client.Failed, "it "+usurped
	}
	if f.portError != nil && n.Wanted() && n.Reported() && !n.Connected {
		s.Phase, s.Reason = client.Unreachable, "the daemon "+f.portError.Error()
		return s
	}
	if f.restore.Unconfirmed {
		return roster.WithWarnings(roster.WithDrift(f.heldStatus(n, s)))
	}
	if reason := n.TurnReason(f.orderOf(n)); reason != "" && s.Phase != client.Failed && s.Phase != client.Unreachable {
		s.Reason = reason
	} else if reason := n.AgentReason(f.desired.Agent, time.Now()); reason != "" && s.Phase != client.Failed {
		s.Reason = reason
	}
	return roster.WithWarnings(roster.WithDrift(s))
}

func (f *Fleet) find(name string) (*roster.Node, error) {
	if n := f.roster.Node(name); n != nil {
		return n, nil
	}
	return nil, api.WithKind(client.ErrNotFound, fmt.Errorf("there is no node %q: muster nodes lists them", name))
}

// Node returns a snapshot of one node.
func (f *Fleet) Node(name string) (roster.Node, client.Node, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.find(name)
	if err != nil {
		return roster.Node{}, client.Node{}, err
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
