//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

// aftermath is long enough for a suspicion that a storm has raised to end in a death.
const aftermath = 15 * time.Second

func measureStorm(ctx context.Context, count int) error {
	few, many := &sample.Series{Name: fmt.Sprint(count/4, " agents")}, &sample.Series{Name: fmt.Sprint(count, " agents")}
	pss, alarms := &sample.Series{Name: "PSS of each, MB"}, &sample.Series{Name: "nodes called unreachable"}
	once := func(size int, times *sample.Series) (err error) {
		m := &musterFleet{}
		defer m.stop(&err)
		took, err := m.apply(ctx, size)
		times.AddTime(took)
		if err != nil || size < count {
			return err
		}
		err = retry.Sleep(ctx, min(aftermath, 5*took), nil)
		for _, pid := range m.pids {
			share, readErr := rig.Memory(pid, "smaps_rollup", "Pss:")
			pss.Add(share)
			err = errors.Join(err, readErr)
		}
		raised, logErr := m.alarms()
		alarms.Add(raised)
		return errors.Join(err, logErr)
	}
	for range *rig.Rounds {
		if err := errors.Join(once(count/4, few), once(count, many)); err != nil {
			return err
		}
	}
	sample.Print("muster apply, until all are ready, s", few, many)
	sample.AtMost("cost of four times the agents", many.Median()/few.Median(), 5)
	sample.Print("With "+many.Name, pss, alarms)
	sample.AtMost("false alarms", slices.Max(alarms.Values), 0)
	return nil
}

func measureLoss(ctx context.Context, count int, duration time.Duration) (err error) {
	m := &musterFleet{}
	defer m.stop(&err)
	if _, err := m.start(ctx, count); err != nil {
		return err
	}
	return withRule(ctx, "numgen random mod 100 < 5 counter drop", func() error {
		err := retry.Sleep(ctx, duration, nil)
		raised, logErr := m.alarms()
		rules, listErr := exec.CommandContext(ctx, "nft", "list", "ruleset").Output()
		_, dropped, _ := strings.Cut(string(rules), "counter ")
		dropped, _, _ = strings.Cut(dropped, " bytes")
		fmt.Printf("\n%d agents for %s with 5%% of all packets lost (%s)\n", count, duration, dropped)
		sample.AtMost("false alarms", raised, 0)
		return errors.Join(err, logErr, listErr)
	})
}

// withRule has an nftables rule apply to every packet while do runs.
func withRule(ctx context.Context, rule string, do func() error) error {
	nft := func(script string) error {
		if output, err := exec.CommandContext(ctx, "nft", script).CombinedOutput(); err != nil {
			return fmt.Errorf("cannot run nft: %w\n%s", err, output)
		}
		return nil
	}
	if err := nft("add table ip bench; add chain ip bench arriving { type filter hook input priority 0; }; add rule ip bench arriving " + rule); err != nil {
		return err
	}
	return errors.Join(do(), nft("delete table ip bench"))
}
