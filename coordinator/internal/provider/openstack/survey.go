package openstack

import (
	"context"
	"errors"
	"net/netip"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// want is a resource that the spec calls for.
type want struct {
	plan.Resource
	cost usage
	// version is set if the resource's creation needs more than Nova's base version.
	version microversion
	// turn, if set, is held while a server is made, and is shared by those that are placed one after another.
	turn *semaphore.Weighted
	// makingNotes are for the plan that creates or replaces the resource.
	makingNotes []string
	// obstacle is why the resource cannot be created. It does not matter while the resource exists.
	obstacle error
	// notes are for the plan that creates, updates or replaces the resource.
	notes []string
	// create returns the id once there is one, even with an error. A server has launch in its place.
	create func(context.Context) (string, error)
	launch func(context.Context, provider.BootFunc) (string, error)
	// update may be nil when every field is fixed.
	update func(ctx context.Context, id string) error
	// A server has these too. resizeObstacle is to a resize what obstacle is to a create or a rebuild.
	resize         func(context.Context, plan.Task) error
	rebuild        func(ctx context.Context, id string, boot provider.BootFunc) error
	resizeObstacle error
}

// wants is all that the spec calls for.
type wants struct {
	found *inventory
	all   []*want
	byKey map[plan.Key]*want
	// beforeServer has, by node, what its server waits for besides its ports and volumes.
	beforeServer map[string][]plan.Key
}

func (ws *wants) add(key plan.Key, fields ...plan.Field) *want {
	w := &want{Resource: ws.found.resource(key)}
	w.Fields = fields
	ws.byKey[key] = w
	ws.all = append(ws.all, w)
	return w
}

func (ws *wants) precedeServer(node cluster.Node, key plan.Key) {
	ws.beforeServer[node.Name] = append(ws.beforeServer[node.Name], key)
}

// resources returns what is wanted and what exists, as plan.Diff takes them.
func (ws *wants) resources() (wanted, existing []plan.Resource) {
	for _, w := range ws.all {
		wanted = append(wanted, w.Resource)
	}
	for _, o := range ws.found.existing {
		existing = append(existing, o.Resource)
	}
	return wanted, existing
}

// survey takes every kind through each step.
type survey struct {
	*scope
	kinds []any
}

func newSurvey(s *scope) *survey { return &survey{s, newKinds(s)} }

func (s *survey) list(ctx context.Context) error {
	if err := s.nova.connect(ctx); err != nil {
		return err
	}
	var lists []loader
	for _, k := range each[lister](s.kinds) {
		lists = append(lists, k.list)
	}
	return together(ctx, lists...)
}

func (s *survey) describe() {
	for _, k := range each[describer](s.kinds) {
		k.describe()
	}
	s.found.choose(s.request.Known)
}

func (s *survey) want() error {
	if !s.request.Destroy {
		if err := s.wantAll(); err != nil {
			return err
		}
	}
	for _, k := range each[adjuster](s.kinds) {
		k.adjust()
	}
	return nil
}

// wantAll fails when something that the cluster's shared resources or ports rest on cannot be found.
func (s *survey) wantAll() error {
	if err := s.neutron.checkExtensions(); err != nil {
		return err
	}
	for _, k := range each[wanter](s.kinds) {
		if err := k.want(); err != nil {
			return err
		}
	}
	kinds := each[nodeWanter](s.kinds)
	for _, node := range s.nodes {
		for _, k := range kinds {
			if err := k.wantFor(node); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *survey) Resources() (wanted, existing []plan.Resource) { return s.wanted.resources() }

func (s *survey) Do(ctx context.Context, task plan.Task, boot provider.BootFunc) (id string, err error) {
	w := s.wanted.byKey[task.Key]
	if w != nil && w.turn != nil && task.Action != plan.Delete {
		// The wait is bounded by the deadlines of the tasks that go first.
		if w.turn.Acquire(ctx, 1) != nil {
			return task.ID, context.Cause(ctx)
		}
		defer w.turn.Release(1)
	}
	ctx, cancel := withDeadline(ctx, taskTimeout)
	defer cancel()
	switch {
	case task.Action == plan.Delete:
		return task.ID, s.remove(ctx, task.ID)
	case w == nil, task.Action == plan.Update && w.update == nil:
		return task.ID, errors.New("the survey calls for no such change")
	case task.Means == plan.Resize:
		return task.ID, w.resize(ctx, task)
	case task.Action == plan.Update && task.Means == "":
		return task.ID, w.update(ctx, task.ID)
	case w.obstacle != nil:
		return task.ID, w.obstacle
	case task.Means == plan.Rebuild:
		return task.ID, w.rebuild(ctx, task.ID, boot)
	case w.launch != nil:
		id, err = w.launch(ctx, boot)
	default:
		id, err = w.create(ctx)
	}
	s.found.setID(task.Key, id)
	return id, err
}

func (s *survey) remove(ctx context.Context, id string) error {
	o := s.found.object(id)
	if o == nil {
		return errors.New("it does not carry the cluster's mark")
	}
	if o.obstacle != nil {
		return o.obstacle
	}
	if err := o.remove(ctx); err != nil {
		return err
	}
	s.found.forget(o)
	return nil
}

func (s *survey) Server(node string) provider.Server {
	s.found.mu.Lock()
	defer s.found.mu.Unlock()
	ids, facts := s.found.ids, s.found.facts
	key := keyOf(plan.Server, node)
	server := provider.Server{
		ServerID: ids[key], State: facts[key].state, Fault: facts[key].fault,
		FloatingIP: facts[keyOf(kindFloatingIP, node)].address,
	}
	for _, volume := range each[*volumeKind](s.kinds)[0].keys[node] {
		if ids[volume] != "" {
			server.SetVolume(plan.VolumeName(volume), wire.CloudVolume{ID: ids[volume], Size: facts[volume].size})
		}
	}
	for _, network := range s.spec.Networks {
		if address := facts[keyOf(kindPort, node, network.Name)].address; address.IsValid() {
			if server.Addresses == nil {
				server.Addresses = map[string]netip.Addr{}
			}
			server.Addresses[network.Name] = address
		}
	}
	return server
}

func (s *survey) Shared() (all cluster.SharedIPs) {
	add := func(name string, fixed, floating plan.Key) {
		if address := s.found.address(fixed); address.IsValid() {
			if all == nil {
				all = cluster.SharedIPs{}
			}
			all[name] = cluster.SharedIP{Address: address, FloatingIP: s.found.address(floating)}
		}
	}
	for _, b := range each[*balancerKind](s.kinds)[0].all {
		add(cluster.BalancerKey(b.Name), b.key, keyOf(kindBalancerIP, b.Name))
	}
	for name := range s.spec.VirtualIPs {
		add(cluster.VirtualIPKey(name), keyOf(kindVirtualIP, name), keyOf(kindVirtualFloatingIP, name))
	}
	return all
}

func (s *survey) Place() string { return "project " + s.conn.Project + " at " + s.nova.client.Endpoint }

// MarkedServers implements provider.Census. A mark does not have the cluster's name, so the profile tells it by the metadata.
func (s *survey) MarkedServers() (marked []provider.MarkedServer) {
	for _, v := range tableOf[servers.Server](s.found).rows {
		clusterID, key := parseMark(v.Metadata[markItem])
		going := v.TaskState == "deleting" || v.Status == serverSoftDeleted
		if key.Kind == plan.Server && !going && s.design.Claims(key.Name, v.Metadata) {
			marked = append(marked, provider.MarkedServer{ClusterID: clusterID, Node: key.Name})
		}
	}
	return marked
}

// UnmarkedRules serves provider.UnmarkedRules.
func (s *survey) UnmarkedRules() []string { return each[*groupKind](s.kinds)[0].unmarked }
