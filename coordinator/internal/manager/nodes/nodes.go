// Package nodes has the commands that change one node's record. Each returns what to tell the operator.
package nodes

import (
	"fmt"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cloud"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// Commands is safe for concurrent use.
type Commands struct{ State *state.State }

// edit stores a change to one node. Its uplink then looks for news.
func edit[T any](s *state.State, name string, change func(*state.View, *roster.Node) (T, error)) (outcome T, err error) {
	err = s.Update(func(tx *state.Tx) error {
		n, err := tx.FindEditable(name)
		if err == nil {
			outcome, err = change(tx.View, n)
			err = api.WithKind(client.ErrConflict, err)
		}
		return err
	})
	return outcome, err
}

// Retry clears a node's alarm if it has one. Else it has the node run its failed step again, or gives its token more time.
func (c Commands) Retry(name string) (string, error) { return edit(c.State, name, retryNode) }

func retryNode(v *state.View, n *roster.Node) (string, error) {
	stopped, alarmed := n.Turn.Failure != "", n.Alarm != ""
	n.Alarm = ""
	if stopped {
		n.Turn = n.Turn.Again(time.Now())
	}
	switch {
	case alarmed && !stopped:
		n.Refusal = nil
		outcome := "The alarm of " + n.Name + " is cleared."
		if n.PublicKey == nil && !n.Adopted && time.Now().After(n.TokenExpires) {
			outcome += " Its token has expired: to give that more time, run muster retry again."
		}
		return outcome, nil
	case stopped && n.Turn.Stage != rollout.Settle && n.Refusal == nil:
		return "The rollout tries " + n.Name + " again.", nil
	case n.Adopted && n.PublicKey == nil:
		return "", fmt.Errorf("node %s has not joined: run %s", n.Name, n.AdoptCommand())
	case n.Server.ServerID == "" && !n.Connected && !n.Adopted:
		return "", fmt.Errorf("node %s has no server: run muster apply", n.Name)
	case n.PublicKey == nil:
		n.TokenExpires = time.Now().Add(v.TokenLifetime())
		n.Refusal = nil
		return fmt.Sprintf("The token of %s is now good until %s.", n.Name, n.TokenExpires.Format(time.DateTime+" MST")), nil
	}
	outcome := n.Name + " will try again"
	switch {
	case n.UpgradeFailure() != "":
		outcome = fmt.Sprintf("%s will try the agent %s again", n.Name, n.Agent.Version)
	case n.Summary.State != wire.Ready:
	case v.Desired.Spec().Provider.Process != nil: // such a node has no firewall
		outcome = "No step has failed. " + outcome
	default:
		outcome = "No step has failed. " + n.Name + " will check its firewall again"
	}
	n.Retries++
	return outcome + whenHeard(n) + aboutDrift(n), nil
}

// aboutDrift says what a retry does about the node's drift, after a space, or nothing if it has none.
func aboutDrift(n *roster.Node) string {
	drift := n.Report.Drift
	switch {
	case drift == nil || drift.Count == 0:
		return ""
	case n.RunsEarlierLevel():
		return " Its agent is too old to put back its drift: run muster upgrade, and then retry again."
	}
	about := " It will put back " + roster.ListDrift(drift.Found, drift.Count) + "."
	if n.Traits().Quorum {
		about += " To restart a unit, it waits until the quorum can spare it."
	}
	return about
}

// MarkNew has a node forget that it ever saw the node container.
func (c Commands) MarkNew(name string) (string, error) {
	return edit(c.State, name, func(_ *state.View, n *roster.Node) (string, error) {
		if container := n.Summary.Container; container.State == wire.Running || container.State == wire.Stopped {
			return "", fmt.Errorf("node %s has the container %s: remove that first", name, container.Name)
		}
		n.Marks++
		return name + " will forget that it was installed" + whenHeard(n), nil
	})
}

func whenHeard(n *roster.Node) string {
	switch {
	case n.Connected:
		return "."
	case n.Off:
		return ", once it is started."
	}
	return ", once its uplink is back."
}

// Invite returns what an adopted server joins with. Its generation is on disk before its token is given out.
// reissue starts a new generation, which ends any earlier token and certificate.
func (c Commands) Invite(name string, reissue bool) (wire.AgentConfig, error) {
	var spec *cluster.Spec
	id, err := edit(c.State, name, func(v *state.View, n *roster.Node) (wire.Identity, error) {
		switch {
		case !n.Adopted:
			return wire.Identity{}, fmt.Errorf("muster made %s, and its token is in its user-data: to give it a new one, run muster replace", name)
		case n.PublicKey != nil && !reissue:
			return wire.Identity{}, fmt.Errorf("%s has joined already; if it has lost its key, pass --reissue, which ends its present certificate", name)
		case n.Spent || reissue:
			n.StartGeneration()
		}
		n.TokenExpires = time.Now().Add(v.TokenLifetime())
		n.Refusal = nil
		spec = v.Desired.Spec()
		return n.Identity(), nil
	})
	if err != nil {
		return wire.AgentConfig{}, err
	}
	config := cloud.AgentConfig(c.State, spec, id)
	config.Adopted = true
	return config, nil
}
