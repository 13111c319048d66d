package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

const (
	// settleTime is how long nodes may all be ready or stuck before apply gives up: a unit often recovers in seconds.
	settleTime = 15 * time.Second
	// daemonPatience is how long a restart of the daemon may take, or a standby's takeover.
	daemonPatience = 30 * time.Second
)

// follow calls see with each new status until that returns true.
func follow(ctx context.Context, daemon *client.Client, see func(client.Status) bool) error {
	status, err := api.Status.Call(ctx, daemon, api.StatusQuery{})
	for err == nil && !see(status) {
		_ = retry.Sleep(ctx, api.PollInterval(len(status.Nodes)), nil) // if ctx has ended, so does the next call
		status, err = callAcrossRestart(ctx, daemon, api.Status, api.StatusQuery{Seen: status.Version})
	}
	return cmp.Or(ctx.Err(), err)
}

// callAcrossRestart repeats a call that fails, for as long as a restart of the daemon may take.
func callAcrossRestart[In, Out any](ctx context.Context, daemon *client.Client, route api.Route[In, Out], in In) (Out, error) {
	out, err := route.Call(ctx, daemon, in)
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: 2 * time.Second}
	for lost := time.Now(); err != nil && !errors.Is(err, client.ErrDenied) && time.Since(lost) < daemonPatience && backoff.Wait(ctx) == nil; {
		out, err = route.Call(ctx, daemon, in)
	}
	return out, cmp.Or(ctx.Err(), err)
}

// outlook is whether waiting can still help.
type outlook int

const (
	underWay outlook = iota
	// stuck means that each node is ready, or will not be without help.
	stuck
	finished
)

func assess(status client.Status, noWait bool) outlook {
	if status.Work.Running || (status.InDoubt > 0 && !noWait) {
		return underWay
	}
	result := finished
	if r := status.Rollout; r.Servers > 0 || (!noWait && r.Left+len(r.Batch) > 0) {
		if r.State == client.RolloutRunning {
			return underWay
		}
		result = stuck
	}
	for _, n := range status.Nodes {
		switch {
		case noWait || n.Phase == client.Ready || n.Phase == client.Stopped:
		case n.Adopted && n.Phase == client.Planned: // it joins when the operator gets to it
		case n.Blocked: // the nodes that it waits for tell whether that will end
			result = stuck
		case n.Phase == client.Booting || n.Phase == client.Configuring || (n.Phase == client.Unreachable && n.Rebooting):
			return underWay
		default:
			result = stuck
		}
	}
	return result
}

// halted reports whether nodes wait for a rollout that only the operator can move on.
func halted(status client.Status) bool {
	r := status.Rollout
	return !status.Work.Running && (r.State == client.RolloutStopped || (r.State == client.RolloutPaused && r.Left > 0))
}

// await waits until the approved revision is done.
func (c *change) await(revision int, p client.Plan) error {
	started := time.Now()
	last, err := c.awaitOutcome(func(status *client.Status) bool { return status.Revision != revision })
	if c.outcome != nil {
		c.outcome.Nodes, c.outcome.Rollout = last.Nodes, last.Rollout
	}
	if err != nil {
		return err
	}
	// Calling off a replacement leaves the revision as it is.
	deletions := map[string]bool{}
	for _, change := range p.Destructive() {
		deletions[change.ID] = change.Kind == plan.Server && plan.Action(change.Action) != rebuild
	}
	for _, n := range last.Nodes {
		if deletions[n.ServerID] {
			return fmt.Errorf("another apply has taken this one's place, and %s keeps its server", n.Name)
		}
	}
	return c.sayDone(started, last)
}

func (c *change) sayDone(started time.Time, last client.Status) error {
	_, err := fmt.Fprintf(c.forPeople(), "Done in %s: %s.\n", time.Since(started).Round(10*time.Millisecond), tally(last))
	return err
}

// awaitOutcome shows progress until the work is done, and names each node that is not ready. look sees each status first,
// may narrow it to what the command waits for, and says whether another change has taken this one's place.
func (c *change) awaitOutcome(look func(*client.Status) (superseded bool)) (client.Status, error) {
	ctx, started := c.command.Context(), time.Now()
	waiting, cancel := context.WithTimeout(ctx, c.timeLeft())
	defer cancel()
	display := newDisplay(c.command.ErrOrStderr())
	var last client.Status
	var superseded bool
	lastMoved := started
	err := follow(waiting, program.Client(c.command), func(status client.Status) bool {
		superseded = look(&status)
		last = status
		display.show(status, time.Since(started))
		outlook := assess(status, c.noWait)
		if outlook == underWay {
			lastMoved = time.Now()
		}
		// Once the cloud has failed, other nodes may wait in vain for what it did not make.
		failed := !status.Work.Running && status.Work.Error != ""
		failed = failed || (outlook != finished && halted(status))
		return superseded || failed || outlook == finished || time.Since(lastMoved) > settleTime
	})
	display.clear()

	const carriesOn = "the daemon carries on; follow it with muster nodes --watch"
	switch unfinished := assess(last, c.noWait) != finished; {
	case ctx.Err() != nil:
		return last, errors.New("interrupted: " + carriesOn)
	case waiting.Err() != nil:
		return last, fmt.Errorf("not done after %s: %s%s", c.timeout, carriesOn, unfinishedWork(last)+unreadyNodes(last))
	case err != nil:
		return last, fmt.Errorf("%w; it will carry on with the plan", err)
	case superseded:
		return last, errors.New("another apply or destroy has taken this one's place")
	case last.Work.Error != "":
		return last, fmt.Errorf("the plan was not carried out in full; mend the cause and run it again:\n  %s%s",
			strings.ReplaceAll(last.Work.Error, "\n", "\n  "), unreadyNodes(last))
	case unfinished && last.Rollout.State == client.RolloutStopped:
		return last, fmt.Errorf("%s\n%s", last.Rollout.Message, rolloutAdvice(last))
	case unfinished && last.Rollout.Left > 0:
		return last, errors.New(last.Rollout.Message + unreadyNodes(last))
	case unfinished:
		return last, errors.New("the cluster is not ready" + unreadyNodes(last))
	}
	return last, nil
}

// unreadyNodes names each node that is not ready, and why.
func unreadyNodes(status client.Status) string {
	status.Nodes = slices.DeleteFunc(slices.Clone(status.Nodes), func(n client.Node) bool { return n.Phase == client.Stopped && n.Reason == "" })
	lines := notInPhase(status, client.Ready)
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("\n%d of %s not ready; muster why NODE tells more:\n  %s",
		len(lines), text.Count(len(status.Nodes), "node"), strings.Join(lines, "\n  "))
}

// notInPhase describes each node that is in another phase.
func notInPhase(status client.Status, phase string) (lines []string) {
	for _, n := range status.Nodes {
		if n.Phase != phase {
			lines = append(lines, describeNode(n))
		}
	}
	return lines
}

// unfinishedWork names what the cloud has yet to do or the rollout waits for, on a line of its own.
func unfinishedWork(status client.Status) string {
	switch {
	case len(status.Work.Doing) > 0:
		return "\nthe cloud has yet to " + text.List(status.Work.Doing, 5)
	case status.Rollout.State == client.RolloutWaiting:
		return "\n" + status.Rollout.Message
	}
	return ""
}
