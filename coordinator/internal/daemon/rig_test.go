package daemon

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/manager/port"
	"github.com/muster/muster/coordinator/internal/manager/uplinks"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// rig is a daemon whose loops the test turns by hand, with a cloud and agents in memory. It stops a turn at any stage.
type rig struct {
	*core
	store *store.Store
	// disk, unless it is nil, stands between the state and the store from the next restart.
	disk func(*store.Store) state.Store
	// provider is the cloud, unless a test has another.
	provider provider.Provider
	t        *testing.T
	dir      string
	cloud    *memoryCloud
	// trouble has "STAGE NODE" for a hook that fails, "hang STAGE NODE", "dead NODE" and "mute NODE" for a server that never calls.
	trouble map[string]bool
}

// server is a fake one, with its agent.
type server struct {
	id, image  string
	boot       wire.AgentConfig
	link       *uplinks.Uplink
	assignment *wire.Assignment
	summary    wire.Summary
}

// memoryCloud gives each node a port, a volume and a server.
type memoryCloud struct {
	provider.Provider
	mu             sync.Mutex
	image, storage string
	servers        map[string]*server
	ports          map[string]netip.Addr
	volumes        map[string]string
	// refuses has "ACTION NODE" for the server's tasks that fail.
	refuses map[string]bool
	// serials count each resource's tasks, so that ids do not depend on the order in which nodes are served.
	serials map[plan.Key]int
	// boots has what each create was given, whether or not it failed.
	boots []wire.AgentConfig
	log   []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRig brings up a cluster.
func newRig(t *testing.T, roles ...string) *rig {
	r := emptyRig(t, nil)
	r.do(r.file(roles...))
	r.run()
	return r
}

// emptyRig has a new store. other may be nil.
func emptyRig(t *testing.T, other provider.Provider) *rig {
	r := &rig{t: t, dir: t.TempDir(), trouble: map[string]bool{}, cloud: &memoryCloud{image: "first", storage: "first",
		servers: map[string]*server{}, ports: map[string]netip.Addr{}, volumes: map[string]string{}, refuses: map[string]bool{},
		serials: map[plan.Key]int{}}}
	r.provider = cmp.Or[provider.Provider](other, r.cloud)
	r.install("1")
	r.restart()
	t.Cleanup(r.kill)
	return r
}

// install puts an agent beside the daemon, for its next start.
func (r *rig) install(version string) {
	agent := filepath.Join(r.dir, "release", runtime.GOARCH, "muster-agent")
	must(r.t, os.MkdirAll(filepath.Dir(agent), 0o700))
	must(r.t, os.WriteFile(agent, []byte("agent "+version), 0o600))
	must(r.t, os.WriteFile(filepath.Join(r.dir, "release", "VERSION"), []byte(version), 0o600))
}

// kill drops all that is not stored.
func (r *rig) kill() { must(r.t, r.store.Close()) }

func (r *rig) restart() {
	if r.core != nil {
		r.kill()
	}
	db, stored, err := store.Open(filepath.Join(r.dir, store.FileName))
	must(r.t, err)
	agents, err := release.Open(r.t.Context(), r.dir, filepath.Join(r.dir, "release"))
	must(r.t, err)
	var disk state.Store = db
	if r.disk != nil {
		disk = r.disk(db)
	}
	r.store = db
	r.core, err = assemble(parts{stateDir: r.dir, store: db, disk: disk, stored: stored, agents: agents, newGate: newNoGate,
		provider:     func(*cluster.Spec) provider.Provider { return r.provider },
		apiAddresses: func(context.Context) ([]string, error) { return []string{"127.0.0.1:7849"}, nil }})
	must(r.t, err)
	for _, s := range r.cloud.servers {
		s.link = nil
	}
}

// ensure gives a manager one turn.
func (r *rig) ensure(task string) {
	r.t.Helper()
	_, err := r.managers[task].Ensure(r.t.Context())
	must(r.t, err)
}

func (r *rig) runCloud() { r.ensure("carry out the plan") }

// noGate stands in for the port for nodes. The agents call the uplinks as the gate would.
type noGate struct{}

func newNoGate(*state.State, *uplinks.Manager) port.Gate { return noGate{} }
func (noGate) Check(*cluster.Spec) error                 { return nil }
func (noGate) Listen(*cluster.Spec) (string, error)      { return "", nil }
func (noGate) Call(context.Context, *cluster.Spec) error { return nil }

func (c *core) status() client.Status { return state.Read(c.State, status.Of) }

func (c *core) node(name string) (roster.Node, client.Node, error) { return status.Find(c.State, name) }

func (c *core) restored() bool {
	return c.State.Restored()
}

func (c *core) pause(paused bool) error {
	_, err := c.Rollouts.Pause(paused)
	return err
}

// role names its nodes after its first letter, as in m0.
func role(name string, count int, rest string) string {
	return fmt.Sprintf(`{name: %s, count: %d, hostnameFormat: "%c%%index%%", rollout: {minReady: 1ns}, %s}`, name, count, name[0], rest)
}

func masters(count int, rest ...string) string {
	return role("master", count, "kind: master, hooks: {drain: x, leave: x, join: x, ready: x}, "+strings.Join(rest, ""))
}

func workers(count int, rest ...string) string {
	return role("worker", count, "kind: worker, hooks: {drain: x}, "+strings.Join(rest, ""))
}

func (r *rig) file(roles ...string) client.PlanRequest {
	r.t.Helper()
	spec, err := cluster.Parse("test", fmt.Appendf(nil, "{apiVersion: muster/v1, name: c, provider: {process: {}}, networks: [{name: n, cidr: 127.64.0.0/10}], roles: [%s]}",
		strings.Join(roles, ", ")))
	must(r.t, err)
	return client.PlanRequest{Bundle: &cluster.Bundle{Spec: *spec}}
}

func (r *rig) plan(request client.PlanRequest) client.Plan {
	r.t.Helper()
	p, err := r.Planner.Plan(r.t.Context(), request)
	must(r.t, err)
	return p
}

func (r *rig) approve(p client.Plan) error {
	_, err := r.Planner.Approve(p.ID, client.Approval{AllowDelete: true, UndoEdits: true}, "test")
	r.runCloud()
	return err
}

func (r *rig) do(request client.PlanRequest) {
	r.t.Helper()
	must(r.t, r.approve(r.plan(request)))
}

func (r *rig) refuses(request client.PlanRequest, says string) {
	r.t.Helper()
	if _, err := r.Planner.Plan(r.t.Context(), request); err == nil || !strings.Contains(err.Error(), says) {
		r.t.Errorf("got %v, want a refusal with %q", err, says)
	}
}

var agentKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// agent enrols, and is ready on whatever it is assigned.
func (r *rig) agent(name string, s *server) {
	id := wire.Identity{Node: name, Generation: s.boot.Generation}
	if r.trouble["dead "+name] && s.link != nil {
		s.link.Close()
		s.link = nil
	}
	if r.trouble["dead "+name] || (r.trouble["mute "+name] && s.assignment == nil) {
		return
	}
	if s.link == nil {
		_, err := r.Uplinks.Enrol(wire.Enrolment{Identity: id, Token: s.boot.Token, PublicKey: agentKey.Public().(ed25519.PublicKey)}, netip.Addr{})
		must(r.t, err)
		s.link, err = r.Uplinks.Attach(uplinks.Pass{Identity: id}, func() {})
		must(r.t, err)
		must(r.t, s.link.Receive(wire.Up{Hello: &wire.Hello{AssignmentID: s.summary.Assignment}}))
	}
	var up wire.Up
	down := cmp.Or(s.link.Next(), &wire.Down{})
	for _, request := range down.Requests {
		if request.Ping != nil {
			up.Replies = append(up.Replies, wire.Reply{ID: request.ID})
		}
	}
	if down.Assignment != nil {
		if s.assignment != nil {
			r.cloud.log = append(r.cloud.log, "assign "+name)
		}
		s.assignment, s.summary = down.Assignment, wire.Summary{Sequence: s.summary.Sequence + 1, Assignment: down.AssignmentID, State: wire.Ready,
			Container: wire.NodeContainer{State: wire.Unknown}, Addresses: []netip.Addr{r.cloud.ports[name]}}
	}
	if down.Assignment != nil && (down.Assignment.Workload != nil || down.Assignment.Quorum || down.Assignment.Openings != nil) {
		up.Report = &wire.Report{Levels: wire.Levels{Agent: wire.Level, Assignment: wire.Level}}
	}
	up.Summary, _ = s.summary.Sign(r.State.CA.ClusterID, id, agentKey) // it has none before its first assignment
	for _, n := range r.status().Nodes {
		if r.trouble["dead "+n.Name] {
			up.Heard = append(up.Heard, wire.Member{Peer: wire.Peer{Identity: wire.Identity{Node: n.Name, Generation: n.Generation}}})
		}
	}
	must(r.t, s.link.Receive(up))
}

func (r *rig) hearAgents() {
	for _, name := range slices.Sorted(maps.Keys(r.cloud.servers)) {
		r.agent(name, r.cloud.servers[name])
	}
}

// step takes one decision, and carries it out.
func (r *rig) step() {
	r.runCloud()
	r.ensure("keep the services' inputs and permits")
	decision, err := r.Rollouts.Advance()
	must(r.t, err)
	r.runCloud()
	for _, call := range decision.Calls {
		what := fmt.Sprint(call.Turn.Stage, " ", call.Node)
		if r.trouble["hang "+what] {
			continue
		}
		if r.cloud.log = append(r.cloud.log, what); r.trouble[what] {
			must(r.t, r.Rollouts.CallEnded(call, nil, errors.New("exit status 1")))
		} else {
			must(r.t, r.Rollouts.CallEnded(call, nil, nil))
		}
	}
	r.hearAgents()
}

// run steps until nothing moves, and returns what has happened since it last ran.
func (r *rig) run() string {
	r.runCloud()
	r.hearAgents()
	r.hearAgents()
	for quiet := 0; quiet < 6; quiet++ {
		before := len(r.cloud.log)
		if r.step(); len(r.cloud.log) > before {
			quiet = 0
		}
		time.Sleep(time.Microsecond) // minReady
	}
	log := strings.Join(r.cloud.log, ", ")
	r.cloud.log = nil
	return log
}

func (r *rig) expect(log string, want string) {
	r.t.Helper()
	got := r.run()
	if s := r.status().Rollout; got != log || s.State != want {
		r.t.Fatalf("\ngot  %s\nwant %s\nand %+v, want %s", got, log, s, want)
	}
}

// lose deletes a server behind muster's back.
func (r *rig) lose(name string) {
	r.trouble["dead "+name] = true
	r.run()
	delete(r.trouble, "dead "+name)
	delete(r.cloud.servers, name)
}

type survey struct {
	*memoryCloud
	wanted, existing []plan.Resource
}

func (c *memoryCloud) Survey(_ context.Context, target provider.Cluster) (provider.Survey, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := survey{memoryCloud: c}
	resource := func(kind, node, id, image string) plan.Resource {
		r := plan.Resource{Key: plan.Key{Kind: kind, Name: node}, Node: node, ID: id, Precious: kind != "port", Fields: []plan.Field{{Name: "from", Value: image, Fixed: true}}}
		if kind == plan.Server {
			r.Needs = []plan.Key{{Kind: "port", Name: node}, {Kind: "volume", Name: node}}
		}
		return r
	}
	for _, n := range target.Spec.Nodes() {
		if !target.Destroy {
			s.wanted = append(s.wanted, resource("port", n.Name, "", ""), resource("volume", n.Name, "", c.storage), resource(plan.Server, n.Name, "", c.image))
		}
	}
	for name, address := range c.ports {
		s.existing = append(s.existing, resource("port", name, address.String(), ""))
	}
	for name, storage := range c.volumes {
		s.existing = append(s.existing, resource("volume", name, name+storage, storage))
	}
	for name, made := range c.servers {
		r := resource(plan.Server, name, made.id, made.image)
		r.Generation = made.boot.Generation
		s.existing = append(s.existing, r)
	}
	slices.SortFunc(s.existing, func(a, b plan.Resource) int { return cmp.Compare(a.ID, b.ID) })
	return s, nil
}

func (survey) Place() string                              { return "here" }
func (survey) Shared() cluster.SharedIPs                  { return nil }
func (survey) Notes([]plan.Change) []string               { return nil }
func (survey) Check(context.Context, []plan.Change) error { return nil }
func (s survey) Resources() (_, _ []plan.Resource)        { return s.wanted, s.existing }

func (s survey) Server(node string) (m provider.Server) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if address, found := s.ports[node]; found {
		m.Addresses = map[string]netip.Addr{"n": address}
	}
	if made := s.servers[node]; made != nil {
		m.ServerID, m.State = made.id, provider.Active
	}
	return m
}

