// Package firewall opens a node's ports through firewalld or nftables, and blocks the rest when the role asks.
package firewall

import (
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/wire"
)

// StepName is the name of Step.
const StepName = "firewall"

// Step returns the step that opens the ports.
func Step() step.Step {
	return step.Step{Name: StepName, Needs: needs, Run: step.UnlessProcess("has no firewall of its own", run), Watch: follow}
}

func needs(in step.Input) any {
	a := in.Assignment
	if a.Prepare.Firewall.Skip || (len(a.Ports)+len(a.Openings) == 0 && !a.Prepare.Firewall.Block) {
		return nil
	}
	starts, _ := firewalldIn(in.Units)
	var config any
	if a.Prepare.Firewall.Block {
		config = ignition.Step().Needs(in) // a new config may move sshd
	}
	// Retries lets the operator have the step look again, after starting firewalld or moving sshd.
	return withOpenings(a, a.Ports, a.Prepare.Firewall, a.Networks, a.Retries, starts, config)
}

// withOpenings leaves the needs of a node with no openings as the first release had them, so that an upgrade runs no step.
func withOpenings(a *wire.Assignment, needs ...any) []any {
	if len(a.Openings) > 0 {
		return append(needs, a.Openings)
	}
	return needs
}

// firewalldIn says what a config's units do to firewalld.
func firewalldIn(list []step.Unit) (starts, stops bool) {
	for _, u := range list {
		if u.Name == firewalldUnit && (u.Masked || u.Enabled != nil) {
			starts = !u.Masked && *u.Enabled
			return starts, !starts
		}
	}
	return false, false
}

func run(ctx context.Context, in step.Input, job step.Job) error {
	h, settings, ports := in.Host, in.Assignment.Prepare.Firewall, in.Assignment.Ports
	if settings.Block && !h.Has("nft") {
		return errors.New("cannot block other ports: the image has no nft; add nftables to the role's packages")
	}
	firewalld, err := usesFirewalld(ctx, in)
	if err != nil {
		return err
	}
	changing.Lock()
	defer changing.Unlock()
	if firewalld {
		if err := openInFirewalld(ctx, in, true); err != nil {
			return err
		}
	}

	switch {
	case settings.Block: // also beside firewalld, whose zones let through more than the list
		// SSH is spared here and not opened in firewalld, where the operator may have limited it.
		err = loadTable(ctx, in, slices.Concat(sshPorts(ctx, h), ports))
	case firewalld:
		err = removeTable(ctx, h)
	case !h.Has("nft"):
		job.Note("opened nothing: the node has neither a running firewalld nor nft")
	default:
		if _, unusable := host.Output(ctx, h, "nft", "list", "tables"); unusable != nil && !tableKept(h) {
			job.Note("opened nothing: %v", unusable)
		} else {
			err = loadTable(ctx, in, ports)
		}
	}
	return errors.Join(err, context.Cause(ctx))
}

func usesFirewalld(ctx context.Context, in step.Input) (bool, error) {
	if !in.Host.Has("firewall-cmd") {
		return false, nil
	}
	held, err := units.Managed(in.Host, in.Units)
	if err != nil {
		return false, err
	}
	if starts, stops := firewalldIn(held); !starts {
		counts := units.WillRun
		if stops {
			counts = units.IsRunning
		}
		if yes, err := counts(ctx, in.Host, firewalldUnit); !yes {
			return false, err
		}
	}
	// This waits for one that is still starting. One that the units step or the next boot started would shut the node's ports.
	return true, units.Start(ctx, in.Host, firewalldUnit)
}
