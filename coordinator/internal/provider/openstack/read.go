package openstack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

// listing is what a survey read. The tables of a service or extension that the cloud lacks are empty.
type listing struct {
	// cinder and octavia are nil where the project cannot use them.
	nova, neutron, cinder, octavia *gophercloud.ServiceClient
	// glance is nil in a destroy.
	glance *gophercloud.ServiceClient
	// volumeZones is empty where Cinder does not tell them.
	volumeZones []string
	extensions  map[string]bool

	networks     *table[network]
	subnets      *table[subnets.Subnet]
	routers      *table[routers.Router]
	groups       *table[groups.SecGroup]
	ports        *table[port]
	trunks       *table[trunks.Trunk]
	floatingIPs  *table[floatingips.FloatingIP]
	servers      *table[servers.Server]
	keyPairs     *table[keypairs.KeyPair]
	serverGroups *table[servergroups.ServerGroup]
	flavors      *table[flavors.Flavor]
	images       map[string]*table[images.Image] // by what the file calls them
	volumes      *table[volumes.Volume]
	balancers    *table[loadbalancers.LoadBalancer]
	listeners    *table[listeners.Listener]
	pools        *table[pools.Pool]
	monitors     *table[monitors.Monitor]
	members      *table[pools.Member]
}

type loader = func(context.Context) error

func together(ctx context.Context, loaders ...loader) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, load := range loaders {
		group.Go(func() error { return load(ctx) })
	}
	return group.Wait()
}

// read makes a number of calls that does not depend on the number of nodes, unless some have gone missing.
func (s *survey) read(ctx context.Context) (err error) {
	if s.nova, err = s.client(ctx, session.Nova); err != nil {
		return err
	}
	if err := together(ctx, s.readNeutron, s.readNova, s.readGlance, s.readCinder, s.readOctavia); err != nil {
		return err
	}
	// Nova leaves out the servers of a cell that is down. Their ports give them away, even if no id was recorded.
	var holders []string
	for _, p := range s.ports.rows {
		if key, ours := s.mark.read(p.Description); ours && key.Kind == kindPort {
			holders = append(holders, p.DeviceID)
		}
	}
	return s.servers.confirm(ctx, holders)
}

