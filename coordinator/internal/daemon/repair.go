package daemon

import (
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/repair"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/pkg/client"
)

const rebootTimeout = 2 * time.Minute

// repair is the only place where the daemon starts a change by itself.
func (d *Daemon) repair(ctx context.Context) {
	backoff := retry.Backoff{First: 5 * time.Second, Max: 10 * time.Minute}
	said := ""
	for retry.Sleep(ctx, time.Second, nil) == nil {
		refusal, err := d.repairOne(ctx)
		if err != nil {
			refusal = err.Error()
		}
		if refusal != said && refusal != "" && ctx.Err() == nil {
			d.fleet.Events.Add(client.Event{Kind: events.Daemon, Message: "repair holds back: " + refusal})
		}
		if said = refusal; err != nil {
			_ = backoff.Wait(ctx)
		} else {
			backoff.Reset()
		}
	}
}

func (d *Daemon) repairOne(ctx context.Context) (refusal string, err error) {
	due := d.fleet.RepairDue()
	if due.Action == "" {
		return due.Refusal, nil
	}
	// A coordinator that cannot read the cloud may be the one cut off.
	if err := d.poll(ctx); err != nil {
		return "", fmt.Errorf("cannot read the cloud: %w", err)
	}
	if due = d.fleet.RepairDue(); due.Action == repair.Reboot {
		err = d.reboot(ctx, due.Node)
	} else if due.Action == repair.Replace {
		err = d.replaceDead(ctx, due)
	}
	if err != nil {
		err = fmt.Errorf("cannot %s %s: %w", due.Action, due.Node, err)
	}
	return due.Refusal, err
}

func (d *Daemon) reboot(ctx context.Context, node string) error {
	ctx, cancel := context.WithTimeout(ctx, rebootTimeout)
	defer cancel()
	state, _ := d.fleet.Desired()
	serverID, err := d.fleet.NoteReboot(node)
	if err != nil {
		return err
	}
	d.fleet.Events.Add(client.Event{Kind: events.Daemon, Node: node, Message: "repair reboots its server, " + serverID})
	return d.providers.get(state.Spec().Provider).Reboot(ctx, serverID)
}

func (d *Daemon) replaceDead(ctx context.Context, due repair.Decision) error {
	p, err := d.Plan(ctx, client.PlanRequest{Replace: []string{due.Node}})
	if err != nil {
		return err
	}
	for _, c := range p.Changes {
		if c.Node != due.Node || (c.Destructive && c.Kind != plan.Server) {
			return fmt.Errorf("that would also %s %s: run muster apply to review it", c.Action, c)
		}
	}
	if d.fleet.RepairDue() != due {
		return nil // it came back during the survey
	}
	if _, err := d.Approve(p.ID, client.Approval{AllowNamed: true}, ""); err != nil {
		return err
	}
	for _, note := range p.Notes { // nobody has read this plan
		d.fleet.Events.Add(client.Event{Kind: events.Daemon, Node: due.Node, Message: note})
	}
	return nil
}
