//go:build bench

// Package sample sums up a benchmark's rounds.
package sample

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// Series is one figure's measurements. Its summaries need at least one.
type Series struct {
	Name   string
	Values []float64
}

// Add records a measurement.
func (s *Series) Add(value float64) { s.Values = append(s.Values, value) }

// AddTime records a time in seconds.
func (s *Series) AddTime(d time.Duration) { s.Add(d.Seconds()) }

// Median returns the middle value.
func (s *Series) Median() float64 {
	sorted := slices.Sorted(slices.Values(s.Values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// P99 returns the least value that 99 in 100 do not exceed.
func (s *Series) P99() float64 {
	return slices.Sorted(slices.Values(s.Values))[int(math.Ceil(0.99*float64(len(s.Values))))-1]
}

// Print shows each series' median and spread.
func Print(title string, series ...*Series) {
	fmt.Printf("\n%-52s %10s %10s %10s %5s\n", title, "median", "least", "most", "runs")
	for _, s := range series {
		fmt.Printf("  %-50s %10.4g %10.4g %10.4g %5d\n", s.Name, s.Median(), slices.Min(s.Values), slices.Max(s.Values), len(s.Values))
	}
}

// AtLeast prints a figure beside its target. A miss is a result, and no error.
func AtLeast(what string, figure, target float64) {
	judge(what, figure, "least", target, figure >= target)
}

// AtMost is like AtLeast.
func AtMost(what string, figure, target float64) {
	judge(what, figure, "most", target, figure <= target)
}

func judge(what string, figure float64, bound string, target float64, met bool) {
	fmt.Printf("  %s: %.4g (target: at %s %g, %s)\n", what, figure, bound, target, map[bool]string{true: "met", false: "MISSED"}[met])
}