func (s *survey) client(ctx context.Context, service session.Service) (client *gophercloud.ServiceClient, err error) {
	err = s.conn.Read(ctx, func() error {
		client, err = s.conn.Client(ctx, service)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", service, err)
	}
	return client, nil
}

// collection describes the usual layout, in which /security-groups holds "security_groups".
func collection[T any](client *gophercloud.ServiceClient, path string) session.Collection[T] {
	many := strings.ReplaceAll(strings.TrimPrefix(path[strings.LastIndex(path, "/")+1:], "os-"), "-", "_")
	return session.Collection[T]{Client: client, Path: path, Many: many, One: strings.TrimSuffix(many, "s")}
}

// detailed is collection for Nova and Cinder, whose plain lists have only ids and names.
func detailed[T any](client *gophercloud.ServiceClient, path string) session.Collection[T] {
	c := collection[T](client, path)
	c.ListPath = path + "/detail"
	return c
}

// inProject narrows a list for an administrator, who would see every project's resources.
func (s *survey) inProject() url.Values { return url.Values{"project_id": {s.conn.Project}} }

func (s *survey) readNeutron(ctx context.Context) (err error) {
	if s.neutron, err = s.client(ctx, session.Neutron); err != nil {
		return err
	}
	s.networks = newTable(s, collection[network](s.neutron, "networks"), nil,
		func(n *network) identity { return identity{n.ID, n.Name, n.Description} }, kindNetwork)
	s.subnets = newTable(s, collection[subnets.Subnet](s.neutron, "subnets"), nil,
		func(n *subnets.Subnet) identity { return identity{n.ID, n.Name, n.Description} }, kindSubnet)
	s.routers = newTable(s, collection[routers.Router](s.neutron, "routers"), nil,
		func(r *routers.Router) identity { return identity{r.ID, r.Name, r.Description} }, kindRouter)
	s.groups = newTable(s, collection[groups.SecGroup](s.neutron, "security-groups"), nil,
		func(g *groups.SecGroup) identity { return identity{g.ID, g.Name, g.Description} }, kindGroup)
	s.ports = newTable(s, collection[port](s.neutron, "ports"), s.inProject(),
		func(p *port) identity { return identity{p.ID, p.Name, p.Description} }, kindPort, kindSubport, kindInterface, kindKeptAddress)
	s.trunks = newTable(s, collection[trunks.Trunk](s.neutron, "trunks"), s.inProject(),
		func(t *trunks.Trunk) identity { return identity{t.ID, t.Name, t.Description} }, kindTrunk)
	s.floatingIPs = newTable(s, collection[floatingips.FloatingIP](s.neutron, "floatingips"), s.inProject(),
		func(f *floatingips.FloatingIP) identity { return identity{f.ID, f.FloatingIP, f.Description} }, kindFloatingIP, kindBalancerIP)

	if err := s.readExtensions(ctx); err != nil {
		return err
	}
	loaders := []loader{s.networks.load, s.subnets.load, s.ports.load}
	for alias, more := range map[string][]loader{
		"router":         {s.routers.load, s.floatingIPs.load},
		"security-group": {s.groups.load},
		"trunk":          {s.trunks.load},
	} {
		if s.extensions[alias] {
			loaders = append(loaders, more...)
		}
	}
	return together(ctx, loaders...)
}

func (s *survey) readExtensions(ctx context.Context) error {
	type extension struct {
		Alias string `json:"alias"`
	}
	s.extensions = map[string]bool{}
	err := s.conn.Read(ctx, func() error {
		found, err := collection[extension](s.neutron, "extensions").List(ctx, nil)
		for _, e := range found {
			s.extensions[e.Alias] = true
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot list Neutron's extensions: %w", err)
	}
	return nil
}

func (s *survey) readNova(ctx context.Context) error {
	s.servers = newTable(s, detailed[servers.Server](s.nova, "servers"), nil,
		func(v *servers.Server) identity { return identity{v.ID, v.Name, v.Metadata[markItem]} }, plan.Server)
	s.serverGroups = newTable(s, collection[servergroups.ServerGroup](s.nova, "os-server-groups"), nil,
		func(g *servergroups.ServerGroup) identity { return identity{g.ID, g.Name, g.Name} }, kindServerGroup)
	s.flavors = newTable(s, detailed[flavors.Flavor](s.nova, "flavors"), nil,
		func(f *flavors.Flavor) identity { return identity{id: f.ID, name: f.Name} }, kindFlavor)
	s.keyPairs = newTable(s, collection[keypairs.KeyPair](s.nova, "os-keypairs"), nil,
		func(k *keypairs.KeyPair) identity { return identity{k.Name, k.Name, k.Name} }, kindKeyPair)
	s.keyPairs.list = s.listKeyPairs
	return together(ctx, s.servers.load, s.serverGroups.load, s.keyPairs.load, s.flavors.load)
}

func (s *survey) readCinder(ctx context.Context) (err error) {
	wanted := slices.ContainsFunc(s.nodes, func(n cluster.Node) bool { return n.Role.Volume.Size > 0 || n.Role.BootVolume.Size > 0 })
	ctx, cancel := s.patience(ctx, wanted || s.recorded(kindVolume))
	defer cancel()
	s.cinder, err = s.client(ctx, session.Cinder)
	s.volumes = newTable(s, detailed[volumes.Volume](s.cinder, "volumes"), nil,
		func(v *volumes.Volume) identity { return identity{v.ID, v.Name, v.Metadata[markItem]} }, kindVolume)
	if err == nil {
		err = together(ctx, s.volumes.load, s.readVolumeZones)
	}
	if s.dispensable(err, wanted, kindVolume) {
		s.cinder = nil
		return nil
	}
	return explainNeed(err, "remove volume and bootVolume from the roles")
}

func (s *survey) readOctavia(ctx context.Context) (err error) {
	used := s.cloud.LoadBalancer != nil || s.recorded(kindBalancer, kindMember)
	first, cancel := s.patience(ctx, used)
	defer cancel()
	s.octavia, err = s.client(first, session.Octavia)
	s.balancers = newTable(s, collection[loadbalancers.LoadBalancer](s.octavia, "lbaas/loadbalancers"), s.inProject(),
		func(b *loadbalancers.LoadBalancer) identity { return identity{b.ID, b.Name, b.Description} }, kindBalancer)
	s.listeners = newTable(s, collection[listeners.Listener](s.octavia, "lbaas/listeners"), s.inProject(),
		func(l *listeners.Listener) identity { return identity{l.ID, l.Name, l.Description} }, kindListener)
	s.pools = newTable(s, collection[pools.Pool](s.octavia, "lbaas/pools"), s.inProject(),
		func(p *pools.Pool) identity { return identity{p.ID, p.Name, p.Description} }, kindPool)
	s.monitors = newTable(s, collection[monitors.Monitor](s.octavia, "lbaas/healthmonitors"), s.inProject(),
		func(m *monitors.Monitor) identity { return identity{m.ID, m.Name, m.Name} }, kindMonitor)
	s.members = s.memberTable(s.poolsWithMembers)
	if err == nil {
		err = s.balancers.load(first)
	}
	if s.dispensable(err, s.cloud.LoadBalancer != nil, kindBalancer, kindMember) {
		s.octavia = nil
		return nil
	}
	concerns := func(b loadbalancers.LoadBalancer) bool { _, ours := s.mark.read(b.Description); return used || ours }
	if err != nil || !slices.ContainsFunc(s.balancers.rows, concerns) {
		return explainNeed(explainRole(err), "remove loadBalancer and kuryr")
	}
	if err := together(ctx, s.listeners.load, s.pools.load, s.monitors.load); err != nil {
		return err
	}
	return s.members.load(ctx)
}

// patience gives a service that the cluster does not use one short attempt, which finds what was made but never recorded.
func (s *survey) patience(ctx context.Context, used bool) (context.Context, context.CancelFunc) {
	if used {
		return ctx, func() {}
	}
	return withDeadline(session.Once(ctx), s.options.Probe)
}

func (s *survey) recorded(kinds ...string) bool {
	for key := range s.cluster.Known {
		if slices.Contains(kinds, key.Kind) {
			return true
		}
	}
	return false
}

// dispensable reports whether a survey can do without a service that failed with err: many clouds lack one,
// keep it from ordinary members or have it out of order, which must not stop a cluster that has no use for it.
func (s *survey) dispensable(err error, wanted bool, kinds ...string) bool {
	if err == nil || s.recorded(kinds...) {
		return false
	}
	neverUsable := errors.Is(err, session.ErrNoService) || session.Is(err, http.StatusForbidden)
	return !wanted || (s.cluster.Destroy && neverUsable)
}

func explainNeed(err error, fix string) error {
	if errors.Is(err, session.ErrNoService) {
		return fmt.Errorf("%w: %s, or use a region that has it", err, fix)
	}
	return err
}

func (s *survey) checkExtensions() error {
	var problems []error
	for _, need := range []struct {
		alias, use string
		wanted     bool
	}{
		{"standard-attr-description", "muster keeps its marks in descriptions", true},
		{"security-group", "set createSecurityGroups to false", enabled(s.cloud.CreateSecurityGroups)},
		{"router", "remove externalNetwork, floatingIPPools, router and kuryr", s.routed() || len(s.cloud.FloatingIPPools) > 0 || s.cloud.ExternalNetwork != ""},
		{"port-security", "remove flannel", s.cloud.Flannel != nil},
		{"trunk", "remove kuryr", s.cloud.Kuryr != nil},
	} {
		if need.wanted && !s.extensions[need.alias] {
			problems = append(problems, fmt.Errorf("cannot do without Neutron's %s extension, which this cloud lacks: %s", need.alias, need.use))
		}
	}
	return errors.Join(problems...)
}
