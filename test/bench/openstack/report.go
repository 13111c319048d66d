//go:build bench

package main

import (
	"fmt"

	"github.com/muster/muster/test/bench/sample"
)

// table has one figure, for each contender that has it.
type table map[string]*sample.Series

// report prints the results, and judges those whose contender ran.
func report(chosen contenders, count int) {
	show := func(title string, figure func(*contender) *sample.Series) table {
		t := table{}
		var rows []*sample.Series
		for _, c := range chosen {
			if s := figure(c); s != nil && len(s.Values) > 0 {
				t[c.key], rows = s, append(rows, s)
			}
		}
		sample.Print(title, rows...)
		return t
	}
	// The loop's servers are removed by the bare calls, so that figure is not its own.
	unlessLoop := func(c *contender, s *sample.Series) *sample.Series {
		if c.key == withLoop {
			return nil
		}
		return s
	}

	t := show(fmt.Sprintf("Building %d servers, s", count), func(c *contender) *sample.Series { return &c.build.times })
	t.atMost(withBare, 1.05)
	t.atMost(withHeat, 1)
	t.atMost(withLoop, 1)
	t.fasterThan(withTofu)
	show("Requests to build", func(c *contender) *sample.Series { return &c.build.requests }).atMost(withHeat, 0.5)

	t = show("An empty plan, s", func(c *contender) *sample.Series { return &c.plan.times })
	if tofu := t[withTofu]; tofu != nil {
		sample.AtLeast("times faster than OpenTofu", tofu.Median()/t[withMuster].Median(), 20)
	}
	show("Requests to plan", func(c *contender) *sample.Series { return &c.plan.requests })

	t = show("Destroying them, s", func(c *contender) *sample.Series { return unlessLoop(c, &c.destroy.times) })
	t.atMost(withBare, 1.05)
	t.fasterThan(withTofu)
	show("Requests to destroy", func(c *contender) *sample.Series { return unlessLoop(c, &c.destroy.requests) })
}

func (t table) atMost(key string, target float64) {
	if other := t[key]; other != nil {
		sample.AtMost("against "+other.Name, t[withMuster].Median()/other.Median(), target)
	}
}

// fasterThan prints a ratio that has no target.
func (t table) fasterThan(key string) {
	if other := t[key]; other != nil {
		fmt.Printf("  times faster than %s: %.4g\n", other.Name, other.Median()/t[withMuster].Median())
	}
}
