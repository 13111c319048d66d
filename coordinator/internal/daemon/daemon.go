// Package daemon is the coordinator's wiring: it joins the state, the managers, the profile, the port for nodes and the API.
package daemon

import (
	"cmp"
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
	"github.com/muster/muster/coordinator/internal/gate"
	"github.com/muster/muster/coordinator/internal/manager/history"
	"github.com/muster/muster/coordinator/internal/manager/port"
	"github.com/muster/muster/coordinator/internal/manager/storage"
	"github.com/muster/muster/coordinator/internal/manager/uplinks"
	"github.com/muster/muster/coordinator/internal/page"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/unixsock"
	"github.com/muster/muster/internal/version"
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

// Daemon is a running coordinator.
type Daemon struct {
	*core
	store *store.Store
	gate  *gate.Gate
	api   *http.Server

	// stop ends the tasks.
	stop  context.CancelFunc
	tasks sync.WaitGroup
}

// Start opens the state, carries on with any unfinished plan, and returns once the API answers.
func Start(o Options) (*Daemon, error) {
	debug.SetGCPercent(50) // most of a large fleet's memory is its connections, which stay
	stateDir, err := filepath.Abs(o.StateDir)
	if err != nil {
		return nil, err
	}
	o.StateDir = stateDir
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state directory (%w): pass another --state-dir", err)
	}
	db, stored, err := storage.Open(stateDir)
	if errors.Is(err, store.ErrInUse) {
		return nil, fmt.Errorf("another muster serve is running on %s: use that one, or pass another --state-dir", stateDir)
	} else if err != nil {
		return nil, err
	}
	agents, err := release.Open(context.Background(), stateDir, o.Agent)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	d := &Daemon{store: db}
	d.core, err = assemble(parts{
		stateDir: stateDir,
		store:    db,
		disk:     db,
		stored:   stored,
		agents:   agents,
		provider: (&providers{stateDir: stateDir, agents: agents}).get,
		newGate: func(s *state.State, u *uplinks.Manager) port.Gate {
			d.gate = gate.New(s, u, agents)
			return d.gate
		},
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use the state in %s: %w", stateDir, err), db.Close())
	}
	if current, installed := agents.Current(), agents.Installed(); d.State.Desired().Live() && !current.Same(installed) {
		slog.Info("the cluster keeps its agent until it is upgraded", "agent", current.Version, "installed", installed.Version)
	}
	if err := d.serve(o); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// serve opens the status page, the port for nodes and the API, and starts the managers.
func (d *Daemon) serve(o Options) error {
	ctx, stop := context.WithCancel(context.Background())
	d.stop = stop
	d.api = &http.Server{Handler: handlers.New(&d.Daemon), ReadTimeout: time.Minute, ConnContext: handlers.WithCaller}
	statusPage, err := page.Listen(cmp.Or(o.HTTP, page.DefaultAddress), d.api.Handler)
	if err != nil {
		return err
	}
	d.PageURL = statusPage.URL
	context.AfterFunc(ctx, statusPage.Close)
	d.tasks.Go(statusPage.Serve)

	d.State.Log("", "started, version %s", version.Version)
	d.managers["record the nodes' events"] = history.New(d.State)
	d.managers["watch the store"] = d.Storage
	d.port.OpenEarlier()
	_ = d.port.Open() // it tells of a failure, and keeps trying
	listener, err := unixsock.Listen(client.Socket(o.StateDir))
	if err != nil {
		return err
	}
	if o.GroupAccess {
		if err := os.Chmod(client.Socket(o.StateDir), 0o660); err != nil {
			return errors.Join(err, listener.Close())
		}
	}
	d.run(ctx, &d.tasks)
	d.tasks.Go(func() { _ = d.api.Serve(listener) }) // ends at Close
	slog.Info("serving", "stateDir", o.StateDir, "pid", os.Getpid(), "clusterID", d.State.CA.ClusterID)
	return nil
}

// Close stops the daemon. Nodes keep running, and an unfinished plan waits for the next start.
func (d *Daemon) Close() error {
	d.State.LeaveCommandsRunning()
	d.api.Close()
	d.stop()
	d.tasks.Wait()
	d.gate.Close()
	return errors.Join(d.State.Save(), d.State.Events.Save(), d.store.Close())
}
