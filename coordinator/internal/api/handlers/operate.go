package handlers

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/text"
)

const auditedNodes = 10

// exec is on record before it runs. Its arguments are not, as they may hold a secret that muster does not know.
func (d *Daemon) exec(ctx context.Context, in api.ExecRequest, send func(context.Context, api.ExecNews) error) error {
	what := fmt.Sprintf("a script of %s", text.Count(len(in.Script), "byte"))
	if len(in.Script) == 0 && len(in.Args) > 0 {
		program, _, _ := strings.Cut(in.Args[0], " ")
		program, _, _ = strings.Cut(program, "=")
		what = fmt.Sprintf("%s with %s", d.State.Presentable(program), text.Count(len(in.Args)-1, "argument"))
	}
	err := d.audit(ctx, d.Remote.Check(in), only(in.Nodes), "ran exec on %s: %s", text.List(in.Nodes, auditedNodes), what)
	if err != nil {
		return err
	}
	counts := d.Remote.Exec(ctx, in, send)
	d.State.Log(only(in.Nodes), "the exec of %s has ended: %s", what, api.Tally(counts))
	return nil
}

// only returns the node that an event is about, if there is just one.
func only(nodes []string) string {
	if len(nodes) == 1 {
		return nodes[0]
	}
	return ""
}

// operated records a command on some nodes.
func (d *Daemon) operated(ctx context.Context, command string, done api.Operated, err error) (api.Operated, error) {
	if len(done.Nodes) == 0 {
		return done, err
	}
	return done, d.audit(ctx, err, only(done.Nodes), "ran %s on %s", command, text.List(done.Nodes, auditedNodes))
}

func (d *Daemon) reboot(ctx context.Context, in api.RebootRequest) (api.Operated, error) {
	done, err := d.Power.Reboot(ctx, in)
	switch {
	case in.DryRun:
		return done, err
	case in.Run != "":
		return d.operated(ctx, "reboot, with a command,", done, err)
	}
	return d.operated(ctx, "reboot", done, err)
}

func (d *Daemon) cancelReboot(ctx context.Context, in api.NodeNames) (api.Operated, error) {
	done, err := d.Power.CancelReboot(in.Nodes)
	return d.operated(ctx, "reboot --cancel", done, err)
}

func (d *Daemon) stop(ctx context.Context, in api.StopRequest) (api.Operated, error) {
	done, err := d.Power.Stop(in)
	switch {
	case in.DryRun:
		return done, err
	case in.Force:
		return d.operated(ctx, "stop --force", done, err)
	}
	return d.operated(ctx, "stop", done, err)
}

func (d *Daemon) start(ctx context.Context, in api.NodeNames) (api.Operated, error) {
	done, err := d.Power.Start(in.Nodes)
	return d.operated(ctx, "start", done, err)
}
