//go:build bench

// Command openstack builds the same servers, each with a port, a floating IP and a volume, in three ways on the lab's
// cloud: with bare API calls, with Heat and with muster. It compares their times and the requests that each causes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/muster/muster/test/bench/sample"
)

const (
	patience = 30 * time.Minute
	// The targets: muster's time against the bare calls', and its requests against Heat's.
	timeTarget, requestTarget = 1.1, 0.5
)

// builder is one way to make the servers. Only build is timed. remove must cope with a build that failed.
type builder interface {
	build(ctx context.Context) error
	remove(ctx context.Context) error
}

// contender is a builder with its result in each round.
type contender struct {
	name     string
	builder  func(count int) builder
	times    []time.Duration
	requests []int
}

func main() {
	count := flag.Int("count", 30, "how many servers to build")
	rounds := flag.Int("rounds", 2, "how many times to measure each")
	binary := flag.String("muster", "bin/muster", "the muster executable")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *count, *rounds, *binary)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, count, rounds int, binary string) (err error) {
	if count < 1 || count > 200 || rounds < 1 {
		return errors.New("give a count from 1 to 200, and at least one round")
	}
	lab, err := openLab(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cleanUp(ctx, lab.close)) }()
	if err := lab.prepare(ctx); err != nil {
		return err
	}
	daemon, err := startMuster(ctx, lab, binary, count)
	if err != nil {
		return err
	}
	defer daemon.stop()

	calls := &contender{name: "bare API calls", builder: func(count int) builder { return &bare{lab: lab, count: count} }}
	stack := &contender{name: "Heat", builder: func(count int) builder { return &heat{lab: lab, count: count} }}
	own := &contender{name: "muster", builder: func(int) builder { return daemon }}
	// Whoever came first would otherwise pay for the services' imports and caches.
	for _, c := range []contender{*calls, *stack} {
		if err := c.measure(ctx, lab, 1); err != nil {
			return err
		}
	}
	order := []*contender{own, calls, stack}
	for range rounds {
		for _, c := range order {
			if err := c.measure(ctx, lab, count); err != nil {
				return err
			}
		}
		slices.Reverse(order) // the services slow down as their tables fill with deleted rows
	}
	return report(count, calls, stack, own)
}

// cleanUp goes on after an interrupt.
func cleanUp(ctx context.Context, remove func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return remove(ctx)
}

func (c *contender) measure(ctx context.Context, lab *lab, count int) (err error) {
	name, b := c.name, c.builder(count)
	fmt.Fprintf(os.Stderr, "%s: building %d\n", name, count)
	defer func() {
		fmt.Fprintf(os.Stderr, "%s: removing\n", name)
		if err = errors.Join(err, cleanUp(ctx, b.remove)); err != nil {
			err = fmt.Errorf("cannot measure %s: %w", name, err)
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
	c.times, c.requests = append(c.times, took), append(c.requests, after-before)
	fmt.Fprintf(os.Stderr, "%s: %.1f s, %d requests\n", name, took.Seconds(), after-before)
	return lab.verify(ctx, count)
}

func report(count int, bare, heat, muster *contender) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%d servers\tmedian\tfastest\tslowest\tagainst the bare calls\trequests\tagainst Heat\n", count)
	for _, c := range []*contender{bare, heat, muster} {
		fmt.Fprintf(table, "%s\t%.1fs\t%.1fs\t%.1fs\t%.2f\t%d\t%.2f\n", c.name, sample.Median(c.times).Seconds(), slices.Min(c.times).Seconds(),
			slices.Max(c.times).Seconds(), ratio(c.times, bare.times), sample.Median(c.requests), ratio(c.requests, heat.requests))
	}
	verdict := map[bool]string{true: "met", false: "missed"}
	fmt.Fprintf(table, "\ntarget of at most %.1f times the bare calls' time: %s\n", timeTarget, verdict[ratio(muster.times, bare.times) <= timeTarget])
	fmt.Fprintf(table, "target of at most %.1f times Heat's requests: %s\n", requestTarget, verdict[ratio(muster.requests, heat.requests) <= requestTarget])
	return table.Flush()
}

func ratio[T int | time.Duration](a, b []T) float64 {
	return float64(sample.Median(a)) / float64(sample.Median(b))
}
