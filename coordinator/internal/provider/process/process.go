// Package process makes each node a muster-agent process with a directory for its root, on loopback addresses.
package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/ipam"
	"github.com/muster/muster/internal/cluster"
)

// New returns the provider whose nodes live in stateDir/nodes and run the agent at agentPath.
func New(stateDir, agentPath string, fence provider.Fence) provider.Provider {
	return &processes{stateDir: stateDir, agentPath: agentPath, fence: fence}
}

type processes struct {
	stateDir, agentPath string
	fence               provider.Fence
}

// list returns the nodes' directory, and the nodes of every cluster in it, by name.
func (p *processes) list() (string, map[string]server, error) {
	dir, err := filepath.Abs(filepath.Join(p.stateDir, "nodes"))
	if err != nil {
		return "", nil, fmt.Errorf("cannot find the state directory: %w", err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("cannot list the nodes: %w", err)
	}
	servers := map[string]server{}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		found, err := root(filepath.Join(dir, entry.Name())).inspect()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return "", nil, err
		}
		servers[entry.Name()] = found
	}
	return dir, servers, nil
}

func (p *processes) find(serverID string) (root, error) {
	dir, servers, err := p.list()
	if err != nil {
		return "", err
	}
	for name, found := range servers {
		if found.ID == serverID {
			return root(filepath.Join(dir, name)), nil
		}
	}
	return "", fmt.Errorf("server %s is not in %s", serverID, dir)
}

func (p *processes) Console(_ context.Context, serverID string) (string, error) {
	dir, err := p.find(serverID)
	if err != nil {
		return "", err
	}
	return dir.logTail()
}

func (p *processes) Act(ctx context.Context, serverID string, action provider.Action) error {
	if err := p.fence.Check(); err != nil {
		return err
	}
	dir, err := p.find(serverID)
	if err != nil {
		return err
	}
	switch action {
	case provider.Stop:
		return dir.stop(ctx)
	case provider.Reset, provider.Restart:
		err = dir.stop(ctx)
	case provider.Start:
		var running bool
		_, running, err = dir.lockHolder()
		if running {
			return nil
		}
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return err
	}
	return dir.start(ctx, p.agentPath)
}

func (p *processes) Survey(_ context.Context, c provider.Cluster) (provider.Survey, error) {
	dir, servers, err := p.list()
	if err != nil {
		return nil, err
	}
	s := &survey{cluster: c, dir: dir, agentPath: p.agentPath, fence: p.fence, servers: map[string]server{}, marked: marksOf(servers)}
	held := ipam.Table{}
	var reserved []netip.Addr
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		found := servers[name]
		if found.ClusterID != c.ID {
			reserved = append(reserved, found.Addresses...)
			continue
		}
		s.servers[name], held[name] = found, found.Addresses
		s.existing = append(s.existing, describe(name, found))
	}
	if !c.Destroy {
		s.nodes = c.Spec.Nodes()
		s.addresses, s.shortage = ipam.Assign(c, held, reserved)
		for _, node := range s.nodes {
			s.wanted = append(s.wanted, resource(node.Name, s.addresses.Attached(c.Spec, node.Name)))
		}
	}
	return s, nil
}

func resource(node string, addresses []netip.Addr) plan.Resource {
	return plan.Resource{
		Key:    plan.Key{Kind: plan.Server, Name: node},
		Node:   node,
		Fields: []plan.Field{{Name: "addresses", Value: ipam.Join(addresses), Fixed: true}},
	}
}

func describe(node string, found server) plan.Resource {
	r := resource(node, found.Addresses)
	r.ID, r.Generation, r.Precious = found.ID, found.Generation, true
	switch found.Stage {
	case claimed:
		r.Broken, r.Precious = "its creation was interrupted", false
	case configured:
		r.Unfinished = "its agent has not started yet"
	case deleting:
		r.Broken, r.Precious = "its deletion was interrupted", false
	}
	return r
}

type survey struct {
	cluster          provider.Cluster
	dir, agentPath   string
	fence            provider.Fence
	nodes            []cluster.Node
	addresses        ipam.Table
	shortage         error // says why addresses is not whole
	wanted, existing []plan.Resource
	marked           []provider.MarkedServer

	mu      sync.Mutex
	servers map[string]server // this cluster's, by node; guarded by mu
}

func (s *survey) Resources() (wanted, existing []plan.Resource) { return s.wanted, s.existing }

func (s *survey) Shared() cluster.SharedIPs { return nil }

func (s *survey) root(node string) root { return root(filepath.Join(s.dir, node)) }

func (s *survey) server(node string) server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.servers[node]
}

func (s *survey) Server(node string) provider.Server {
	found := s.server(node)
	result := provider.Server{ServerID: found.ID, Addresses: ipam.ByNetwork(s.cluster.Spec, slices.Concat(found.Addresses, s.addresses[node]))}
	switch {
	case found.ID == "":
	case found.running:
		result.State = provider.Active
	case found.Stage == claimed || found.Stage == configured:
		result.State = provider.Building
	default:
		result.State = provider.Stopped
	}
	return result
}

func (s *survey) Do(ctx context.Context, task plan.Task, boot provider.BootFunc) (string, error) {
	if err := s.fence.Check(); err != nil {
		return "", err
	}
	dir, found := s.root(task.Name), s.server(task.Name)
	var err error
	switch task.Action {
	case plan.Create:
		if s.shortage != nil {
			return "", s.shortage
		}
		found.record, err = dir.create(s.cluster.ID, s.addresses.Attached(s.cluster.Spec, task.Name), boot)
		if err == nil {
			err = dir.launch(ctx, &found, s.agentPath)
		}
	case plan.Update:
		err = dir.launch(ctx, &found, s.agentPath)
	case plan.Delete:
		err = dir.remove(ctx, task.ID)
		if err == nil {
			found = server{}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.servers[task.Name] = found
	if task.Action == plan.Delete {
		return task.ID, err
	}
	return found.ID, err
}

// Place is empty: the nodes move with the state directory.
func (s *survey) Place() string { return "" }

// MarkedServers returns every node in a state directory. One directory holds one cluster, so each counts whatever its name.
func MarkedServers(stateDir string) ([]provider.MarkedServer, error) {
	_, servers, err := (&processes{stateDir: stateDir}).list()
	return marksOf(servers), err
}

func marksOf(servers map[string]server) (marked []provider.MarkedServer) {
	for node, found := range servers {
		marked = append(marked, provider.MarkedServer{ClusterID: found.ClusterID, Node: node})
	}
	return marked
}

// MarkedServers implements provider.Census.
func (s *survey) MarkedServers() []provider.MarkedServer { return s.marked }
