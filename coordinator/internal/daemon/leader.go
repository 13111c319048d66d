package daemon

import (
	"context"
	"errors"
	"fmt"
	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/pkg/client"
	"log/slog"
	"net/http"
	"os"
	"sync"

	"github.com/muster/muster/coordinator/internal/api/handlers"
	"github.com/muster/muster/coordinator/internal/gate"
	"github.com/muster/muster/coordinator/internal/manager/history"
	"github.com/muster/muster/coordinator/internal/manager/port"
	"github.com/muster/muster/coordinator/internal/manager/uplinks"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/version"
)

// leader is all that a daemon runs only while it leads. Nothing of it outlasts its term.
type leader struct {
	*core
	front *front
	store *store.Store
	gate  *gate.Gate
	api   http.Handler

	// life ends the tasks, and the calls to the API.
	life  context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
}

var errStopped = api.WithKind(client.ErrStandby, errors.New("the daemon has stopped, or stepped down: try again"))

// lead takes the store over, and closes it if it fails. p needs only what comes from the store.
func lead(f *front, o Options, p parts, fence provider.Fence) (_ *leader, err error) {
	l := &leader{front: f, store: p.store}
	p.stateDir, p.disk, p.backups = o.StateDir, p.store, o.Backups
	p.provider = (&providers{nodesDir: p.nodesDir, agents: p.agents, fence: fence}).get
	p.newGate = func(s *state.State, u *uplinks.Manager) port.Gate {
		l.gate = gate.New(s, u, p.agents)
		return l.gate
	}
	l.core, err = assemble(p)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use the state in %s: %w", o.StateDir, err), p.store.Close())
	}
	if current, installed := p.agents.Current(), p.agents.Installed(); l.State.Desired().Live() && !current.Same(installed) {
		slog.Info("the cluster keeps its agent until it is upgraded", "agent", current.Version, "installed", installed.Version)
	}
	return l, nil
}

// start opens the port for nodes, starts the managers, and has the front pass calls on.
func (l *leader) start() {
	l.life, l.stop = context.WithCancel(context.Background())
	l.PageURL = l.front.PageURL
	l.api = handlers.New(&l.Daemon)
	l.State.Log("", "started, version %s", version.Version)
	l.managers["record the nodes' events"] = history.New(l.State)
	l.managers["watch the store"] = l.Storage
	l.port.OpenEarlier()
	_ = l.port.Open() // it tells of a failure, and keeps trying
	l.run(l.life, &l.tasks)
	l.front.leader.Store(l)
	slog.Info("serving", "stateDir", l.StateDir, "pid", os.Getpid(), "clusterID", l.State.CA.ClusterID)
}

func (l *leader) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(l.life, func() { cancel(errStopped) })()
	l.api.ServeHTTP(w, r.WithContext(ctx))
}

// close saves what it can.
func (l *leader) close() error {
	l.front.leader.Store(nil)
	l.State.LeaveCommandsRunning()
	l.stop()
	l.gate.Close() // first, so that no slow task keeps the nodes from the next leader
	l.tasks.Wait()
	return errors.Join(l.State.Save(), l.State.Events.Save(), l.store.Close())
}
