package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// powering is one use of reboot, stop or start.
type powering struct {
	*change
	chosen *choice
}

func newPowering(command *cobra.Command) powering {
	p := powering{newChange(command), newChoice(command)}
	p.chosen.passesOver = notOwned
	command.Flags().BoolVar(&p.noWait, "no-wait", false, "return once the daemon has the request")
	return p
}

// order shows what a request would do, asks, sends it and waits. send is told whether it is only a dry run.
// order returns the nodes as they are afterwards, or none if it has not waited.
func (p powering) order(verb, how string, send func(dryRun bool) (api.Operated, error)) ([]client.Node, error) {
	if err := p.checkTimeout(); err != nil {
		return nil, err
	}
	would, err := send(true)
	if err != nil {
		return nil, err
	}
	if len(would.Nodes) == 0 {
		return nil, printf(p.command, "No node has to %s.\n", verb)
	}
	p.tell(fmt.Sprintf("To %s %s", verb, how), would)
	if err := p.consent.confirmPlainly(p.command, "Go on? [y/N] "); err != nil {
		return nil, fmt.Errorf("nothing was changed: %w", err)
	}
	done, err := send(false)
	if err != nil {
		return nil, err
	}
	return p.awaitNodes(done.Nodes)
}

func (p powering) tell(heading string, done api.Operated) {
	if len(done.Nodes) > 0 {
		fmt.Fprintf(p.command.OutOrStdout(), "%s, %s: %s\n", heading, text.Count(len(done.Nodes), "node"), text.List(done.Nodes, maxListed))
	}
	for _, note := range done.Notes {
		fmt.Fprintln(p.command.OutOrStdout(), program.Printable(note))
	}
}

// awaitNodes waits for these nodes' turns, whatever else is wrong with the fleet.
func (p powering) awaitNodes(names []string) ([]client.Node, error) {
	if p.noWait || len(names) == 0 {
		return nil, nil
	}
	began, ours := time.Now(), plan.SetOf(names)
	last, err := p.awaitOutcome(func(status *client.Status) (superseded bool) {
		status.Nodes = slices.DeleteFunc(status.Nodes, func(n client.Node) bool { return !ours[n.Name] })
		inTurn := plan.SetOf(status.Rollout.Batch)
		switch {
		case !slices.ContainsFunc(status.Nodes, func(n client.Node) bool { return n.Operation != "" }):
			status.Rollout, status.Work, status.InDoubt = client.Rollout{}, client.Work{}, 0
		case halted(*status) && slices.ContainsFunc(status.Nodes, func(n client.Node) bool { return inTurn[n.Name] && !n.Halted }):
			status.Rollout.State = client.RolloutRunning // a turn that has begun goes on
		}
		if len(status.Rollout.Batch) > 0 {
			status.Work.Error = ""
		}
		return false
	})
	queued := slices.DeleteFunc(slices.Clone(last.Nodes), func(n client.Node) bool { return n.Halted || n.Operation != p.command.Name() })
	if undo := map[string]string{"reboot": "reboot --cancel", "stop": "start"}[p.command.Name()]; err != nil && undo != "" && len(queued) > 0 {
		err = fmt.Errorf("%w\nStill to %s: %s. muster %s calls that off", err, p.command.Name(), text.List(namesOf(queued), maxListed), undo)
	}
	if err != nil {
		return nil, err
	}
	return last.Nodes, p.sayDone(began, last)
}

// callSurely is for a call that may take effect once it is sent, so that an interrupt waits to learn whether it did.
func callSurely[In, Out any](command *cobra.Command, route api.Route[In, Out], in In) (Out, error) {
	return route.Call(context.WithoutCancel(command.Context()), program.Client(command), in)
}

func rebootCommand() *cobra.Command {
	command := &cobra.Command{Use: "reboot [NODE...]", Short: "Patch and reboot nodes, in batches",
		Long: "Reboot the named or selected nodes, or all, in a rollout. Each leaves its load balancers, is drained, reboots, and has to come\n" +
			"back with a new boot id and be ready before the next batch. The daemon carries on after Ctrl-C, and across its own restart.",
		Example: "  muster reboot --if-needed --run 'apt-get update && apt-get -y upgrade'"}
	p, flags := newPowering(command), command.Flags()
	p.chosen.passesOver = func(n client.Node) string {
		if n.Phase == client.Stopped {
			return "stopped"
		}
		return notOwned(n)
	}
	var request api.RebootRequest
	flags.StringVar(&request.Run, "run", "", "a shell `COMMAND` for each node to run once, after its drain; the rollout stops if it fails")
	flags.DurationVar((*time.Duration)(&request.RunTimeout), "run-timeout", time.Hour, "kill that command after this long")
	flags.BoolVar(&request.IfNeeded, "if-needed", false, "reboot only the nodes whose systems ask for it, after any --run")
	flags.BoolVar(&request.SkipDrain, "skip-drain", false, skipDrainHelp)
	cancel := flags.Bool("cancel", false, "call off the reboots that wait or have failed")
	command.MarkFlagsMutuallyExclusive("cancel", "run")
	command.MarkFlagsMutuallyExclusive("cancel", "if-needed")
	command.RunE = func(command *cobra.Command, args []string) error {
		if flags.Changed("run") && strings.TrimSpace(request.Run) == "" {
			return errors.New("--run is empty: give it a command, or leave it out")
		}
		if *cancel {
			p.chosen.passesOver = notOwned
		}
		nodes, err := p.chosen.nodes(args)
		if err != nil {
			return err
		}
		request.Nodes = namesOf(nodes)
		if *cancel {
			return p.cancelReboots(request.NodeNames)
		}
		return p.reboot(request, nodes)
	}
	return command
}