func (s survey) Do(_ context.Context, task plan.Task, boot provider.BootFunc) (id string, err error) {
	var start provider.Boot
	if task.Kind == plan.Server && task.Action == plan.Create {
		if start, err = boot(task.Node); err != nil {
			return "", err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if task.Kind == plan.Server {
		what := fmt.Sprint(task.Action, " ", task.Node)
		s.boots = append(s.boots, start.Config)
		if s.refuses[what] {
			return "", errors.New("over quota")
		}
		s.log = append(s.log, what)
	}
	s.serials[task.Key]++
	switch fmt.Sprint(task.Action, " ", task.Kind) {
	case "create port":
		s.ports[task.Node] = netip.AddrFrom4([4]byte{127, task.Node[0], task.Node[1], byte(s.serials[task.Key])})
		id = s.ports[task.Node].String()
	case "create volume":
		s.volumes[task.Node], id = s.storage, task.Node+s.storage
	case "create server":
		id = fmt.Sprint("server-", task.Node, "-", s.serials[task.Key])
		s.servers[task.Node] = &server{id: id, image: s.image, boot: start.Config}
	case "delete port":
		delete(s.ports, task.Node)
	case "delete volume":
		delete(s.volumes, task.Node)
	case "delete server":
		delete(s.servers, task.Node)
	}
	return id, nil
}
