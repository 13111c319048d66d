// Package providertest is the contract that every provider must meet, and the means to drive one in a test.
package providertest

import (
	"context"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/internal/cluster"
)

// generation is that of every server that a Cluster makes. It is as large as those that follow a restore.
const generation = 1_800_000_001

// Harness is what the contract needs to know about one provider.
type Harness struct {
	// New returns a provider that shares only the cloud with those before it.
	New func() provider.Provider
	// Spec has every default filled in, and two roles or more with at least a node each. The last role is scaled.
	Spec *cluster.Spec
	// Boot returns what a node's server starts from.
	Boot func(clusterID, node string) (provider.Boot, error)
	// Delete removes a server behind muster's back, and returns once it is gone.
	Delete func(t *testing.T, node, serverID string)
	// Holdings, if set, lists without the provider's help all that the test could have left in the cloud.
	Holdings func(t *testing.T) []string
}

// Run takes one cluster from its first plan to its destruction. Each stage builds on the last, so the first failure ends the test.
func Run(t *testing.T, h Harness) {
	c := &contract{Cluster: NewCluster(t, h), harness: h}
	c.before = c.holdings(t)
	scaled := c.Spec.Roles[len(c.Spec.Roles)-1].Count
	for _, stage := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"plan changes nothing", c.planChangesNothing},
		{"apply makes every node", c.applyMakesEveryNode},
		{"a fresh provider has nothing to do", c.freshProvider},
		{"scale up", func(t *testing.T) { c.scale(t, scaled+1) }},
		{"a namesake sees nothing", c.namesake},
		{"a deleted server is mended", c.mend},
		{"a reboot keeps the server", c.reboot},
		{"a stop and a start keep it too", c.stopAndStart},
		{"scale down", func(t *testing.T) { c.scale(t, scaled) }},
		{"scale to zero", func(t *testing.T) { c.scale(t, 0) }},
		{"destroy leaves nothing", c.destroy},
	} {
		if !t.Run(stage.name, stage.run) {
			return
		}
	}
}

type contract struct {
	*Cluster
	harness Harness
	before  []string
	// servers has each wanted node's server as of the last stage.
	servers map[string]provider.Server
}

func same(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{}),
		cmpopts.SortSlices(func(a, b string) bool { return a < b })); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (c *contract) holdings(t *testing.T) []string {
	if c.harness.Holdings == nil {
		return nil
	}
	return c.harness.Holdings(t)
}

func (c *contract) names() []string {
	var names []string
	for _, node := range c.Spec.Nodes() {
		names = append(names, node.Name)
	}
	return names
}

func serversTo(changes []plan.Change, action plan.Action) []string {
	var names []string
	for _, change := range changes {
		if change.Kind == plan.Server && change.Action == action {
			names = append(names, change.Name)
		}
	}
	return names
}

// observe checks that each wanted node has an active server, and an address of its own on just its role's networks.
func (c *contract) observe(t *testing.T, survey provider.Survey) map[string]provider.Server {
	t.Helper()
	servers, taken := map[string]provider.Server{}, map[string]bool{}
	for _, node := range c.Spec.Nodes() {
		server := survey.Server(node.Name)
		servers[node.Name] = server
		if server.ServerID == "" || taken[server.ServerID] || server.State != provider.Active {
			t.Errorf("%s is %+v, want an active server of its own", node.Name, server)
		}
		taken[server.ServerID] = true
		if len(server.Addresses) != len(node.Role.Networks) {
			t.Errorf("%s has %v, want an address on each of %v", node.Name, server.Addresses, node.Role.Networks)
		}
		for _, network := range c.Spec.NetworksOf(node.Role) {
			address := server.Addresses[network.Name]
			if !network.CIDR.Contains(address) || taken[address.String()] {
				t.Errorf("%s has %v on %s, want an address of its own in %s", node.Name, address, network.Name, network.CIDR)
			}
			taken[address.String()] = true
		}
	}
	_, existing := survey.Resources()
	for _, r := range existing {
		if r.Kind == plan.Server && r.Generation != generation {
			t.Errorf("%s is marked with generation %d, want %d", r.Key, r.Generation, generation)
		}
	}
	return servers
}

// change applies the spec, and checks that exactly the named nodes gained and lost servers, and that no other was touched.
func (c *contract) change(t *testing.T, made, lost []string) {
	t.Helper()
	c.Journal.Drain()
	view := c.Apply(t)
	same(t, "servers to create", made, serversTo(view.Changes, plan.Create))
	same(t, "servers to delete", lost, serversTo(view.Changes, plan.Delete))
	tasks, boots := c.Journal.Drain()
	same(t, "calls of boot", made, boots)
	for _, task := range tasks {
		if task.Node != "" && !slices.Contains(made, task.Node) && !slices.Contains(lost, task.Node) {
			t.Errorf("%s was touched: %s %s (%s)", task.Node, task.Action, task.Key, task.Reason)
		}
		if task.Kind == plan.Server && (task.Node != task.Name || task.Destructive != (task.Action == plan.Delete)) {
			t.Errorf("task = %+v, want it to name its node, and to be destructive just when it deletes", task)
		}
	}

	servers := c.observe(t, c.Settled(t))
	same(t, "the survey that did the tasks, against a fresh one", servers, c.observe(t, view))
	for name, server := range servers {
		same(t, "the recorded id of "+name, server.ServerID, c.Journal.Known()[plan.Key{Kind: plan.Server, Name: name}])
		if !slices.Contains(made, name) {
			same(t, name, c.servers[name], server)
		}
	}
	for _, name := range lost {
		if server := view.Server(name); server.ServerID != "" || server.State != "" {
			t.Errorf("%s is %+v after its deletion", name, server)
		}
	}
	c.servers = servers
}

