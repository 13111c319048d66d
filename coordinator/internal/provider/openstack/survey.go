package openstack

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

// object is a resource that carries the cluster's mark.
type object struct {
	plan.Resource
	// holds has the ids of what must outlive it. Those that are the cluster's become its Needs.
	holds []string
	// inUse and created choose among objects with one key.
	inUse   bool
	created time.Time
	cost    usage
	facts
	// askedZone is the zone that the file gave a volume when it was made.
	askedZone string
	// obstacle is why the resource must not be deleted.
	obstacle error
	// notes are for the plan that deletes or replaces the resource.
	notes  []string
	remove func(context.Context) error
}

// facts are what Server and Balancer report of a resource.
type facts struct {
	address netip.Addr
	state   provider.State
	fault   string
	size    int // of a volume, in GiB
}

// want is a resource that the spec calls for.
type want struct {
	plan.Resource
	cost usage
	// role is set on a server and a server group.
	role *cluster.Role
	// zone is a server's availability zone, if it has one.
	zone string
	// group is a server's group, if it has one.
	group ref
	// turn, if set, is held while a server is made, and is shared by those that are placed one after another.
	turn chan struct{}
	// makingNotes are for the plan that creates or replaces the resource.
	makingNotes []string
	// parent is a trunk's port.
	parent ref
	// chosen marks a port whose address the file gives.
	chosen bool
	// obstacle is why the resource cannot be created. It does not matter while the resource exists.
	obstacle error
	// notes are for the plan that creates, updates or replaces the resource.
	notes []string
	// create returns the id once there is one, even with an error. A server has launch in its place.
	create func(context.Context) (string, error)
	launch func(context.Context, provider.BootFunc) (string, error)
	// update may be nil when every field is fixed.
	update func(ctx context.Context, id string) error
}

type survey struct {
	conn    *session.Conn
	cluster provider.Cluster
	spec    *cluster.Spec
	cloud   cluster.OpenStack
	options Options
	mark    marker
	nodes   []cluster.Node
	listing

	// These do not change once Survey has returned.
	existing []*object
	order    []*want
	wants    map[plan.Key]*want
	kept     map[plan.Key]*object
	chosen   map[spot]*want
	// serverRows and portRows have the cluster's own, by id.
	serverRows map[string]*servers.Server
	portRows   map[string]*port
	// groupTurns has the turn that the masters of each server group share.
	groupTurns map[ref]chan struct{}
	// rulebook has the wanted rules by group, and unmarked the ids of those that the first release made.
	rulebook map[string][]rule
	unmarked []string
	fronts   []front
	// refusals are why no plan of this spec can be approved. unguarded names the existing networks that have no port security.
	refusals  []error
	unguarded []string
	// addedGroups has, by node, the ids of the security groups that others put on its ports.
	addedGroups map[string][]string
	// doomed has the ids of the load balancers that are to go, with all their parts.
	doomed map[string]bool
	// takesOverAddress says that a new load balancer gets the address of the last. beforeBalancerGoes, if set, records it.
	takesOverAddress   bool
	beforeBalancerGoes func(context.Context) error
	// warnings are for every plan.
	warnings []string

	serverPoll, volumePoll *poller
	// balancerTurn is held through each change to a load balancer, as Octavia takes one at a time.
	balancerTurn chan struct{}

	mu      sync.Mutex // guards the rest, which follows the tasks
	objects map[string]*object
	ids     map[plan.Key]string
	facts   map[plan.Key]facts
	// moving has, by server, the volumes of others that came off it.
	moving map[plan.Key][]string
}

func newSurvey(conn *session.Conn, c provider.Cluster, options Options) *survey {
	s := &survey{
		conn: conn, cluster: c, spec: c.Spec, options: options, mark: newMarker(c.ID), nodes: c.Spec.Nodes(),
		cloud: *cmp.Or(c.Spec.Provider.OpenStack, &cluster.OpenStack{}),
		wants: map[plan.Key]*want{}, kept: map[plan.Key]*object{}, chosen: map[spot]*want{}, doomed: map[string]bool{},
		objects: map[string]*object{}, ids: map[plan.Key]string{}, facts: map[plan.Key]facts{},
		addedGroups:  map[string][]string{},
		balancerTurn: make(chan struct{}, 1), groupTurns: map[ref]chan struct{}{},
		serverRows: map[string]*servers.Server{}, portRows: map[string]*port{}, moving: map[plan.Key][]string{},
	}
	s.cloud.Prefix = cmp.Or(s.cloud.Prefix, c.Spec.Name)
	s.serverPoll = &poller{interval: options.Poll, conn: conn, list: s.serverStatuses, get: s.serverStatus}
	s.volumePoll = &poller{interval: options.Poll, conn: conn, list: s.volumeStatuses, get: s.volumeStatus}
	return s
}

// twinAge is how close in time two resources with one mark are made, when a repeated call made both.
const twinAge = time.Hour

