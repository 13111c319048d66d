// Package none is the provider of a cluster that has only adopted servers. It reaches nothing, and makes nothing.
package none

import (
	"context"
	"errors"
	"net/netip"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
)

var errNoCloud = errors.New("the provider none has no servers")

// New returns the provider.
func New() provider.Provider { return empty{} }

// empty is both the provider and its survey.
type empty struct{}

func (empty) Survey(context.Context, provider.Cluster) (provider.Survey, error) { return empty{}, nil }
func (empty) Console(context.Context, string) (string, error)                   { return "", errNoCloud }
func (empty) Reboot(context.Context, string) error                              { return errNoCloud }

func (empty) Place() string                                 { return "" }
func (empty) Resources() (wanted, existing []plan.Resource) { return nil, nil }
func (empty) Notes([]plan.Change) []string                  { return nil }
func (empty) Check(context.Context, []plan.Change) error    { return nil }
func (empty) Server(string) provider.Server                 { return provider.Server{} }
func (empty) Balancer() netip.Addr                          { return netip.Addr{} }

func (empty) Do(context.Context, plan.Task, provider.BootFunc) (string, error) { return "", errNoCloud }