func (c *contract) planChangesNothing(t *testing.T) {
	for range 2 {
		view := c.Plan(t)
		same(t, "servers to create", c.names(), serversTo(view.Changes, plan.Create))
		if _, existing := view.Resources(); len(existing) > 0 {
			t.Errorf("before any apply the cloud holds %+v", existing)
		}
	}
	same(t, "the cloud after a plan", c.before, c.holdings(t))
}

func (c *contract) applyMakesEveryNode(t *testing.T) {
	c.change(t, c.names(), nil)
	if c.harness.Holdings != nil && len(c.holdings(t)) <= len(c.before) {
		t.Error("the harness's Holdings does not see what was made")
	}
}

func (c *contract) freshProvider(t *testing.T) {
	c.Provider = c.harness.New()
	same(t, "servers", c.servers, c.observe(t, c.Settled(t)))

	// The marks alone must do: a kill can come before an id is recorded.
	forgetful := *c.Cluster
	forgetful.Journal = NewJournal(nil)
	same(t, "servers, with no recorded ids", c.servers, c.observe(t, forgetful.Settled(t)))
}

func (c *contract) scale(t *testing.T, count int) {
	before := c.names()
	c.Spec.Roles[len(c.Spec.Roles)-1].Count = count
	after := c.names()
	c.change(t, without(after, before), without(before, after))
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

func (c *contract) namesake(t *testing.T) {
	other := Cluster{ID: uuid.NewString(), Spec: c.Spec, Provider: c.harness.New(), Journal: NewJournal(nil)}
	// A provider may refuse to make the namesake, but only in Check.
	survey, err := other.Provider.Survey(t.Context(), other.Request(false))
	if err != nil {
		t.Fatal(err)
	}
	if _, existing := survey.Resources(); len(existing) > 0 {
		t.Fatalf("another cluster's survey holds %+v", existing)
	}
	for _, name := range c.names() {
		server := survey.Server(name)
		for network, address := range server.Addresses {
			if address == c.servers[name].Addresses[network] {
				t.Errorf("another cluster's %s is given %s too", name, address)
			}
		}
		server.Addresses = nil // a provider with no ports chooses them before it makes anything
		same(t, "another cluster's "+name, provider.Server{}, server)
	}
	census, can := survey.(provider.Census)
	if !can {
		t.Fatal("the survey cannot list marked servers")
	}
	var marked []string
	for _, server := range census.MarkedServers() {
		if server.ClusterID == c.ID {
			marked = append(marked, server.Node)
		}
	}
	same(t, "the marked servers that a namesake finds", c.names(), marked)
	if changes := other.Destroy(t).Changes; len(changes) > 0 {
		t.Errorf("another cluster's destroy did %+v", changes)
	}
	same(t, "servers", c.servers, c.observe(t, c.Settled(t)))
}

func (c *contract) mend(t *testing.T) {
	name := c.names()[0]
	old := c.servers[name]
	c.harness.Delete(t, name, old.ServerID)
	c.Provider = c.harness.New()
	if server := c.Plan(t).Server(name); server.ServerID != "" || server.State != "" {
		t.Errorf("%s is %+v, want no server", name, server)
	}
	c.change(t, []string{name}, nil)
	if c.servers[name].ServerID == old.ServerID {
		t.Errorf("the new server has the old one's id, %s", old.ServerID)
	}
	same(t, "the new server's addresses", old.Addresses, c.servers[name].Addresses)
}

func (c *contract) reboot(t *testing.T) {
	name := c.names()[0]
	if err := c.Provider.Act(t.Context(), c.servers[name].ServerID, provider.Reset); err != nil {
		t.Fatal(err)
	}
	same(t, "the servers after a reboot", c.servers, c.observe(t, c.Settled(t)))
	if c.Provider.Act(t.Context(), uuid.NewString(), provider.Reset) == nil {
		t.Error("a server that does not exist was rebooted")
	}
}

// stopAndStart gives each order twice, as a daemon does that was killed before it could record the first.
func (c *contract) stopAndStart(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	name := c.names()[0]
	for _, step := range []struct {
		action provider.Action
		state  provider.State
	}{{provider.Stop, provider.Stopped}, {provider.Start, provider.Active}} {
		for range 2 {
			if err := c.Provider.Act(ctx, c.servers[name].ServerID, step.action); err != nil {
				t.Fatal(err)
			}
		}
		same(t, "the state after a "+string(step.action), step.state, c.Settled(t).Server(name).State)
	}
	same(t, "the servers after a start", c.servers, c.observe(t, c.Settled(t)))
}

func (c *contract) destroy(t *testing.T) {
	c.Journal = NewJournal(nil) // the marks alone must do, as after the loss of the store
	same(t, "servers to delete", c.names(), serversTo(c.Destroy(t).Changes, plan.Delete))
	c.Provider = c.harness.New()
	if _, existing := c.Plan(t).Resources(); len(existing) > 0 {
		t.Errorf("after destroy the cloud holds %+v", existing)
	}
	same(t, "the cloud after destroy", c.before, c.holdings(t))
}
