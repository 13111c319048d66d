//go:build bench

// Package rig starts and drives what the benchmarks measure.
package rig

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/muster/muster/internal/retry"
)

var (
	// Bin is where the programs are.
	Bin = flag.String("bin", "bin", "where muster, muster-agent and the benchmarks' programs are")
	// Rounds is at least 1.
	Rounds = flag.Int("rounds", 3, "how many times to measure each")
)

// Main parses the flags, and runs a benchmark until it ends or is interrupted.
func Main(run func(context.Context) error) {
	flag.Parse()
	if flag.NArg() > 0 || *Rounds < 1 {
		fmt.Fprintln(os.Stderr, "give only flags, and at least one round")
		os.Exit(1)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(ctx, 3*time.Hour)
	err := run(ctx)
	cancel()
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Poll asks at a fixed pace, as a backoff would add to the time that is measured.
func Poll(ctx context.Context, what string, pause time.Duration, holds func() bool) error {
	for !holds() {
		if retry.Sleep(ctx, pause, nil) != nil {
			return fmt.Errorf("gave up waiting until %s: %w", what, context.Cause(ctx))
		}
	}
	return nil
}
