//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/muster/muster/test/bench/sample"
)

// figures are what one step has cost a contender, each time that it ran.
type figures struct{ times, requests sample.Series }

// measure runs one round, and leaves the cloud as it found it.
func (c *contender) measure(ctx context.Context, l *lab, count int) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot measure %s: %w", c.name, err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	b, err := c.start(ctx, l, count)
	if err != nil {
		return err
	}
	if local, ok := b.(closer); ok {
		defer local.Close(&err)
	}
	made, err := c.buildAndPlan(ctx, l, b, count)
	if err != nil {
		return errors.Join(err, finish(ctx, b.remove))
	}
	return finish(ctx, func(ctx context.Context) error {
		if err := c.record(ctx, &c.destroy, "destroy", b.remove); err != nil {
			return err
		}
		return l.checkRemoved(ctx, made)
	})
}

func (c *contender) buildAndPlan(ctx context.Context, l *lab, b builder, count int) (made holdings, err error) {
	if err := c.record(ctx, &c.build, "build", b.build); err != nil {
		return made, err
	}
	made, err = l.checkBuilt(ctx, count)
	if p, ok := b.(planner); ok {
		for i := 0; i < *plans && err == nil; i++ {
			err = c.record(ctx, &c.plan, "empty plan", p.plan)
		}
	}
	return made, err
}

// record takes the step even if the logs cannot be read, since it may be the one that cleans up.
func (c *contender) record(ctx context.Context, f *figures, name string, step func(context.Context) error) error {
	before, beforeErr := loggedRequests(ctx)
	began := time.Now()
	if err := step(ctx); err != nil {
		return err
	}
	took := time.Since(began)
	after, afterErr := loggedRequests(ctx)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	f.times.Name, f.requests.Name = c.name, c.name
	f.times.AddTime(took)
	f.requests.Add(float64(after - before))
	slog.Info("measured", "with", c.name, "step", name, "took", took.Round(time.Millisecond), "requests", after-before)
	return nil
}
