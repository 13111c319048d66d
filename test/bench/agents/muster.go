//go:build bench

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/unixsock"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
	"github.com/muster/muster/test/bench/rig"
	"github.com/muster/muster/test/bench/sample"
)

const clusterFile = `apiVersion: muster/v1
name: bench
provider: {process: {}}
networks: [{name: ctlplane, cidr: 127.51.0.0/16}]
roles: [{name: worker, kind: worker, count: %d, ignition: {file: node.ign}}]
`

const config = `{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "/etc/bench", "contents": {"source": "data:,on"}}]}}`

// musterFleet is a daemon and its process nodes.
type musterFleet struct {
	*rig.Cluster
	nodes []client.Node
	pids  []int
}

// apply returns how long a whole "muster apply" took, which ends when every node is ready.
func (m *musterFleet) apply(ctx context.Context, count int) (took time.Duration, err error) {
	c, err := rig.Serve(ctx)
	if err != nil {
		return 0, err
	}
	m.Cluster = c
	if err := errors.Join(m.Write("cluster.yaml", fmt.Sprintf(clusterFile, count)), m.Write("node.ign", config)); err != nil {
		return 0, err
	}
	began := time.Now()
	if err := m.Apply(ctx); err != nil {
		return 0, err
	}
	took = time.Since(began)
	status, err := m.API.Status(ctx, 0)
	m.nodes = status.Nodes
	for agent := range m.nodes {
		lock, openErr := os.Open(m.path(agent, wire.AgentLockPath))
		holder := syscall.Flock_t{Type: syscall.F_WRLCK}
		err = errors.Join(err, openErr, syscall.FcntlFlock(lock.Fd(), syscall.F_GETLK, &holder), lock.Close())
		m.pids = append(m.pids, int(holder.Pid))
		if holder.Pid <= 0 {
			err = errors.Join(err, fmt.Errorf("%s has no agent", m.nodes[agent].Name))
		}
	}
	return took, err
}

func (m *musterFleet) path(agent int, name string) string {
	return filepath.Join(m.StateDir, "nodes", m.nodes[agent].Name, name)
}

func (m *musterFleet) start(ctx context.Context, count int) (time.Duration, error) {
	took, err := m.apply(ctx, count)
	ready := time.Now()
	for agent := 0; agent < count && err == nil; agent++ {
		err = rig.Poll(ctx, "each lists every other", 20*time.Millisecond, func() bool { return m.listed(ctx, agent) == count })
	}
	return took + time.Since(ready), err
}

// listed counts the living members in an agent's view, as "muster-agent members" would show it.
func (m *musterFleet) listed(ctx context.Context, agent int) (alive int) {
	control := unixsock.Client(m.path(agent, wire.AgentStateDir+"/agent.sock"))
	defer control.CloseIdleConnections()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent/", nil) // the URL is good
	response, err := control.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	var view struct{ Members []struct{ Alive bool } }
	_ = json.NewDecoder(response.Body).Decode(&view) // a broken answer lists nobody
	for _, member := range view.Members {
		if member.Alive {
			alive++
		}
	}
	return alive
}

func (m *musterFleet) timeChanges(ctx context.Context, into *figures) error {
	if err := m.timeChangesFrom(ctx, 0, &into.change); err != nil {
		return err
	}
	var addresses []string
	for _, n := range m.nodes[sources : 2*sources] {
		addresses = append(addresses, n.Addresses["ctlplane"].String())
	}
	cut := fmt.Sprintf("ip saddr { %s } tcp dport 7847 tcp flags & rst == 0 reject with tcp reset", strings.Join(addresses, ", "))
	return withRule(ctx, cut, func() error {
		for agent := sources; agent < 2*sources; agent++ {
			if err := m.await(ctx, agent, "its uplink is down", func(n client.Node) bool { return strings.Contains(n.Reason, "uplink is silent") }); err != nil {
				return err
			}
		}
		return m.timeChangesFrom(ctx, sources, &into.gossiped)
	})
}

// timeChangesFrom times from Docker's event on a node until the inventory has the container's new state.
func (m *musterFleet) timeChangesFrom(ctx context.Context, first int, times *sample.Series) error {
	arrives := func(ctx context.Context, source int, state string) error {
		query := struct {
			Host string `json:"host"`
		}{m.nodes[first+source].Name}
		return rig.Poll(ctx, "the inventory has the change", time.Millisecond, func() bool {
			var host rig.HostVariables
			answer, err := m.API.Call(ctx, http.MethodPost, "/v1/inventory", query)
			return err == nil && json.Unmarshal(answer, &host) == nil && host.Container == state
		})
	}
	var dockers []*docker
	for source := range sources {
		d, err := serveDocker(m.path(first+source, "/var/run/docker.sock"))
		if err != nil {
			return err
		}
		defer d.Close()
		attaching, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		dockers = append(dockers, d)
		if arrives(attaching, source, "stopped") != nil {
			return errors.New("an agent has not found its Docker")
		}
	}
	return timeEach(ctx, times, func(ctx context.Context, source int, state string) (time.Duration, error) {
		began := time.Now()
		dockers[source].set(state == "running")
		err := arrives(ctx, source, state)
		return time.Since(began), err
	})
}

func (m *musterFleet) pid(agent int) int { return m.pids[agent] }

func (m *musterFleet) await(ctx context.Context, agent int, what string, holds func(client.Node) bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var status client.Status
	return rig.Poll(ctx, what, 10*time.Millisecond, func() bool {
		status, _ = m.API.Status(ctx, status.Version) // a failure has no nodes
		return slices.ContainsFunc(status.Nodes, func(n client.Node) bool { return n.Name == m.nodes[agent].Name && holds(n) })
	})
}

func (m *musterFleet) awaitFailure(ctx context.Context, agent int) error {
	return m.await(ctx, agent, "it is unreachable", func(n client.Node) bool { return n.Phase == "unreachable" })
}

// alarms counts how often the daemon has called a node unreachable.
func (m *musterFleet) alarms() (float64, error) {
	log, err := os.ReadFile(filepath.Join(m.Dir, rig.DaemonLog))
	return float64(strings.Count(string(log), "unreachable=true")), err
}

func (m *musterFleet) stop(err *error) {
	if m.Cluster != nil {
		m.Close(err)
	}
}
