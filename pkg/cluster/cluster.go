// Package cluster reads a cluster file into the bundle that a plan takes.
package cluster

import "github.com/muster/muster/internal/cluster"

type (
	// Bundle is a cluster file with the contents of every file that it names. Its JSON has the keys of docs/cluster-file.md.
	Bundle = cluster.Bundle
	// Error lists the mistakes in a cluster file.
	Error = cluster.Error
	// Problem is one such mistake, with its place.
	Problem = cluster.Problem
)

// Load reads and checks a cluster file and the files that it names. Mistakes in them come as an *Error.
func Load(path string) (*Bundle, error) { return cluster.Load(path) }
