package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

const (
	defaultTimeout = 30 * time.Minute
	// leastCallTime is what a call to the daemon gets, however little is left of --timeout.
	leastCallTime = 3 * time.Second
)

// change takes one command's request through its plan, the operator's consent and the wait for the outcome.
type change struct {
	command *cobra.Command
	request client.PlanRequest
	consent consent
	noWait  bool
	// spent is how much of timeout the calls so far have taken. The time that the operator takes to answer does not count.
	timeout, spent time.Duration
}

// newChange adds the flags that every change has.
func newChange(command *cobra.Command) *change {
	c := &change{command: command}
	command.Flags().BoolVarP(&c.consent.yes, "yes", "y", false, "do not ask")
	command.Flags().DurationVar(&c.timeout, "timeout", defaultTimeout, "how long to wait; the daemon carries on after that")
	return c
}

// addNodeFlags adds the flags of a change that may make or delete nodes.
func (c *change) addNodeFlags() {
	c.command.Flags().BoolVar(&c.noWait, "no-wait", false, "wait only until the cloud's resources exist")
	c.command.Flags().BoolVar(&c.consent.allowDelete, "allow-delete", false,
		"allow servers, volumes, floating IPs, subnets and the load balancer to be deleted or replaced")
	waiverFlags(c.command, &c.request)
}

// run plans the request and carries it out.
func (c *change) run() error {
	p, err := c.plan()
	if err != nil {
		return err
	}
	return c.carryOut(p)
}

func (c *change) plan() (client.Plan, error) {
	p, err := callInTime(c.command.Context(), c, api.MakePlan, c.request)
	if errors.Is(err, errLate) {
		const fix = "run muster doctor, or pass a longer --timeout"
		return p, fmt.Errorf("nothing was changed: the daemon made no plan within %s; %s", c.timeout, fix)
	}
	return p, err
}

// carryOut shows a plan, gets the operator's consent, and follows the daemon's work on it.
func (c *change) carryOut(p client.Plan) error {
	if c.timeout <= 0 {
		return errors.New("--timeout must be more than 0; to leave the nodes to it, pass --no-wait")
	}
	if err := output.Print(c.command.OutOrStdout(), output.Text, p, describePlan); err != nil {
		return err
	}
	approval, err := c.consent.confirm(c.command, p)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	// Once sent, an approval may take effect, so an interrupt waits to learn whether it did.
	ctx := context.WithoutCancel(c.command.Context())
	approved, err := callInTime(ctx, c, api.Approve, api.PlanApproval{ID: p.ID, Approval: approval})
	switch {
	case errors.Is(err, errLate):
		return fmt.Errorf("the daemon did not answer within %s, and may yet carry out the plan: see muster events", c.timeout)
	case errors.Is(err, client.ErrFrozen):
		return fmt.Errorf("%w; it may yet carry out the plan: see muster events", err)
	case err != nil:
		return err
	}
	return c.await(approved.Revision, p)
}

func (c *change) timeLeft() time.Duration {
	return max(c.timeout-c.spent, min(c.timeout, leastCallTime))
}

var errLate = errors.New("--timeout has passed")

// callInTime makes a call that counts against --timeout.
func callInTime[In, Out any](ctx context.Context, c *change, route api.Route[In, Out], in In) (Out, error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, max(c.timeLeft(), leastCallTime))
	defer cancel()
	out, err := route.Call(ctx, program.Client(c.command), in)
	c.spent += time.Since(began)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return out, errLate
	}
	return out, err
}

const (
	// settleTime is how long nodes may all be ready or stuck before apply gives up: a unit often recovers in seconds.
	settleTime = 15 * time.Second
	// daemonPatience is how long a restart of the daemon may take.
	daemonPatience = 20 * time.Second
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
	for lost := time.Now(); err != nil && time.Since(lost) < daemonPatience && backoff.Wait(ctx) == nil; {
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
		case noWait || n.Phase == client.Ready:
		case n.Adopted && n.Phase == client.Planned: // it joins when the operator gets to it
		case n.Blocked: // the nodes that it waits for tell whether that will end
			result = stuck
		case n.Phase == client.Booting || n.Phase == client.Configuring:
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

// await shows progress until the approved revision is done, and names each node that is not ready.
func (c *change) await(revision int, p client.Plan) error {
	ctx, started := c.command.Context(), time.Now()
	waiting, cancel := context.WithTimeout(ctx, c.timeLeft())
	defer cancel()
	display := newDisplay(c.command.ErrOrStderr())
	var last client.Status
	lastMoved := started
	err := follow(waiting, program.Client(c.command), func(status client.Status) bool {
		last = status
		display.show(status, time.Since(started))
		outlook := assess(status, c.noWait)
		if outlook == underWay {
			lastMoved = time.Now()
		}
		// Once the cloud has failed, other nodes may wait in vain for what it did not make.
		failed := !status.Work.Running && status.Work.Error != ""
		failed = failed || (outlook != finished && halted(status))
		return status.Revision != revision || failed || outlook == finished || time.Since(lastMoved) > settleTime
	})
	display.clear()

	const carriesOn = "the daemon carries on; follow it with muster nodes --watch"
	switch unfinished := assess(last, c.noWait) != finished; {
	case ctx.Err() != nil:
		return errors.New("interrupted: " + carriesOn)
	case waiting.Err() != nil:
		return fmt.Errorf("not done after %s: %s%s", c.timeout, carriesOn, unfinishedWork(last)+unreadyNodes(last))
	case err != nil:
		return fmt.Errorf("%w; it will carry on with the plan", err)
	case last.Revision != revision:
		return errors.New("another apply or destroy has taken this one's place")
	case last.Work.Error != "":
		return fmt.Errorf("the plan was not carried out in full; mend the cause and run it again:\n  %s%s",
			strings.ReplaceAll(last.Work.Error, "\n", "\n  "), unreadyNodes(last))
	case unfinished && last.Rollout.State == client.RolloutStopped:
		return fmt.Errorf("%s\n%s", last.Rollout.Message, rolloutAdvice(last.Rollout))
	case unfinished && last.Rollout.Left > 0:
		return errors.New(last.Rollout.Message + unreadyNodes(last))
	case unfinished:
		return errors.New("the cluster is not ready" + unreadyNodes(last))
	}
	// Calling off a replacement leaves the revision as it is.
	deletions := map[string]bool{}
	for _, change := range p.Destructive() {
		deletions[change.ID] = change.Kind == plan.Server
	}
	for _, n := range last.Nodes {
		if deletions[n.ServerID] {
			return fmt.Errorf("another apply has taken this one's place, and %s keeps its server", n.Name)
		}
	}
	return printf(c.command, "Done in %s: %s.\n", time.Since(started).Round(10*time.Millisecond), tally(last))
}

// unreadyNodes names each node that is not ready, and why.
func unreadyNodes(status client.Status) string {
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

// unfinishedWork names what the cloud has yet to do, on a line of its own.
func unfinishedWork(status client.Status) string {
	if len(status.Work.Doing) == 0 {
		return ""
	}
	return "\nthe cloud has yet to " + text.List(status.Work.Doing, 5)
}
