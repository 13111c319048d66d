//go:build bench

// Command openstack builds the same servers, each with a port, a floating IP and a volume, in four ways on the lab's
// cloud: with bare API calls, with Heat, with a loop of openstack commands and with muster. It then times an inventory.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

const patience = 30 * time.Minute

// builder is one way to make the servers. Only build is timed. remove must cope with a build that failed.
type builder interface {
	build(ctx context.Context) error
	remove(ctx context.Context) error
}

// contender is a builder with its result in each round.
type contender struct {
	builder         func(count int) builder
	times, requests sample.Series
}

func newContender(name string, builder func(count int) builder) *contender {
	return &contender{builder, sample.Series{Name: name}, sample.Series{Name: name}}
}

func main() {
	count := flag.Int("count", 30, "how many servers to build; 0 leaves that out")
	listed := flag.Int("inventory", 100, "how many servers to list; 0 leaves that out")
	loops := flag.Int("loops", 1, "in how many of the rounds to run the loop of commands, which is slow")
	rig.Main(func(ctx context.Context) (err error) {
		if min(*count, *listed) < 0 || max(*count, *listed) > 200 || *loops < 1 {
			return errors.New("give at most 200 servers, and at least one loop")
		}
		lab, err := openLab(ctx)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, cleanUp(ctx, lab.close)) }()
		err = lab.prepare(ctx)
		if err == nil && *count > 0 {
			err = compareBuilders(ctx, lab, *count, *loops)
		}
		if err == nil && *listed > 0 {
			err = compareInventories(ctx, lab, *listed)
		}
		return err
	})
}

func compareBuilders(ctx context.Context, lab *lab, count, loops int) (err error) {
	daemon, err := startMuster(ctx, lab, count)
	if err != nil {
		return err
	}
	defer daemon.Close(&err)

	calls := newContender("bare API calls", func(count int) builder { return &bare{lab: lab, count: count} })
	stack := newContender("Heat", func(count int) builder { return &heat{lab: lab, count: count} })
	loop := newContender("a loop of openstack commands", func(count int) builder { return &commands{bare{lab: lab, count: count}} })
	own := newContender("muster", func(int) builder { return daemon })
	// Whoever came first would otherwise pay for the services' imports and caches.
	for _, c := range []contender{*calls, *stack} {
		if err := c.measure(ctx, lab, 1); err != nil {
			return err
		}
	}
	order := []*contender{own, calls, stack, loop}
	for round := range *rig.Rounds {
		for _, c := range order {
			if c == loop && round >= loops {
				continue
			}
			if err := c.measure(ctx, lab, count); err != nil {
				return err
			}
		}
		slices.Reverse(order) // the services slow down as their tables fill with deleted rows
	}
	sample.Print(fmt.Sprintf("Building %d servers, s", count), &calls.times, &stack.times, &loop.times, &own.times)
	sample.AtMost("against the bare calls", own.times.Median()/calls.times.Median(), 1.1)
	sample.AtMost("against Heat", own.times.Median()/stack.times.Median(), 1)
	sample.AtMost("against the loop", own.times.Median()/loop.times.Median(), 1)
	sample.Print("Requests", &calls.requests, &stack.requests, &loop.requests, &own.requests)
	sample.AtMost("against Heat", own.requests.Median()/stack.requests.Median(), 0.5)
	return nil
}

// cleanUp goes on after an interrupt.
func cleanUp(ctx context.Context, remove func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return remove(ctx)
}

func (c *contender) measure(ctx context.Context, lab *lab, count int) (err error) {
	b := c.builder(count)
	defer func() {
		err = errors.Join(err, cleanUp(ctx, b.remove))
		if err != nil {
			err = fmt.Errorf("cannot measure %s: %w", c.times.Name, err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	before, err := loggedRequests(ctx)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := b.build(ctx); err != nil {
		return err
	}
	took := time.Since(start)
	after, err := loggedRequests(ctx)
	if err != nil {
		return err
	}
	c.times.AddTime(took)
	c.requests.Add(float64(after - before))
	slog.Info("measured", "with", c.times.Name, "servers", count, "took", took.Round(time.Millisecond), "requests", after-before)
	return lab.verify(ctx, count)
}
