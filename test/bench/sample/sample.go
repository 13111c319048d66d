//go:build bench

// Package sample sums up a benchmark's rounds.
package sample

import "slices"

// Median needs at least one value.
func Median[T ~int | ~int64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
