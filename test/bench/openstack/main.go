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
	"syscall"
	"text/tabwriter"
	"time"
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

type result struct {
	took     time.Duration
	requests int
}

func main() {
	count := flag.Int("count", 30, "how many servers to build")
	binary := flag.String("muster", "bin/muster", "the muster executable")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *count, *binary)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, count int, binary string) (err error) {
	if count < 1 || count > 200 {
		return errors.New("the count must be from 1 to 200")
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

	// Whoever came first would otherwise pay for the services' imports and caches.
	if _, err := measure(ctx, lab, "warm-up", &bare{lab: lab, count: 1}, 1); err != nil {
		return err
	}
	names := []string{"bare API calls", "Heat", "muster"}
	results := make([]result, len(names))
	for i, b := range []builder{&bare{lab: lab, count: count}, &heat{lab: lab, count: count}, daemon} {
		if results[i], err = measure(ctx, lab, names[i], b, count); err != nil {
			return err
		}
	}
	return report(count, names, results)
}

// cleanUp goes on after an interrupt.
func cleanUp(ctx context.Context, remove func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return remove(ctx)
}

func measure(ctx context.Context, lab *lab, name string, b builder, count int) (r result, err error) {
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
		return r, err
	}
	start := time.Now()
	if err := b.build(ctx); err != nil {
		return r, err
	}
	r.took = time.Since(start)
	after, err := loggedRequests(ctx)
	if err != nil {
		return r, err
	}
	r.requests = after - before
	return r, lab.verify(ctx, count)
}

func report(count int, names []string, results []result) error {
	bare, heat, muster := results[0], results[1], results[2]
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%d servers\tseconds\tagainst the bare calls\trequests\tagainst Heat\n", count)
	for i, r := range results {
		fmt.Fprintf(table, "%s\t%.1f\t%.2f\t%d\t%.2f\n", names[i], r.took.Seconds(), ratio(r.took, bare.took), r.requests, ratio(r.requests, heat.requests))
	}
	verdict := map[bool]string{true: "met", false: "missed"}
	fmt.Fprintf(table, "\ntarget of at most %.1f times the bare calls' time: %s\n", timeTarget, verdict[ratio(muster.took, bare.took) <= timeTarget])
	fmt.Fprintf(table, "target of at most %.1f times Heat's requests: %s\n", requestTarget, verdict[ratio(muster.requests, heat.requests) <= requestTarget])
	return table.Flush()
}

func ratio[T int | time.Duration](a, b T) float64 { return float64(a) / float64(b) }
