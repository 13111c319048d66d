//go:build bench

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

const (
	// sources is how many agents take turns to change a fact. They are the first.
	sources = 3
	// patience is how long agents have to settle, and news to arrive.
	patience = 3 * time.Minute
)

// fleet is a running cluster of either kind.
type fleet interface {
	// start starts so many agents at once, and returns when each lists every other.
	start(ctx context.Context, count int) (time.Duration, error)
	// timeChanges measures how long changed facts take to arrive.
	timeChanges(ctx context.Context, into *figures) error
	pid(agent int) int
	// awaitFailure returns when the agent is shown as failed.
	awaitFailure(ctx context.Context, agent int) error
	stop(err *error)
}

// figures are one contender's.
type figures struct {
	name                                                  string
	pushPull                                              time.Duration
	new                                                   func() fleet
	start, change, gossiped, frozen, rss, pss, cpu, bytes sample.Series
}

func newFigures(name string, pushPull time.Duration, fresh func() fleet) *figures {
	f := &figures{name: name, pushPull: pushPull, new: fresh}
	for _, s := range []*sample.Series{&f.start, &f.change, &f.frozen, &f.rss, &f.pss, &f.cpu, &f.bytes} {
		s.Name = name
	}
	f.gossiped.Name = name + ", by gossip alone"
	return f
}

func compare(ctx context.Context, count int) error {
	serf := newFigures("Serf", 30*time.Second, func() fleet { return &serfFleet{} })
	muster := newFigures("muster", wire.PushPullInterval, func() fleet { return &musterFleet{} })
	for round := range *rig.Rounds {
		for _, f := range []*figures{serf, muster} {
			if err := f.measure(ctx, count, round == *rig.Rounds-1); err != nil {
				return fmt.Errorf("%s, %d agents: %w", f.name, count, err)
			}
		}
	}
	fmt.Printf("\n%d agents\n", count)
	sample.Print("From their start until each lists every other, s", &serf.start, &muster.start)
	sample.AtMost("against Serf", muster.start.Median()/serf.start.Median(), 1)
	sample.Print("A changed fact arrives, s", &serf.change, &muster.change, &muster.gossiped)
	fmt.Printf("  p99: %.4g, %.4g, %.4g\n", serf.change.P99(), muster.change.P99(), muster.gossiped.P99())
	sample.AtLeast("times faster, p99", serf.change.P99()/muster.change.P99(), 10)
	sample.AtMost("by gossip alone against Serf, p99", muster.gossiped.P99()/serf.change.P99(), 1.5)
	sample.Print("A frozen agent is noticed, s", &serf.frozen, &muster.frozen)
	sample.AtMost("against Serf", muster.frozen.Median()/serf.frozen.Median(), 1)
	sample.Print("An idle agent's resident memory, MB", &serf.rss, &muster.rss)
	sample.AtMost("against Serf", muster.rss.Median()/serf.rss.Median(), 1)
	sample.Print("Its proportional share, PSS, MB", &serf.pss, &muster.pss)
	sample.AtMost("against Serf", muster.pss.Median()/serf.pss.Median(), 1)
	sample.Print("Its traffic, bytes a second", &serf.bytes, &muster.bytes)
	sample.AtMost("against Serf", muster.bytes.Median()/serf.bytes.Median(), 2)
	sample.Print("Its share of a core, %", &serf.cpu, &muster.cpu)
	sample.AtMost("muster's", muster.cpu.Median(), 0.3)
	binary, err := os.Stat(filepath.Join(*rig.Bin, "muster-agent"))
	if err == nil {
		sample.AtMost("its binary, MB", float64(binary.Size())/1e6, 20)
	}
	return err
}

// measure times a start and, with all, goes on to the rest on the same agents.
func (f *figures) measure(ctx context.Context, count int, all bool) (err error) {
	agents := f.new()
	defer agents.stop(&err)
	starting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	took, err := agents.start(starting, count)
	f.start.AddTime(took)
	if err != nil {
		return err
	}
	slog.Info("started", "with", f.name, "agents", count, "took", took.Round(time.Millisecond))
	if !all {
		return nil
	}
	// Every agent has one push/pull in any such interval but the first, and memberlist's queue has emptied by then.
	interval := cmp.Or(*idle, rig.PushPull(f.pushPull, count))
	if err := retry.Sleep(ctx, interval, nil); err != nil {
		return err
	}
	if err := f.watchIdle(ctx, agents, count, interval); err != nil {
		return err
	}
	if err := agents.timeChanges(ctx, f); err != nil {
		return err
	}
	for agent := count - 1; agent >= max(count-*rig.Rounds-2, count/2+1); agent-- {
		if err := f.freeze(ctx, agents, agent); err != nil {
			return err
		}
	}
	return nil
}

// freeze thaws the agent again, so that each meets a whole cluster.
func (f *figures) freeze(ctx context.Context, agents fleet, agent int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	began := time.Now()
	if err := syscall.Kill(agents.pid(agent), syscall.SIGSTOP); err != nil {
		return err
	}
	err := agents.awaitFailure(ctx, agent)
	f.frozen.AddTime(time.Since(began))
	return errors.Join(err, syscall.Kill(agents.pid(agent), syscall.SIGCONT), retry.Sleep(ctx, time.Second+rand.N(time.Second), nil))
}

// timeEach has the sources change a fact in turn. The pauses keep them out of step with the gossip's 200 ms.
func timeEach(ctx context.Context, times *sample.Series, change func(ctx context.Context, source int, state string) (time.Duration, error)) error {
	for i := range *changes {
		waiting, cancel := context.WithTimeout(ctx, patience)
		took, err := change(waiting, i%sources, []string{"running", "stopped"}[i/sources%2])
		cancel()
		times.AddTime(took)
		if err != nil {
			return err
		}
		if err := retry.Sleep(ctx, rand.N(200*time.Millisecond), nil); err != nil {
			return err
		}
	}
	return nil
}
