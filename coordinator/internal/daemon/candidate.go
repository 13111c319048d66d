package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/api/handlers"
	"github.com/muster/muster/coordinator/internal/dirlock"
	"github.com/muster/muster/coordinator/internal/gate"
	"github.com/muster/muster/coordinator/internal/manager/standbys"
	"github.com/muster/muster/coordinator/internal/manager/storage"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/shared"
	"github.com/muster/muster/coordinator/internal/shared/etcd"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/version"
)

// candidate is a daemon whose store is in etcd. It stands by, leads for a term, and stands by again.
type candidate struct {
	*front
	options Options
	etcd    *etcd.Client
	self    etcd.Daemon
	peers   standbys.Peers
}

func (d *Daemon) startShared(o Options) error {
	if _, err := os.Stat(filepath.Join(o.StateDir, store.FileName)); err == nil {
		return fmt.Errorf("%s has a store of its own: move its cluster to etcd with muster backup and muster restore --store, or pass another --state-dir", o.StateDir)
	}
	client, err := etcd.Connect(context.Background(), o.Store)
	if err != nil {
		return err
	}
	claim, err := claimStateDir(o.StateDir, client.String())
	if err != nil {
		return errors.Join(err, client.Close())
	}
	// What would fail at each takeover should fail now.
	if err := errors.Join(release.CheckSource(context.Background(), o.Agent), d.listenOnSocket(o)); err != nil {
		return errors.Join(err, client.Close(), claim.Close())
	}
	c := newCandidate(d.front, o, client)
	d.standby = handlers.NewStandby(handlers.Standby{Explain: c.peers.ExplainStandby, Examine: c.peers.ExamineStandby, PageURL: d.PageURL})
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := c.run(ctx); err != nil {
			d.failed <- err
		}
	}()
	d.stop = func() error {
		stop()
		<-ended
		return errors.Join(client.Close(), claim.Close())
	}
	c.awaitElection(ended)
	return nil
}

// awaitElection returns once this daemon or another leads, so that a command which follows the start of the only one is answered.
// That may have to outwait the lease of its own last run.
func (c *candidate) awaitElection(ended <-chan struct{}) {
	ctx, cancel := context.WithTimeout(context.Background(), etcd.Lease+5*time.Second)
	defer cancel()
	for pause := (retry.Backoff{First: 20 * time.Millisecond, Max: 200 * time.Millisecond}); c.leader.Load() == nil; {
		if daemons, _ := c.etcd.Daemons(ctx); len(daemons) > 0 && daemons[0].Name != c.self.Name {
			return
		}
		select {
		case <-ended:
			return
		case <-ctx.Done():
			return
		case <-time.After(pause.Next()):
		}
	}
}

func claimStateDir(stateDir, url string) (*os.File, error) {
	if err := makeStateDir(stateDir); err != nil {
		return nil, err
	}
	// Members come and go. Another name would begin an empty store, as if the cluster's were lost.
	if was, _ := dirlock.SharedURL(stateDir); was != "" && path.Base(was) != path.Base(url) {
		return nil, fmt.Errorf("the store of %s is in %s: pass that as --store or, for another cluster, another --state-dir", stateDir, was)
	}
	claim, err := dirlock.Shared(stateDir, url)
	if errors.Is(err, dirlock.ErrDaemon) {
		return nil, inUse(stateDir)
	}
	return claim, err
}

func newCandidate(f *front, o Options, client *etcd.Client) *candidate {
	host, _ := os.Hostname() // it is only shown
	self := etcd.Daemon{Name: host + ":" + o.StateDir, Version: version.Version, Addresses: gate.LocalAddresses()}
	if f.remote != nil {
		self.API = f.remote.Address
	}
	return &candidate{front: f, options: o, etcd: client, self: self, peers: standbys.Peers{Etcd: client}}
}

// run stands for election until ctx ends. It fails only for a store that this daemon cannot use, which would fail it at each term.
func (c *candidate) run(ctx context.Context) error {
	backoff := retry.Backoff{First: 200 * time.Millisecond, Max: 5 * time.Second}
	for ctx.Err() == nil {
		slog.Info("standing by", "store", c.etcd.String())
		began := time.Now()
		term, err := c.etcd.Campaign(ctx, c.self)
		if err == nil {
			err = c.serveTerm(ctx, term)
			deposed := term.Check()
			term.Resign()
			if err != nil && deposed == nil && !etcd.Refused(err) {
				return err
			}
			err = cmp.Or(deposed, err)
		}
		if ctx.Err() == nil {
			slog.Error("cannot lead", "error", err)
		}
		if time.Since(began) > etcd.Lease {
			backoff.Reset()
		}
		_ = backoff.Wait(ctx)
	}
	return nil
}

// serveTerm reads the state afresh, as another daemon may have led since.
func (c *candidate) serveTerm(ctx context.Context, term *etcd.Term) error {
	db, stored, err := storage.OpenShared(c.options.StateDir, term)
	if err != nil {
		return err
	}
	p := parts{store: db, stored: stored, apiAddresses: c.apiAddresses}
	p.agents, err = release.OpenMirrored(ctx, c.options.StateDir, c.options.Agent, shared.Agents{Keys: term})
	if err == nil {
		p.nodesDir, err = shared.NodesDir(term, c.options.StateDir)
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	l, err := lead(c.front, c.options, p, term.Check)
	if err != nil {
		return err
	}
	l.Doctor.Others = append(l.Doctor.Others, func(ctx context.Context) []api.Check { return c.peers.Examine(ctx, l.State.Desired()) })
	l.State.Log("", "%s leads the cluster", c.self.Name)
	l.start()
	select {
	case <-ctx.Done():
	case <-term.Context().Done():
	}
	return l.close()
}

func (c *candidate) apiAddresses(ctx context.Context) (addresses []string, err error) {
	daemons, err := c.etcd.Daemons(ctx)
	for _, d := range daemons {
		if d.API != "" && !slices.Contains(addresses, d.API) {
			addresses = append(addresses, d.API)
		}
	}
	if err == nil && len(addresses) == 0 {
		err = errNoRemotePort
	}
	return addresses, err
}
