// Package bench holds the benchmarks, which docs/performance.md describes, and the test that they run.
package bench
