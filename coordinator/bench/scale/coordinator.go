//go:build bench

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/coordinator/internal/daemon"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/ipam"
	"github.com/muster/muster/coordinator/internal/provider/none"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/test/bench/rig"
)

// serve is the real daemon on a simulated cloud, in a process of its own so that its memory and CPU time can be read.
func serve(ctx context.Context, stateDir string) error {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	profile := func(kind string) (*os.File, error) {
		return os.Create(filepath.Join(*profiles, fmt.Sprintf("%s-%s.prof", kind, time.Now().Format("150405"))))
	}
	if *profiles != "" {
		file, err := profile("cpu")
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	daemon.Simulate(&cloud{boots: json.NewEncoder(os.Stdout), servers: map[string]string{}})
	d, err := daemon.Start(daemon.Options{StateDir: stateDir, Agent: filepath.Join(*rig.Bin, "muster-agent"), Store: store})
	if err != nil {
		return err
	}
	<-ctx.Done()
	if *profiles != "" {
		var file *os.File
		file, err = profile("heap")
		if err == nil {
			err = pprof.WriteHeapProfile(file)
		}
	}
	return errors.Join(err, d.Close())
}

// coordinator is a running serve.
type coordinator struct{ command *exec.Cmd }

// startCoordinator gives each server that it makes an agent, which runs until ctx ends.
func startCoordinator(ctx context.Context, stateDir string, flags ...string) (coordinator, error) {
	self, err := os.Executable()
	if err != nil {
		return coordinator{}, err
	}
	command := exec.CommandContext(ctx, self, append(flags, "-serve", stateDir, "-bin", *rig.Bin, "-profiles", *profiles)...)
	command.Stderr = os.Stderr
	boots, err := command.StdoutPipe()
	if err != nil {
		return coordinator{}, err
	}
	go func() {
		for decoder := json.NewDecoder(boots); ; {
			var config wire.AgentConfig
			if decoder.Decode(&config) != nil {
				return
			}
			go runAgent(ctx, config)
		}
	}()
	return coordinator{command}, command.Start()
}

// stop returns the CPU time that it used, and its peak resident memory in MB.
func (c coordinator) stop() (cpu time.Duration, peak float64, err error) {
	// The exit status's Maxrss would start from this process's own, which holds the agents.
	peak, err = rig.Memory(c.command.Process.Pid, "status", "VmHWM:")
	if err := errors.Join(err, c.command.Process.Signal(syscall.SIGTERM), c.command.Wait()); err != nil {
		return 0, 0, err
	}
	state := c.command.ProcessState
	return state.UserTime() + state.SystemTime(), peak, nil
}

// cloud makes a server at once, by writing the agent's config to whoever plays the agents. It only ever grows.
type cloud struct {
	none.Empty
	mu      sync.Mutex
	boots   *json.Encoder
	servers map[string]string
}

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
