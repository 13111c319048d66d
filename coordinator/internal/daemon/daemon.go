// Package daemon is the coordinator's wiring: it joins the state, the managers, the profile, the port for nodes and the API.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/muster/muster/coordinator/internal/manager/backups"
	"github.com/muster/muster/coordinator/internal/manager/storage"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/shared/etcd"
	"github.com/muster/muster/coordinator/internal/store"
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
	// API is where to listen for remote users, if at all. APIAddress is where they reach that, if it is not plain to see.
	API, APIAddress string
	// Store has no URL for a store in the state directory.
	Store   etcd.Config
	Backups backups.Schedule
}

// Daemon is a running coordinator. With a store of its own it always leads, and with one in etcd it leads or stands by.
type Daemon struct {
	*front
	// stop undoes Start, but for the front.
	stop func() error
	// failed has an error that the daemon cannot outlive.
	failed chan error
}

// Start opens the state, carries on with any unfinished plan, and returns once the API answers.
func Start(o Options) (d *Daemon, err error) {
	debug.SetGCPercent(50) // most of a large fleet's memory is its connections, which stay
	o.StateDir, err = filepath.Abs(o.StateDir)
	if err != nil {
		return nil, err
	}
	d = &Daemon{failed: make(chan error, 1)}
	d.front, err = listenForUsers(o)
	if err != nil {
		return nil, err
	}
	if o.Store.URL == "" {
		err = d.startAlone(o)
	} else {
		err = d.startShared(o)
	}
	if err != nil {
		d.stopServing()
		return nil, err
	}
	d.serve()
	return d, nil
}

func makeStateDir(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return fmt.Errorf("cannot make the state directory (%w): pass another --state-dir", err)
	}
	return nil
}

func inUse(stateDir string) error {
	return fmt.Errorf("another muster serve is running on %s: use that one, or pass another --state-dir", stateDir)
}

func (d *Daemon) startAlone(o Options) error {
	if err := makeStateDir(o.StateDir); err != nil {
		return err
	}
	db, stored, err := storage.Open(o.StateDir)
	if errors.Is(err, store.ErrInUse) {
		return inUse(o.StateDir)
	} else if err != nil {
		return err
	}
	agents, err := release.Open(context.Background(), o.StateDir, o.Agent)
	if err == nil {
		err = d.listenOnSocket(o)
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	l, err := lead(d.front, o, parts{store: db, stored: stored, agents: agents, nodesDir: o.StateDir, apiAddresses: d.ownAPIAddress}, nil)
	if err != nil {
		return err
	}
	l.start()
	d.stop = l.close
	return nil
}

// Failed gets an error if the daemon cannot go on. Close still has to follow.
func (d *Daemon) Failed() <-chan error { return d.failed }

// Close stops the daemon. Nodes keep running, and an unfinished plan waits for the next leader.
func (d *Daemon) Close() error {
	defer d.stopServing()
	return d.stop()
}
