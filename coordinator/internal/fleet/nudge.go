package fleet

import (
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

// edit changes a wanted node's record and stores it. change returns what to tell the operator.
func (f *Fleet) edit(name string, change func(*roster.Node) (string, error)) (outcome string, err error) {
	f.locked(func() {
		var n *roster.Node
		if n, err = f.find(name); err != nil {
			return
		} else if f.restore.Unconfirmed {
			err = ErrHeld
		} else if !n.Wanted() && n.Turn.Failure == "" {
			err = fmt.Errorf("node %s is being deleted", name)
		} else if outcome, err = change(n); err == nil {
			f.touch(n)
			f.links[name].refresh()
		}
	})
	if err != nil {
		return "", err
	}
	return outcome, f.Save()
}

// Retry clears a node's alarm if it has one. Else it has the node run its failed step again, or gives its token more time.
func (f *Fleet) Retry(name string) (string, error) {
	return f.edit(name, func(n *roster.Node) (string, error) {
		stopped := n.Turn.Failure != ""
		if stopped {
			n.Turn = n.Turn.Again(time.Now())
		}
		alarmed := n.Alarm != ""
		switch n.Alarm = ""; {
		case alarmed && !stopped:
			n.Refusal = nil
			return "The alarm of " + name + " is cleared.", nil
		case stopped && n.Turn.Stage != rollout.Settle:
			return "The rollout tries " + name + " again.", nil
		case n.Adopted && n.PublicKey == nil:
			return "", fmt.Errorf("node %s has not joined: run %s", name, n.AdoptCommand())
		case n.Server.ServerID == "" && !n.Connected && !n.Adopted:
			return "", fmt.Errorf("node %s has no server: run muster apply", name)
		case n.PublicKey == nil:
			n.TokenExpires, n.Refusal = time.Now().Add(time.Duration(f.desired.Spec().Coordinator.TokenLifetime)), nil
			return fmt.Sprintf("The token of %s is now good until %s.", name, n.TokenExpires.Format(time.DateTime+" MST")), nil
		}
		upgrade := n.UpgradeFailure() != ""
		onDrift := strings.TrimRight(" "+n.RetryOnDrift(), " ")
		if n.Retries++; upgrade {
			return fmt.Sprintf("%s will try the agent %s again%s", name, n.Agent.Version, whenHeard(n)) + onDrift, nil
		} else if n.Summary.State == wire.Ready {
			return "No step has failed. " + name + " will check its firewall again" + whenHeard(n) + onDrift, nil
		}
		return name + " will try again" + whenHeard(n) + onDrift, nil
	})
}

// MarkNew has a node forget that it ever saw the node container.
func (f *Fleet) MarkNew(name string) (string, error) {
	return f.edit(name, func(n *roster.Node) (string, error) {
		if state := n.Summary.Container.State; state == wire.Running || state == wire.Stopped {
			return "", fmt.Errorf("node %s has the container %s: remove that first", name, n.Summary.Container.Name)
		}
		n.Marks++
		return name + " will forget that it was installed" + whenHeard(n), nil
	})
}

func whenHeard(n *roster.Node) string {
	if n.Connected {
		return "."
	}
	return ", once its uplink is back."
}

// Overdue returns the nodes whose servers have run for a while without calling.
func (f *Fleet) Overdue() (overdue []roster.Node) {
	f.locked(func() {
		for _, n := range f.roster.Nodes() {
			if n.Wanted() && n.PublicKey == nil && n.Server.State == provider.Active && time.Since(n.Active) > roster.BootPatience {
				overdue = append(overdue, *n)
			}
		}
	})
	return overdue
}

// Explain records what an overdue node's console log says.
func (f *Fleet) Explain(id wire.Identity, silence string) {
	f.locked(func() {
		if n := f.roster.Living(id); n != nil {
			n.Silence = silence
			f.announce()
		}
	})
}
