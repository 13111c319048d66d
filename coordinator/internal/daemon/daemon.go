// Package daemon is the coordinator: it plans, carries out approved plans, and serves the nodes and the operator.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/muster/muster/coordinator/internal/api/handlers"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/fleet"
	"github.com/muster/muster/coordinator/internal/gate"
	"github.com/muster/muster/coordinator/internal/page"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/unixsock"
	"github.com/muster/muster/pkg/client"
)

// Options start a daemon.
type Options struct {
	StateDir string
	// Agent is the source of the installed release: see release.Beside.
	Agent string
	// HTTP is the loopback address of the status page and the metrics. Empty means any port.
	HTTP string
	// GroupAccess opens the API's socket to the daemon's group.
	GroupAccess bool
}

// nodePort is what a daemon needs of a *gate.Gate.
type nodePort interface {
	Check(*cluster.Spec) error
	Listen(*cluster.Spec) error
	Call(context.Context, *cluster.Spec) error
	Close()
}

// Daemon is a running coordinator.
type Daemon struct {
	store     *store.Store
	fleet     *fleet.Fleet
	agents    *release.Offer
	gate      nodePort
	providers *providers
	api       *http.Server
	page      *page.Server

	// started is when the daemon began its work.
	started time.Time
	// storeLost is the store's Restore.Lost.
	storeLost bool

	// life ends at Close, which then waits for tasks.
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup

	mu sync.Mutex // guards the rest, and is held throughout an approval
	// proposals are the latest plans, oldest first.
	proposals []*proposal
	// epoch rises when a run starts. A survey from an earlier epoch is out of date.
	epoch int
	// stopRun cancels the run and waits for it. It is nil before the first.
	stopRun func()
}

// Start opens the state, carries on with any unfinished plan, and returns once the API answers.
func Start(o Options) (_ *Daemon, err error) {
	debug.SetGCPercent(50) // most of a large fleet's memory is its connections, which stay
	if o.StateDir, err = filepath.Abs(o.StateDir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(o.StateDir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state directory (%w): pass another --state-dir", err)
	}
	db, stored, err := openStore(o.StateDir)
	if errors.Is(err, store.ErrInUse) {
		return nil, fmt.Errorf("another muster serve is running on %s: use that one, or pass another --state-dir", o.StateDir)
	} else if err != nil {
		return nil, err
	}
	agents, err := release.Open(context.Background(), o.StateDir, o.Agent)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	d := &Daemon{store: db, agents: agents, providers: &providers{stateDir: o.StateDir, agents: agents}}
	d.storeLost = stored.Restore != nil && stored.Restore.Lost
	if d.fleet, err = fleet.Open(db, stored); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use the state in %s: %w", o.StateDir, err), db.Close())
	}
	d.gate = gate.New(d.fleet, d.agents)
	d.life, d.end = context.WithCancel(context.Background())
	d.api = &http.Server{Handler: handlers.New(d), ReadTimeout: time.Minute, ConnContext: handlers.WithCaller}
	if err := d.open(o); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Daemon) open(o Options) error {
	if err := d.startSeeing(o.HTTP); err != nil {
		return err
	}
	if state, _ := d.fleet.Desired(); state.Live() {
		if current, installed := d.agents.Current(), d.agents.Installed(); !current.Same(installed) {
			slog.Info("the cluster keeps its agent until it is upgraded", "agent", current.Version, "installed", installed.Version)
		}
		d.listenForStragglers(state)
		d.openPort()
	}
	listener, err := unixsock.Listen(client.Socket(o.StateDir))
	if err != nil {
		return err
	}
	if o.GroupAccess {
		if err := os.Chmod(client.Socket(o.StateDir), 0o660); err != nil {
			return errors.Join(err, listener.Close())
		}
	}
	d.startWork()
	d.tasks.Go(func() { d.watchStore(d.life) })
	d.tasks.Go(func() { _ = d.api.Serve(listener) }) // ends at Close
	slog.Info("serving", "stateDir", o.StateDir, "clusterID", d.fleet.CA.ClusterID)
	return nil
}

// startWork starts what the daemon does unasked. None of it listens on a socket.
func (d *Daemon) startWork() {
	d.started = time.Now()
	if state, work := d.fleet.Desired(); work.Pending {
		slog.Info("carrying on with the approved plan", "revision", state.Revision)
		d.startRun(nil)
	}
	d.tasks.Go(func() { d.fleet.Run(d.life) })
	d.tasks.Go(func() { d.recognise(d.life) })
	d.tasks.Go(func() { d.watchCloud(d.life) })
	d.tasks.Go(func() { d.roll(d.life) })
	d.tasks.Go(func() { d.repair(d.life) })
	d.tasks.Go(func() { d.tendAgents(d.life) })
}

// listenForStragglers keeps the addresses from before a move open, while some node may not have heard of it.
func (d *Daemon) listenForStragglers(state desired.State) {
	if d.fleet.AllInformed() {
		return
	}
	for _, earlier := range state.Earlier {
		spec := *state.Spec()
		spec.Coordinator = earlier
		if err := d.gate.Listen(&spec); err != nil {
			slog.Warn("cannot keep an earlier address open", "address", earlier.Address, "error", err)
		}
	}
}

// Close stops the daemon. Nodes keep running, and an unfinished plan waits for the next start.
func (d *Daemon) Close() error {
	d.api.Close()
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	d.tasks.Wait()
	d.gate.Close()
	return errors.Join(d.fleet.Save(), d.fleet.Events.Save(), d.store.Close())
}