// describeExisting turns the marked rows into resources, and picks which of several with one key stays.
func (s *survey) describeExisting() {
	s.haveNetworks()
	s.haveRouters()
	s.haveSecurityGroups()
	s.havePorts()
	s.haveTrunks()
	s.haveFloatingIPs()
	s.haveKeyPairs()
	s.haveServerGroups()
	s.haveVolumes()
	s.haveServers()
	s.haveAttachments()
	s.haveBalancers()

	first := func(a, b bool) int { return cmp.Compare(btoi(b), btoi(a)) }
	objects := slices.SortedFunc(maps.Values(s.objects), func(a, b *object) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name),
			first(a.inUse, b.inUse), first(a.Broken == "", b.Broken == ""),
			first(s.cluster.Known[a.Key] == a.ID, s.cluster.Known[b.Key] == b.ID), a.created.Compare(b.created), cmp.Compare(a.ID, b.ID))
	})
	for _, o := range objects {
		for _, id := range o.holds {
			if held := s.objects[id]; held != nil {
				o.Needs = append(o.Needs, held.Key)
			}
		}
		if kept := s.kept[o.Key]; kept == nil {
			s.kept[o.Key], s.ids[o.Key], s.facts[o.Key] = o, o.ID, o.facts
		} else if !o.inUse && o.created.Sub(kept.created).Abs() < twinAge {
			o.Precious = false // a copy that someone made later, such as a restored backup, may hold data
		}
		s.existing = append(s.existing, o)
	}
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// describeWanted fails when something that the cluster's shared resources or ports rest on cannot be found.
func (s *survey) describeWanted() error {
	if err := s.checkExtensions(); err != nil {
		return err
	}
	layout, err := s.wantNetworks()
	if err != nil {
		return err
	}
	s.wantSecurityGroups()
	s.wantKeyPair()
	fronts, err := s.wantBalancer(layout)
	if err != nil {
		return err
	}
	s.fronts = fronts
	roles := map[*cluster.Role]*recipe{}
	for _, node := range s.nodes {
		if roles[node.Role] == nil {
			if roles[node.Role], err = s.recipeOf(node.Role); err != nil {
				return err
			}
		}
		s.wantNode(node, roles[node.Role], layout)
		s.wantMembers(node, fronts, layout)
	}
	s.wantAttachments()
	s.findTakenAddresses()
	s.warnOfForeignAddresses(layout)
	return nil
}

func (s *survey) wantNode(node cluster.Node, recipe *recipe, layout *layout) {
	ports, unattached := s.wantPorts(node, recipe.groups, layout)
	needs := slices.Concat(layout.routing, unattached, s.wantTrunk(node, ports[0], layout))
	if len(layout.pools) > 0 && enabled(node.Role.FloatingIP) {
		// Put on a port that a server has already, it makes Nova read all of that server's networking again.
		floating := keyOf(kindFloatingIP, node.Name)
		s.wantFloatingIP(floating, ports[0], layout)
		needs = append(needs, floating)
	}
	s.wantServer(node, recipe, ports, s.wantVolume(node), needs)
	s.wants[keyOf(plan.Server, node.Name)].makingNotes = recipe.notes
	s.placeInTurn(node, recipe)
}

// enabled reads a key that is true unless set.
func enabled(key *bool) bool { return key == nil || *key }

func (s *survey) want(key plan.Key, fields ...plan.Field) *want {
	w := &want{Resource: plan.Resource{Key: key, Node: nodeOf(key), Fields: fields}}
	s.wants[key] = w
	s.order = append(s.order, w)
	return w
}

func (s *survey) Resources() (wanted, existing []plan.Resource) {
	for _, w := range s.order {
		wanted = append(wanted, w.Resource)
	}
	for _, o := range s.existing {
		existing = append(existing, o.Resource)
	}
	return wanted, existing
}

func (s *survey) Do(ctx context.Context, task plan.Task, boot provider.BootFunc) (id string, err error) {
	endTurn, err := s.awaitTurn(ctx, task)
	if err != nil {
		return task.ID, err
	}
	defer endTurn()
	ctx, cancel := withDeadline(ctx, taskTimeout)
	defer cancel()
	w := s.wants[task.Key]
	switch {
	case task.Action == plan.Delete:
		return task.ID, s.remove(ctx, task.ID)
	case w == nil, task.Action == plan.Update && w.update == nil:
		return task.ID, errors.New("the survey calls for no such change")
	case task.Action == plan.Update:
		return task.ID, w.update(ctx, task.ID)
	case w.obstacle != nil:
		return "", w.obstacle
	case w.launch != nil:
		id, err = w.launch(ctx, boot)
	default:
		id, err = w.create(ctx)
	}
	s.setID(task.Key, id)
	return id, err
}

func (s *survey) remove(ctx context.Context, id string) error {
	o := s.object(id)
	if o == nil {
		return errors.New("it does not carry the cluster's mark")
	}
	if o.obstacle != nil {
		return o.obstacle
	}
	if err := o.remove(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, id)
	if s.ids[o.Key] == id {
		delete(s.ids, o.Key)
		delete(s.facts, o.Key)
	}
	return nil
}

// object returns a surveyed resource of the cluster's that has not been deleted since, or nil.
func (s *survey) object(id string) *object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[id]
}

func (s *survey) id(key plan.Key) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ids[key]
}

func (s *survey) setID(key plan.Key, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ids[key] = id
}

func (s *survey) address(key plan.Key) netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.facts[key].address
}

func (s *survey) note(key plan.Key, f facts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.facts[key] = f
}

func (s *survey) Server(node string) provider.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	server := keyOf(plan.Server, node)
	m := provider.Server{
		ServerID: s.ids[server], State: s.facts[server].state, Fault: s.facts[server].fault,
		FloatingIP: s.facts[keyOf(kindFloatingIP, node)].address, VolumeID: s.ids[keyOf(kindVolume, node)],
		VolumeSize: s.facts[keyOf(kindVolume, node)].size,
	}
	for _, network := range s.spec.Networks {
		if address := s.facts[keyOf(kindPort, node, network.Name)].address; address.IsValid() {
			if m.Addresses == nil {
				m.Addresses = map[string]netip.Addr{}
			}
			m.Addresses[network.Name] = address
		}
	}
	return m
}

func (s *survey) Balancer() netip.Addr { return s.address(balancerKey) }

func (s *survey) Place() string { return "project " + s.conn.Project + " at " + s.nova.Endpoint }
