package diagnosis

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
)

// nodeTimeout is for a node to try the coordinator's address.
const nodeTimeout = 40 * time.Second

// checkPorts looks again for a while before it fails: a node that has just started or stopped is heard in only one way.
func (d *Doctor) checkPorts(ctx context.Context, spec *cluster.Spec) []api.Check {
	if err := d.Port.Open(); err != nil {
		return []api.Check{doctor.Outcome("port", err, "", portFix), doctor.Skipped("gossip", "no node can connect")}
	}
	call := d.Port.Call(ctx, spec)
	attempts := d.tryAddress(ctx, d.State.OwnAddress(spec))
	ctx, cancel := context.WithTimeout(ctx, roster.Grace)
	defer cancel()
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: time.Second}
	reach, settled := d.reach()
	for !settled && backoff.Wait(ctx) == nil {
		reach, settled = d.reach()
	}
	reach.Attempts = attempts
	port := doctor.Port(d.State.OwnAddress(spec), call, reach)
	if port.Fix != "" && d.State.Restored() {
		port.Fix = "after a restore at another address, run muster-agent redirect on one node; nodes refuse a backup from before muster rotate --root; or else " + port.Fix
	}
	return []api.Check{port, doctor.Gossip(spec.GossipPort, reach)}
}

// reach says how each enrolled node is heard, and whether all are heard in both ways or in none.
func (d *Doctor) reach() (reach doctor.Reach, settled bool) {
	var inDoubt bool
	d.State.View(func(v *state.View) {
		for _, n := range v.Roster.Nodes() {
			inDoubt = inDoubt || (n.Wanted() && n.InDoubt())
			switch overheard := d.Overheard(v, n); {
			case n.Connected:
				reach.Connected++
				if !overheard && n.Reported() {
					reach.OnlyUplink = append(reach.OnlyUplink, n.Name)
				}
			case overheard && n.MayBeEnrolled():
				reach.OnlyGossip = append(reach.OnlyGossip, n.Name)
			case n.Off:
			case n.Unreachable:
				reach.Unreachable = append(reach.Unreachable, n.Name)
			}
		}
	})
	return reach, !inDoubt && len(reach.OnlyGossip) == 0 && (len(reach.OnlyUplink) == 0 || reach.Connected == 1)
}

func connected(v *state.View) []string { return slices.Sorted(maps.Keys(v.Links)) }

// tryAddress has some connected nodes try an address of the coordinator. Their uplinks may be to an earlier one.
func (d *Doctor) tryAddress(ctx context.Context, address string) []doctor.Attempt {
	const sample = 16
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	names := state.Read(d.State, connected)
	attempts := make([]doctor.Attempt, min(len(names), sample))
	var asking sync.WaitGroup
	for i := range attempts {
		name := names[i*len(names)/len(attempts)] // evenly spread, and so over the roles
		asking.Go(func() {
			output, err := d.State.Ask(ctx, name, wire.Request{Try: address})
			if err != nil {
				return // it has gone, or its agent is too old
			}
			attempts[i].Node = name
			if said := strings.Join(output, " "); said != wire.Pong {
				attempts[i].Failure = said
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(attempts, func(a doctor.Attempt) bool { return a.Node == "" })
}

// readClocks asks each connected node for the time.
func (d *Doctor) readClocks(ctx context.Context) []doctor.Reading {
	const atOnce = 200
	ctx, cancel := context.WithTimeout(ctx, clockTimeout)
	defer cancel()
	names := state.Read(d.State, connected)
	readings := make([]doctor.Reading, len(names))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, name := range names {
		group.Go(func() error {
			asked := time.Now()
			output, err := d.State.Ask(ctx, name, wire.Request{Clock: true})
			readings[i] = doctor.Reading{Name: name, Asked: asked, Answered: time.Now(), Err: err}
			if err == nil {
				readings[i].Time, readings[i].Err = time.Parse(time.RFC3339Nano, strings.Join(output, ""))
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	return readings
}
