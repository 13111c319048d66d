package daemon

import (
	"cmp"
	"context"
	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/manager/access"
	"github.com/muster/muster/coordinator/internal/manager/backups"
	"sync"

	"github.com/muster/muster/coordinator/internal/api/handlers"
	"github.com/muster/muster/coordinator/internal/cloud"
	"github.com/muster/muster/coordinator/internal/manager"
	"github.com/muster/muster/coordinator/internal/manager/converge"
	"github.com/muster/muster/coordinator/internal/manager/diagnosis"
	"github.com/muster/muster/coordinator/internal/manager/invitations"
	"github.com/muster/muster/coordinator/internal/manager/keys"
	"github.com/muster/muster/coordinator/internal/manager/liveness"
	"github.com/muster/muster/coordinator/internal/manager/nodes"
	"github.com/muster/muster/coordinator/internal/manager/planner"
	"github.com/muster/muster/coordinator/internal/manager/pools"
	"github.com/muster/muster/coordinator/internal/manager/port"
	"github.com/muster/muster/coordinator/internal/manager/power"
	"github.com/muster/muster/coordinator/internal/manager/remote"
	"github.com/muster/muster/coordinator/internal/manager/repairs"
	"github.com/muster/muster/coordinator/internal/manager/restore"
	"github.com/muster/muster/coordinator/internal/manager/rollouts"
	"github.com/muster/muster/coordinator/internal/manager/storage"
	"github.com/muster/muster/coordinator/internal/manager/upgrade"
	"github.com/muster/muster/coordinator/internal/manager/uplinks"
	"github.com/muster/muster/coordinator/internal/manager/workloads"
	"github.com/muster/muster/coordinator/internal/profile/openshift/live"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/process"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
)

// parts are what a daemon is made from. Tests stand in for some.
type parts struct {
	stateDir string
	store    *store.Store
	// disk is the store as the state writes to it.
	disk     state.Store
	stored   store.Contents
	agents   *release.Offer
	provider func(*cluster.Spec) provider.Provider
	// newGate returns the port for nodes.
	newGate func(*state.State, *uplinks.Manager) port.Gate
	// apiAddresses returns where remote users reach each coordinator.
	apiAddresses func(context.Context) ([]string, error)
	backups      backups.Schedule
	// nodesDir is the state directory that has the process nodes.
	nodesDir string
}

// core is the state with its managers. Nothing in it runs until run is called.
type core struct {
	// Daemon has those that the API calls.
	handlers.Daemon
	converge *converge.Manager
	port     *port.Manager
	// managers are by what the log says that they cannot do when they fail.
	managers map[string]manager.Manager
}

// assemble gives each manager what it needs of the others, and of the profile.
func assemble(p parts) (*core, error) {
	s, err := state.Open(p.disk, p.stored)
	if err != nil {
		return nil, err
	}
	clouds := &cloud.Cloud{State: s, Provider: p.provider}
	restorer := restore.New(s, clouds)
	witnesses := liveness.New(s)

	c := &core{}
	c.State = s
	c.StateDir = p.stateDir
	c.Access = access.New(s, p.apiAddresses)
	c.Profile = live.Profile{State: s}
	c.Nodes = nodes.Commands{State: s}
	c.Remote = remote.Runner{State: s}
	c.Keys = keys.New(s)
	c.Workloads = workloads.New(s)
	c.Rollouts = rollouts.New(s, p.provider)
	c.Power = power.Commands{State: s, Changed: c.Rollouts.Refresh}
	c.Uplinks = uplinks.New(s, uplinks.Options{Names: live.Names, RecoverKey: restorer.RecoverKey})
	c.Upgrades = &upgrade.Manager{State: s, Agents: p.agents}
	c.Storage = &storage.Manager{State: s, Store: p.store, Agents: p.agents, StateDir: p.stateDir}
	c.Backups = &backups.Manager{Schedule: p.backups, State: s, Take: c.Storage.Backup}
	c.Watcher = &diagnosis.Watcher{State: s, Cloud: clouds}
	c.converge = &converge.Manager{State: s, Cloud: clouds, Agents: p.agents, Arrival: live.Arrival}
	c.port = &port.Manager{State: s, Gate: p.newGate(s, c.Uplinks)}
	c.Doctor = &diagnosis.Doctor{State: s, Cloud: clouds, Agents: p.agents, Port: c.port, Overheard: witnesses.Overheard}
	c.Doctor.Others = append(c.Doctor.Others, func(context.Context) []api.Check { return append(c.Keys.Examine(), c.Backups.Examine()) })
	c.Planner = &planner.Planner{
		State:        s,
		Cloud:        clouds,
		Agents:       p.agents,
		Restorer:     restorer,
		Upgrader:     c.Upgrades,
		Port:         c.port,
		CheckStore:   p.store.Check,
		LocalServers: func() ([]provider.MarkedServer, error) { return process.MarkedServers(cmp.Or(p.nodesDir, p.stateDir)) },
	}
	c.managers = map[string]manager.Manager{
		"save the state":                        s,
		"carry out the plan":                    c.converge,
		"record the rollout's progress":         c.Rollouts,
		"change the load balancers' members":    pools.New(s, clouds),
		"repair a node":                         &repairs.Manager{State: s, Cloud: clouds, Planner: c.Planner, ReadCloud: c.Watcher.Poll},
		"update the agents on offer":            c.Upgrades,
		"match the backup to the cloud":         restorer,
		"back up":                               c.Backups,
		"rotate the keys":                       c.Keys,
		"keep the services' inputs and permits": c.Workloads,
		"invite a node":                         invitations.New(s),
		"serve the nodes":                       c.Uplinks,
		"judge the nodes":                       witnesses,
		"read the cloud":                        c.Watcher,
		"listen for nodes":                      c.port,
	}
	s.Start()
	return c, nil
}

// run starts the managers, which end with ctx.
func (c *core) run(ctx context.Context, tasks *sync.WaitGroup) {
	tasks.Go(func() { c.State.Events.Run(ctx) })
	for task, m := range c.managers {
		tasks.Go(func() { manager.Run(ctx, task, m) })
	}
}
