//go:build bench

// Command bringup times one Ignition config on the same docker nodes, applied by an Ansible playbook and by muster.
//
// Both poll the same HTTPS endpoint on this machine. It is not muster's own, so gossip gives the agents no hint.
// A time runs from the endpoint's first being ready to systemd's timestamp of the last unit to become active.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/muster/muster/test/bench/sample"
)

const targetRatio = 20

// contender applies the config to the nodes, and returns how long that took.
type contender struct {
	name  string
	run   func(context.Context, *cluster) (time.Duration, error)
	times []time.Duration
}

func main() {
	var network netip.Prefix
	nodes := flag.Int("nodes", 10, "how many nodes")
	rounds := flag.Int("rounds", 3, "how many times to measure each")
	flag.TextVar(&network, "network", netip.MustParsePrefix("10.213.38.0/24"), "a range that this machine does not route")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := compare(ctx, *nodes, *rounds, network)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bringup:", err)
		os.Exit(1)
	}
}

func compare(ctx context.Context, nodes, rounds int, network netip.Prefix) error {
	if nodes < 1 || rounds < 1 || flag.NArg() > 0 {
		return errors.New("give only flags, and at least one node and one round")
	}
	ansible, muster := &contender{name: "ansible", run: withAnsible}, &contender{name: "muster", run: withMuster}
	order := []*contender{ansible, muster}
	for range rounds {
		if err := round(ctx, nodes, network, order); err != nil {
			return err
		}
		slices.Reverse(order) // whoever goes second finds the nodes' caches warm
	}

	fmt.Printf("%d nodes, %d files and %d units each, %d rounds\n\n", nodes, fileCount, len(units), rounds)
	fmt.Printf("%-8s %9s %9s %9s\n", "", "median", "fastest", "slowest")
	for _, c := range []*contender{ansible, muster} {
		fmt.Printf("%-8s %8.2fs %8.2fs %8.2fs\n", c.name, sample.Median(c.times).Seconds(), slices.Min(c.times).Seconds(), slices.Max(c.times).Seconds())
	}
	fmt.Printf("\nratio of the medians: %.1f (target: %d)\n", sample.Median(ansible.times).Seconds()/sample.Median(muster.times).Seconds(), targetRatio)
	return nil
}

// round has new nodes, because an agent applies a config from another server only once.
func round(ctx context.Context, nodes int, network netip.Prefix, order []*contender) (err error) {
	c, err := newCluster()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.remove(context.WithoutCancel(ctx))) }()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	if err := c.boot(ctx, nodes, network); err != nil {
		return err
	}
	for _, contender := range order {
		took, err := contender.run(ctx, c)
		if err == nil {
			err = c.each(ctx, checkAndWipe())
		}
		if err != nil {
			return fmt.Errorf("cannot measure %s: %w", contender.name, err)
		}
		contender.times = append(contender.times, took)
		slog.Info("measured", "round", len(contender.times), "with", contender.name, "took", took.Round(time.Millisecond))
	}
	return nil
}
