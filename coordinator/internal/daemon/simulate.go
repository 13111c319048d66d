//go:build bench

package daemon

import "github.com/muster/muster/coordinator/internal/provider"

// Simulate has every daemon of this process use a benchmark's cloud. Call it before Start.
func Simulate(cloud provider.Provider) { simulated = cloud }