func (p powering) reboot(request api.RebootRequest, before []client.Node) error {
	how := "in batches"
	if request.Run != "" {
		how += " after " + strconv.Quote(text.Line(request.Run, maxShownValue))
	}
	if request.Run != "" && request.IfNeeded {
		how += ", if that calls for it"
	}
	after, err := p.order("reboot", how, func(dryRun bool) (api.Operated, error) {
		request.DryRun = dryRun
		done, err := callSurely(p.command, api.Reboot, request)
		request.Nodes = done.Nodes // no more than the operator has seen
		return done, err
	})
	if after == nil {
		return err
	}
	boots := map[string]string{}
	for _, n := range before {
		boots[n.Name] = n.BootID
	}
	same := namesOf(slices.DeleteFunc(slices.Clone(after), func(n client.Node) bool { return n.BootID != boots[n.Name] }))
	switch {
	case len(same) == 0:
		return err
	case request.IfNeeded:
		return printf(p.command, "Not rebooted: %s\n", text.List(same, maxListed))
	}
	return fmt.Errorf("the reboot of %s was called off: see muster events", text.List(same, maxListed))
}

func (p powering) cancelReboots(names api.NodeNames) error {
	done, err := callSurely(p.command, api.CancelReboot, names)
	if err == nil && len(done.Nodes)+len(done.Notes) == 0 {
		return printf(p.command, "No reboot was waiting.\n")
	}
	p.tell("Called off", done)
	return err
}

func stopCommand() *cobra.Command {
	command := &cobra.Command{Use: "stop [NODE...]", Short: "Drain nodes and power them off",
		Long: "Power off the named or selected nodes, or all, in a rollout: each first leaves its load balancers and is drained. It refuses\n" +
			"to take a quorum's majority. A stopped node keeps its server and disks, and repair leaves it alone."}
	p := newPowering(command)
	var request api.StopRequest
	command.Flags().BoolVar(&request.SkipDrain, "skip-drain", false, skipDrainHelp)
	command.Flags().BoolVar(&request.Force, "force", false, "shut them all down at once, with no drain and whatever becomes of a quorum")
	command.RunE = func(command *cobra.Command, args []string) error {
		nodes, err := p.chosen.nodes(args)
		if err != nil {
			return err
		}
		request.Nodes = namesOf(nodes)
		how := "in batches"
		if request.Force {
			how = "at once, with no drain"
		}
		after, err := p.order("stop", how, func(dryRun bool) (api.Operated, error) {
			request.DryRun = dryRun
			return callSurely(command, api.Stop, request)
		})
		if running := slices.DeleteFunc(after, func(n client.Node) bool { return n.Phase == client.Stopped }); len(running) > 0 {
			return fmt.Errorf("the stop of %s was called off: see muster events", text.List(namesOf(running), maxListed))
		}
		return err
	}
	return command
}

func startCommand() *cobra.Command {
	command := &cobra.Command{Use: "start [NODE...]", Short: "Power stopped nodes on",
		Long: "Power on the named or selected nodes, or all, at once, and wait until they are ready. Each is then undrained, returns to its\n" +
			"load balancers, and takes any change that it has missed. It does not ask, and passes over the nodes that run."}
	p := newPowering(command)
	command.Flag("yes").Usage = "changes nothing, as start never asks"
	command.RunE = func(command *cobra.Command, args []string) error {
		nodes, err := p.chosen.nodes(args)
		if err := cmp.Or(err, p.checkTimeout()); err != nil {
			return err
		}
		done, err := callSurely(command, api.Start, api.NodeNames{Nodes: namesOf(nodes)})
		if err != nil {
			return err
		}
		if len(done.Nodes)+len(done.Notes) == 0 {
			return printf(command, "No node has to start.\n")
		}
		p.tell("Starting", done)
		_, err = p.awaitNodes(done.Nodes)
		return err
	}
	return command
}
