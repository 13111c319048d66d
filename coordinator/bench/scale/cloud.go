//go:build bench

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/ipam"
)

// cloud makes a server at once, by writing the agent's config to whoever plays the agents. It only ever grows.
type cloud struct {
	mu      sync.Mutex
	boots   *json.Encoder
	servers map[string]string
}

func newCloud(boots io.Writer) *cloud {
	return &cloud{boots: json.NewEncoder(boots), servers: map[string]string{}}
}

var errNoMachine = errors.New("a simulated server has no machine")

func (*cloud) Console(context.Context, string) (string, error) { return "", errNoMachine }
func (*cloud) Reboot(context.Context, string) error            { return errNoMachine }

type survey struct {
	*cloud
	cluster          provider.Cluster
	addresses        ipam.Table
	wanted, existing []plan.Resource
}

func server(node, id string) plan.Resource {
	return plan.Resource{Key: plan.Key{Kind: plan.Server, Name: node}, Node: node, ID: id}
}

func (c *cloud) Survey(_ context.Context, asked provider.Cluster) (provider.Survey, error) {
	addresses, err := ipam.Assign(asked, nil, nil)
	s := &survey{cloud: c, cluster: asked, addresses: addresses}
	for _, node := range asked.Spec.Nodes() {
		s.wanted = append(s.wanted, server(node.Name, ""))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, id := range asked.Known { // after a restart
		c.servers[key.Name] = id
	}
	for _, node := range slices.Sorted(maps.Keys(c.servers)) {
		s.existing = append(s.existing, server(node, c.servers[node]))
	}
	return s, err
}

func (*survey) Place() string                                   { return "" }
func (*survey) Balancer() netip.Addr                            { return netip.Addr{} }
func (*survey) Notes([]plan.Change) []string                    { return nil }
func (*survey) Check(context.Context, []plan.Change) error      { return nil }
func (s *survey) Resources() (wanted, existing []plan.Resource) { return s.wanted, s.existing }

func (s *survey) Do(_ context.Context, task plan.Task, boot provider.BootFunc) (string, error) {
	if task.Action != plan.Create {
		return "", fmt.Errorf("the simulated cloud cannot %s", task.Action)
	}
	made, err := boot(task.Name)
	if err != nil {
		return "", err
	}
	made.Config.Addresses = s.addresses.Attached(s.cluster.Spec, task.Name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.servers[task.Name] = "server-of-" + task.Name
	return s.servers[task.Name], s.boots.Encode(made.Config)
}

func (s *survey) Server(node string) provider.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	machine := provider.Server{ServerID: s.servers[node], Addresses: ipam.ByNetwork(s.cluster.Spec, s.addresses[node])}
	if machine.ServerID != "" {
		machine.State = provider.Active
	}
	return machine
}
