package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/internal/output"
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
	// outcome is nil unless the command prints it as JSON, in place of the plan and the last word.
	outcome *applied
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
	if err := c.checkTimeout(); err != nil {
		return err
	}
	if err := output.Print(c.forPeople(), output.Text, p, describePlan); err != nil {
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
	if c.outcome != nil {
		c.outcome.Approved, c.outcome.Revision = true, approved.Revision
	}
	return c.await(approved.Revision, p)
}

func (c *change) checkTimeout() error {
	if c.timeout <= 0 {
		return errors.New("--timeout must be more than 0; to leave the nodes to it, pass --no-wait")
	}
	return nil
}

// forPeople returns where the plan and the last word go.
func (c *change) forPeople() io.Writer {
	if c.outcome != nil {
		return c.command.ErrOrStderr()
	}
	return c.command.OutOrStdout()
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
