// Package none is the provider of a cluster that has only adopted servers. It reaches nothing, and makes nothing.
package none

import (
	"context"
	"errors"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
)

var errNoCloud = errors.New("the provider none has no servers")

// New returns the provider.
func New() provider.Provider { return Empty{} }

// Empty is both the provider and its survey. A simulated cloud embeds it, for all that it does not simulate.
type Empty struct{}

func (Empty) Survey(context.Context, provider.Cluster) (provider.Survey, error) { return Empty{}, nil }
func (Empty) Console(context.Context, string) (string, error)                   { return "", errNoCloud }
func (Empty) Act(context.Context, string, provider.Action) error                { return errNoCloud }

func (Empty) Place() string                                 { return "" }
func (Empty) Resources() (wanted, existing []plan.Resource) { return nil, nil }
func (Empty) Notes([]plan.Change) []string                  { return nil }
func (Empty) Check(context.Context, []plan.Change) error    { return nil }
func (Empty) Server(string) provider.Server                 { return provider.Server{} }
func (Empty) Shared() cluster.SharedIPs                     { return nil }

func (Empty) Do(context.Context, plan.Task, provider.BootFunc) (string, error) { return "", errNoCloud }
