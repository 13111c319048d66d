//go:build bench

// Command bringup times one Ignition config on the same docker nodes, applied by an Ansible playbook and by muster.
//
// Both poll the same HTTPS endpoint on this machine. It is not muster's own, so gossip gives the agents no hint.
// A time runs from the endpoint's first being ready to systemd's timestamp of the last unit to become active.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

var (
	nodeCount = flag.Int("nodes", 10, "how many nodes")
	longWait  = flag.Duration("wait", 15*time.Second, "how long every node polls in vain, so that a backoff has reached its slowest")
)

// contender applies the config to the nodes, and returns how long that took.
type contender struct {
	sample.Series
	run func(context.Context, *cluster) (time.Duration, error)
}

func main() { rig.Main(compare) }

func compare(ctx context.Context) error {
	ansible, muster := &contender{sample.Series{Name: "Ansible"}, withAnsible}, &contender{sample.Series{Name: "muster"}, withMuster}
	order := []*contender{ansible, muster}
	for range *rig.Rounds {
		if err := round(ctx, order); err != nil {
			return err
		}
		slices.Reverse(order) // whoever goes second finds the nodes' caches warm
	}
	sample.Print(fmt.Sprintf("%d files and %d units on %d nodes, s", fileCount, len(units), *nodeCount), &ansible.Series, &muster.Series)
	sample.AtLeast("times faster", ansible.Median()/muster.Median(), 20)
	return nil
}

// round has new nodes, because an agent applies a config from another server only once.
func round(ctx context.Context, order []*contender) (err error) {
	c := &cluster{}
	c.Cluster, err = rig.Serve(ctx)
	if err != nil {
		return err
	}
	defer c.Close(&err)
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	if err := c.boot(ctx); err != nil {
		return err
	}
	for _, contender := range order {
		took, err := contender.run(ctx, c)
		if err == nil {
			err = c.Each(ctx, c.nodes, checkAndWipe())
		}
		if err != nil {
			return fmt.Errorf("cannot measure %s: %w", contender.Name, err)
		}
		contender.AddTime(took)
		slog.Info("measured", "with", contender.Name, "took", took.Round(time.Millisecond))
	}
	return c.endpoint.server.Close()
}
