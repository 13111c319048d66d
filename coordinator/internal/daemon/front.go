package daemon

import (
	"cmp"
	"context"
	"errors"
	"github.com/muster/muster/coordinator/internal/api"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/coordinator/internal/api/handlers"
	"github.com/muster/muster/coordinator/internal/api/remote"
	"github.com/muster/muster/coordinator/internal/page"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/unixsock"
	"github.com/muster/muster/pkg/client"
)

// front is where users reach a daemon, whether it leads or stands by: the socket, the status page and the remote port.
type front struct {
	PageURL string

	// leader is nil while the daemon does not lead. standby answers then, unless the daemon is stopping.
	leader  atomic.Pointer[leader]
	standby http.Handler

	page   *page.Server
	socket net.Listener
	local  *http.Server
	// remote is nil unless it was asked for.
	remote *remote.Port
	tasks  sync.WaitGroup
}

func listenForUsers(o Options) (f *front, err error) {
	f = &front{standby: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })}
	f.local = &http.Server{Handler: f, ReadTimeout: time.Minute, ConnContext: handlers.OnSocket}
	f.page, err = page.Listen(cmp.Or(o.HTTP, page.DefaultAddress), f)
	if err != nil {
		return nil, err
	}
	f.PageURL = f.page.URL
	if o.API != "" {
		f.remote, err = remote.Listen(o.API, o.APIAddress, f, f.state)
	}
	if err != nil {
		f.stopServing()
		return nil, err
	}
	return f, nil
}

// listenOnSocket replaces any socket, so the daemon must hold the state directory by then.
func (f *front) listenOnSocket(o Options) (err error) {
	f.socket, err = unixsock.Listen(client.Socket(o.StateDir))
	if err == nil && o.GroupAccess {
		err = os.Chmod(client.Socket(o.StateDir), 0o660)
	}
	return err
}

// serve returns at once. Its servers end at stopServing.
func (f *front) serve() {
	f.tasks.Go(f.page.Serve)
	f.tasks.Go(func() { _ = f.local.Serve(f.socket) })
	if f.remote != nil {
		f.tasks.Go(f.remote.Serve)
	}
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if l := f.leader.Load(); l != nil {
		l.ServeHTTP(w, r)
	} else {
		f.standby.ServeHTTP(w, r)
	}
}

// state returns nil while the daemon does not lead.
func (f *front) state() *state.State {
	if l := f.leader.Load(); l != nil {
		return l.State
	}
	return nil
}

// Pulse returns unless the daemon is wedged.
func (f *front) Pulse() {
	if s := f.state(); s != nil {
		s.Pulse()
	}
}

var errNoRemotePort = api.WithKind(client.ErrConflict, errors.New("no coordinator takes remote users: restart muster serve with --api HOST:PORT"))

func (f *front) ownAPIAddress(context.Context) ([]string, error) {
	if f.remote == nil {
		return nil, errNoRemotePort
	}
	return []string{f.remote.Address}, nil
}

func (f *front) stopServing() {
	f.page.Close()
	f.local.Close()
	if f.socket != nil {
		f.socket.Close() // if it was never served
	}
	if f.remote != nil {
		f.remote.Close()
	}
	f.tasks.Wait()
}
