package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/pkg/client"
)

// leastCallTime is what a call to the daemon gets, however little is left of --timeout.
const leastCallTime = 3 * time.Second

// timeLeft returns what the calls so far have left of --timeout. The time that the operator takes to answer does not count.
func (c *consent) timeLeft() time.Duration {
	return max(c.timeout-c.spent, min(c.timeout, leastCallTime))
}

// timed makes a call to the daemon that counts against --timeout.
func timed[Out any](ctx context.Context, c *consent, call func(context.Context) (Out, error)) (out Out, late bool, err error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, max(c.timeLeft(), leastCallTime))
	defer cancel()
	out, err = call(ctx)
	c.spent += time.Since(began)
	return out, err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded), err
}

// planInTime asks for a plan, within --timeout.
func (s *session) planInTime(ctx context.Context, request client.PlanRequest, c *consent) (client.Plan, error) {
	p, late, err := timed(ctx, c, func(ctx context.Context) (client.Plan, error) { return api.MakePlan.Call(ctx, s.client(), request) })
	if late {
		const fix = "run muster doctor, or pass a longer --timeout"
		return p, fmt.Errorf("nothing was changed: the daemon made no plan within %s; %s", c.timeout, fix)
	}
	return p, err
}

// approveInTime approves a plan, within --timeout. Once sent, an approval may take effect, so an interrupt waits to learn whether it did.
func (s *session) approveInTime(ctx context.Context, id string, approval client.Approval, c *consent) (api.Approved, error) {
	approved, late, err := timed(context.WithoutCancel(ctx), c, func(ctx context.Context) (api.Approved, error) {
		return api.Approve.Call(ctx, s.client(), api.PlanApproval{ID: id, Approval: approval})
	})
	if late {
		return approved, fmt.Errorf("the daemon did not answer within %s, and may yet carry out the plan: see muster events", c.timeout)
	}
	return approved, err
}
