package openstack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/availabilityzones"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

type loader = func(context.Context) error

func together(ctx context.Context, loaders ...loader) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, load := range loaders {
		group.Go(func() error { return load(ctx) })
	}
	return group.Wait()
}

// once runs a loader for its first caller. Later ones wait for it, and get the same result.
// They wait on a channel, because the simulation's clock stands still while a goroutine waits for a lock.
type once struct {
	started sync.Once
	done    chan struct{}
	err     error
}

func (o *once) do(ctx context.Context, load loader) error {
	first := false
	o.started.Do(func() { o.done, first = make(chan struct{}), true })
	if first {
		o.err = load(ctx)
		close(o.done)
	}
	<-o.done
	return o.err
}

// service is one of the cloud's APIs.
type service struct {
	*scope
	name      session.Service
	connected once
	// client is nil where the project cannot use the service.
	client *gophercloud.ServiceClient
	// Only Neutron has extensions. required has the alias of each that the spec needs, and how to do without it.
	extensions map[string]bool
	required   [][2]string
}

func connect(ctx context.Context, conn *session.Conn, name session.Service) (*gophercloud.ServiceClient, error) {
	return session.Fetch(ctx, conn, func() (*gophercloud.ServiceClient, error) { return conn.Client(ctx, name) })
}

func (v *service) connect(ctx context.Context) error { return v.connected.do(ctx, v.open) }

func (v *service) open(ctx context.Context) (err error) {
	v.client, err = connect(ctx, v.conn, v.name)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w", v.name, err)
	}
	if v.name != session.Neutron {
		return nil
	}
	type extension struct{ Alias string }
	found, err := session.Fetch(ctx, v.conn, func() ([]extension, error) { return collection[extension](v.client, "extensions").List(ctx, nil) })
	if err != nil {
		return fmt.Errorf("cannot list Neutron's extensions: %w", err)
	}
	v.extensions = map[string]bool{}
	for _, e := range found {
		v.extensions[e.Alias] = true
	}
	return nil
}

// require stops a survey of a cloud that lacks an extension, if it is needed.
func (v *service) require(alias, advice string, needed bool) {
	if needed {
		v.required = append(v.required, [2]string{alias, advice})
	}
}

func (v *service) checkExtensions() (err error) {
	for _, need := range v.required {
		if !v.extensions[need[0]] {
			err = errors.Join(err, fmt.Errorf("cannot do without Neutron's %s extension, which this cloud lacks: %s", need[0], need[1]))
		}
	}
	return err
}

// loadOptional reads a service that many clouds lack, keep from ordinary members or have out of order. That must not stop a cluster
// that neither wants nor has a resource of these kinds, which gives it one short attempt to find what was made but never recorded.
func (v *service) loadOptional(ctx context.Context, load loader, wanted bool, advice string, kinds ...string) error {
	recorded := len(v.recorded(kinds)) > 0
	if !wanted && !recorded {
		var cancel context.CancelFunc
		ctx, cancel = withDeadline(session.Once(ctx), v.options.Probe)
		defer cancel()
	}
	err := load(ctx)
	absent := errors.Is(err, session.ErrNoService)
	neverUsable := absent || session.Is(err, http.StatusForbidden)
	switch {
	case err != nil && !recorded && (!wanted || (v.request.Destroy && neverUsable)):
		v.client = nil
		return nil
	case absent:
		return fmt.Errorf("%w: %s, or use a region that has it", err, advice)
	}
	return err
}

// recorded returns the ids that muster last recorded for some kinds, but for those of nodes that the survey leaves out.
func (v *service) recorded(kinds []string) (ids []string) {
	for key, id := range v.request.Known {
		if slices.Contains(kinds, key.Kind) && v.request.Covers(v.found.resource(key).Node) {
			ids = append(ids, id)
		}
	}
	return ids
}

// consult reads something that only serves a check, and that a cloud may keep from its members.
func (v *service) consult(ctx context.Context, what string, read func() error) error {
	if err := v.conn.Read(ctx, read); err != nil && !session.Is(err, http.StatusForbidden, http.StatusNotFound) {
		return fmt.Errorf("cannot read %s: %w", what, err)
	}
	return nil
}

// zones returns the availability zones that are in service, unless the cloud keeps them secret. Nova and Cinder answer alike.
func (v *service) zones(ctx context.Context, what string) (names []string, told bool, err error) {
	api := session.Collection[availabilityzones.AvailabilityZone]{Client: v.client, Path: "os-availability-zone", Many: "availabilityZoneInfo"}
	err = v.consult(ctx, what, func() error {
		zones, err := api.List(ctx, nil)
		for _, zone := range zones {
			if zone.ZoneState.Available {
				names = append(names, zone.ZoneName)
			}
		}
		told = err == nil
		return err
	})
	return names, told, err
}

// at returns a client that asks for a microversion.
func (v *service) at(version string) *gophercloud.ServiceClient {
	versioned := *v.client
	versioned.Microversion = version
	return &versioned
}

// collection describes the usual layout, in which /security-groups holds "security_groups".
func collection[T any](client *gophercloud.ServiceClient, path string) session.Collection[T] {
	many := strings.ReplaceAll(strings.TrimPrefix(path[strings.LastIndex(path, "/")+1:], "os-"), "-", "_")
	return session.Collection[T]{Client: client, Path: path, Many: many, One: strings.TrimSuffix(many, "s")}
}
