// Package prepare has the steps that ready a host for its Ignition config. docs/bring-up.md describes them.
package prepare

import "github.com/muster/muster/agent/internal/steps"

// Steps returns the steps that come before Ignition, in order.
func Steps() []steps.Step {
	return []steps.Step{hostsStep()}
}
