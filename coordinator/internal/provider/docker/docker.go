// Package docker makes each node a container that boots systemd and cloud-init from the same user-data as a server.
package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/client"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/retry"
)

// The marks. Docker fixes labels at creation, so they also keep what only a replacement can change.
const (
	labelClusterID  = "muster.cluster-id"
	labelCluster    = "muster.cluster"
	labelNetwork    = "muster.network"
	labelNode       = "muster.node"
	labelGeneration = "muster.generation"
	labelImage      = "muster.image"
	labelAddress    = "muster.address"
	labelGateway    = "muster.gateway"
	labelNested     = "muster.nested"
)

const (
	networkKind = "network"

	readTimeout  = time.Minute
	taskTimeout  = 3 * time.Minute
	consoleBytes = 1 << 20
)

// New returns the provider for the Docker daemon that DOCKER_HOST and its kin name. It connects only when used.
func New(fence provider.Fence) provider.Provider { return &docker{fence} }

type docker struct{ fence provider.Fence }

// connect gives a new client each time, so that the API version is negotiated afresh. Its idle connections expire.
func connect() (*client.Client, error) {
	api, err := client.NewClientWithOpts(client.FromEnv, client.WithAPIVersionNegotiation())
	if err != nil {
		return nil, fmt.Errorf("cannot use the DOCKER_* settings of muster serve: %w", err)
	}
	return api, nil
}

func (d *docker) Survey(ctx context.Context, c provider.Cluster) (provider.Survey, error) {
	api, err := connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	networks, err := api.NetworkList(ctx, network.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot list Docker's networks: %w", err)
	}
	containers, err := api.ContainerList(ctx, container.ListOptions{All: true})
	if err != nil {
		return nil, fmt.Errorf("cannot list Docker's containers: %w", err)
	}
	s := newSurvey(c, networks, containers)
	s.api, s.fence = api, d.fence
	return s, nil
}

// decoration matches the colours and carriage returns in systemd's progress lines.
var decoration = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]|\r")

// Console returns the container's terminal, where systemd, cloud-init, the install script and the agent all write.
func (d *docker) Console(ctx context.Context, serverID string) (string, error) {
	api, err := connect()
	if err != nil {
		return "", err
	}
	defer api.Close()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var log []byte
	stream, err := api.ContainerLogs(ctx, serverID, container.LogsOptions{ShowStdout: true, Tail: "400"})
	if err == nil {
		defer stream.Close()
		log, err = io.ReadAll(io.LimitReader(stream, consoleBytes))
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the console of container %.12s: %w", serverID, err)
	}
	return decoration.ReplaceAllString(string(log), ""), nil
}

// shutdownSeconds is how long a node has to shut down, which is more than systemd gives a unit.
const shutdownSeconds = 120

func (d *docker) Act(ctx context.Context, serverID string, action provider.Action) error {
	if err := d.fence.Check(); err != nil {
		return err
	}
	api, err := connect()
	if err != nil {
		return err
	}
	defer api.Close()
	calls := map[provider.Action]func() error{
		provider.Reset: func() error { return api.ContainerRestart(ctx, serverID, container.StopOptions{Timeout: new(0)}) },
		provider.Restart: func() error {
			return api.ContainerRestart(ctx, serverID, container.StopOptions{Timeout: new(shutdownSeconds)})
		},
		provider.Stop: func() error {
			return api.ContainerStop(ctx, serverID, container.StopOptions{Timeout: new(shutdownSeconds)})
		},
		provider.Start: func() error { return api.ContainerStart(ctx, serverID, container.StartOptions{}) },
	}
	if calls[action] == nil {
		return errors.ErrUnsupported
	}
	return changeEndpoints(ctx, calls[action])
}

// Clock implements provider.Clocked.
func (d *docker) Clock(ctx context.Context) (time.Time, error) {
	api, err := connect()
	if err != nil {
		return time.Time{}, err
	}
	defer api.Close()
	info, err := api.Info(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339Nano, info.SystemTime)
}

func (s *survey) Do(ctx context.Context, task plan.Task, boot provider.BootFunc) (string, error) {
	if err := s.fence.Check(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	switch {
	case task.Kind == networkKind && task.Action == plan.Delete:
		return task.ID, s.removeNetwork(ctx, task.Name, task.ID)
	case task.Kind == networkKind:
		return s.createNetwork(ctx, task.Name)
	case task.Action == plan.Delete:
		return task.ID, s.removeContainer(ctx, task.Name, task.ID)
	case task.Action == plan.Update:
		return task.ID, errors.Join(s.rewire(ctx, task.Name, task.ID), s.refresh(ctx, task.Name, task.ID))
	}
	return s.createContainer(ctx, task.Name, boot)
}

// labels returns the spec's labels with the marks over them.
func (s *survey) labels(marks map[string]string) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, s.cluster.Spec.Provider.Docker.Labels)
	maps.Copy(labels, marks)
	labels[labelClusterID], labels[labelCluster] = s.cluster.ID, s.cluster.Spec.Name
	return labels
}

// retrying repeats a call that is safe to repeat while Docker is restarting, or is still busy with a killed run's call.
func retrying(ctx context.Context, call func() error) error {
	const attempts = 10
	pause := retry.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second}
	for attempt := 1; ; attempt++ {
		err := call()
		transient := errdefs.IsConflict(err) || errdefs.IsUnavailable(err) || client.IsErrConnectionFailed(err)
		if !transient || attempt == attempts || pause.Wait(ctx) != nil {
			return err
		}
	}
}

// endpointTurn is held by the one call that may attach a container to a network, or detach it.
var endpointTurn = semaphore.NewWeighted(1)

// changeEndpoints is retrying for such a call. Docker 20.10 can miscount a network's endpoints when several change at once,
// and then refuses to delete the network until it is restarted.
func changeEndpoints(ctx context.Context, call func() error) error {
	return retrying(ctx, func() error {
		if err := endpointTurn.Acquire(ctx, 1); err != nil {
			return fmt.Errorf("waiting for Docker to finish with other containers: %w", err)
		}
		defer endpointTurn.Release(1)
		return call()
	})
}

func ignoreNotFound(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
