//go:build bench

// Command openstack builds and destroys the same servers, each with a port, a floating IP and a volume, in five ways on the lab's
// cloud: with muster, bare API calls, OpenTofu, Heat and a loop of openstack commands. It then times an inventory.
package main

import (
	"context"
	"errors"
	"flag"
	"slices"
	"time"

	"github.com/muster/muster/test/bench/rig"
)

const (
	patience = 30 * time.Minute
	// parallelism is muster's default, and more than the lab can serve at once. The bare calls and OpenTofu get the same.
	parallelism = 16
)

var (
	count  = flag.Int("count", 30, "how many servers to build; 0 leaves that out")
	listed = flag.Int("inventory", 100, "how many servers to list; 0 leaves that out")
	loops  = flag.Int("loops", 1, "in how many of the rounds to run the loop of commands, which is slow")
	plans  = flag.Int("plans", 3, "how many empty plans to time in each round")
	with   = flag.String("with", "", "what to compare muster with, such as bare,tofu (default: all of bare,tofu,heat,loop that are installed)")
)

func main() {
	rig.Main(func(ctx context.Context) (err error) {
		if min(*count, *listed) < 0 || max(*count, *listed) > 200 || min(*loops, *plans) < 1 {
			return errors.New("give at most 200 servers, and at least one loop and one plan")
		}
		chosen, err := choose(*with)
		if err != nil {
			return err
		}
		lab, err := openLab(ctx, *count > 0 && chosen.named(withHeat) != nil)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, finish(ctx, lab.close)) }()
		err = lab.prepare(ctx)
		if err == nil && *count > 0 {
			err = compareBuilders(ctx, lab, chosen)
		}
		if err == nil && *listed > 0 {
			err = compareInventories(ctx, lab, *listed)
		}
		return err
	})
}

func compareBuilders(ctx context.Context, lab *lab, chosen contenders) error {
	// Whoever came first would otherwise pay for the services' imports and caches.
	for _, c := range everyContender() {
		if c.key == withBare || (c.key == withHeat && chosen.named(withHeat) != nil) {
			if err := c.measure(ctx, lab, 1); err != nil {
				return err
			}
		}
	}
	order := slices.Clone(chosen)
	for round := range *rig.Rounds {
		for _, c := range order {
			if c.key == withLoop && round >= *loops {
				continue
			}
			if err := c.measure(ctx, lab, *count); err != nil {
				return err
			}
		}
		slices.Reverse(order) // the services slow down as their tables fill with deleted rows
	}
	report(chosen, *count)
	return nil
}

// finish goes on after an interrupt.
func finish(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return work(ctx)
}
