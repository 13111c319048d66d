package node

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/muster/muster/agent/internal/configserver"
	"github.com/muster/muster/agent/internal/facts"
	"github.com/muster/muster/agent/internal/firewall"
	"github.com/muster/muster/agent/internal/gossip"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/openshift"
	"github.com/muster/muster/internal/wire"
)

// reportInterval is how soon a change that sends no event is reported, such as a new SSH host key or a late disk.
const reportInterval = 10 * time.Second

// loop makes the node follow its assignment. Its own fields belong to one goroutine.
type loop struct {
	*node
	memory memory
	// given is what the runner last got.
	given step.Input

	watcher  service[watch]
	member   service[gossip.Config]
	endpoint service[netip.AddrPort]
	download service[fetch]
	filters  service[firewall.Query]
	prober   service[probe]
	updating service[string]
}

// watch is a question about facts. A new mark starts the watch afresh, so that it forgets what it has seen.
type watch struct {
	facts.Query
	marks int
}

func (l *loop) run(ctx context.Context) {
	l.watcher = service[watch]{name: "facts", start: l.startWatch, changed: l.look.Ring}
	l.member = service[gossip.Config]{name: "gossip", start: l.gossip.Join, changed: l.look.Ring}
	l.endpoint = service[netip.AddrPort]{name: "endpoint", start: l.startEndpoint, changed: l.look.Ring}
	l.download = service[fetch]{name: "download", start: l.startDownload, changed: l.look.Ring}
	l.filters = service[firewall.Query]{name: "filters", start: l.startFilterWatch, changed: l.look.Ring}
	l.prober = service[probe]{name: "health", start: l.startProbe, changed: l.look.Ring}
	l.updating = service[string]{name: "updaters", start: l.updaters.start, changed: l.look.Ring}
	defer l.updating.set(ctx, nil)
	defer l.prober.set(ctx, nil)
	defer l.filters.set(ctx, nil)
	defer l.download.set(ctx, nil)
	defer l.watcher.set(ctx, nil)
	defer l.member.set(ctx, nil)
	defer l.endpoint.set(ctx, nil)
	recheck := time.NewTicker(reportInterval)
	defer recheck.Stop()
	l.looping.Store(true)
	for {
		var a assigned
		var directory *wire.Directory
		l.locked(func() { a, directory = l.assigned, l.directory })
		if a.Assignment != nil && directory != nil {
			l.follow(ctx, a, directory)
		}
		select {
		case <-ctx.Done():
			return
		case <-l.look:
		case <-l.idle:
		case <-recheck.C:
		}
	}
}

func (l *loop) follow(ctx context.Context, current assigned, directory *wire.Directory) {
	a := current.Assignment
	if l.given.Assignment != a || l.given.Directory != directory {
		l.given = step.Input{Host: l.host, Identity: l.config.Identity(), Assignment: a, Directory: directory, Hosts: &l.hosts,
			Certificate: l.certificate, Roots: l.peerRoots, Profile: openshift.Profile(a)}
		l.runner.Update(l.given)
		l.gossip.SetPeers(directory.Peers)
	}
	fleetLock := l.updaters.servedAt(a)
	l.updating.set(ctx, fleetLock)
	l.watcher.set(ctx, &watch{facts.Query{Networks: a.Networks, Allocated: directory.Addresses, Containers: a.Containers,
		APIContainers: openshift.APIContainers(a)}, a.Marks})
	var seen *facts.Facts
	l.locked(func() { seen = l.facts })
	if seen == nil {
		return
	}

	var member *gossip.Config
	var endpoint *netip.AddrPort
	primary, found := seen.Addresses[a.Networks[0].Name]
	if found {
		self := wire.Peer{Identity: l.config.Identity(), Address: netip.AddrPortFrom(primary, uint16(a.GossipPort))}
		member = &gossip.Config{ClusterID: l.config.ClusterID, Self: self}
		if a.Serve != nil {
			endpoint = new(netip.AddrPortFrom(primary, uint16(a.Serve.Port)))
		}
	}
	l.member.set(ctx, member)
	l.endpoint.set(ctx, endpoint)

	status := l.withHealth(ctx, a, l.runner.Status())
	l.filters.set(ctx, filterQuery(a, *seen, status))
	gossiping, trouble := l.member.status()
	if !found {
		trouble = fmt.Errorf("no interface has an address on the primary network %s (%s)", a.Networks[0].Name, a.Networks[0].CIDR)
	}
	status = withService(status, l.member.name, gossiping, trouble)
	if listening, trouble := l.updating.status(); fleetLock != nil {
		status = withService(status, l.updating.name, listening, trouble)
	}
	serving, trouble := l.endpoint.status()
	if a.Serve != nil {
		status = withService(status, l.endpoint.name, serving, trouble)
	}
	var before wire.NodeState
	l.locked(func() { before = l.summary.State })
	status = unlessRebooting(context.WithoutCancel(ctx), l.host, before, status) // the agent may be told to stop meanwhile
	if err := l.publish(current, *seen, status, serving, l.pursueAgent(ctx, a, status)); err != nil {
		slog.Error("cannot publish the node's summary", "error", err)
	}
}

// withService shows a service that is not up as a step that holds the node back.
func withService(status step.Status, name string, up bool, trouble error) step.Status {
	if trouble != nil {
		status.State = wire.Failed
		status.Steps = append([]wire.StepReport{{Name: name, State: wire.StepFailed, Message: trouble.Error()}}, status.Steps...)
	} else if !up && status.State == wire.Ready {
		status.State = wire.Configuring
	}
	return status
}

func (l *loop) startWatch(w watch) (func(context.Context) error, error) {
	return func(ctx context.Context) error {
		facts.Watch(ctx, l.host, w.Query, openshift.Installed, func(f facts.Facts) {
			l.locked(func() { l.facts = &f })
			l.look.Ring()
		})
		l.locked(func() { l.facts = nil })
		return nil
	}, nil
}

func (l *loop) startEndpoint(address netip.AddrPort) (func(context.Context) error, error) {
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("cannot serve configs: %w", err)
	}
	options := configserver.Options{Certificate: l.certificate, Roots: l.peerRoots,
		Current: func() (serve *wire.Serve, clients map[string]wire.Client) {
			l.locked(func() { serve, clients = l.assigned.Assignment.Serve, l.directory.Clients })
			return serve, clients
		}}
	return func(ctx context.Context) error { return configserver.Serve(ctx, listener, options) }, nil
}

// checkAlive returns unless the agent is wedged. Enrolment may wait for the coordinator for ever, and that is no fault.
func (n *node) checkAlive(ctx context.Context) {
	n.locked(func() {})
	if n.looping.Load() {
		select {
		case n.idle <- struct{}{}:
		case <-ctx.Done():
		}
	}
}
