// Package cloud joins a provider to the state: it says what to ask the provider for, and records what the provider shows.
package cloud

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/firstboot"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/userdata"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

// SurveyTimeout bounds one reading of a whole cloud.
const SurveyTimeout = 10 * time.Minute

// Cloud is safe for concurrent use.
type Cloud struct {
	State *state.State
	// Provider returns the provider that a spec names.
	Provider func(*cluster.Spec) provider.Provider
}

// Mark returns the cluster id that a spec's resources carry.
func (c *Cloud) Mark(spec desired.State) string { return cmp.Or(spec.Mark, c.State.CA.ClusterID) }

// Target returns what to ask the provider for. spec is the stored one, or a plan's.
func (c *Cloud) Target(spec desired.State) provider.Cluster {
	target := provider.Cluster{
		ID:          c.Mark(spec),
		Spec:        spec.Spec(),
		Destroy:     spec.Destroy,
		Place:       spec.Place,
		Dropped:     spec.Dropped,
		Rules:       provider.RuleHistory{OpenByDefault: !spec.ClosedByDefault, Unmarked: spec.UnmarkedRules},
		Addresses:   func() map[string]map[string]netip.Addr { return state.Read(c.State, addresses) },
		Pooling:     c.pooling(),
		Replacing:   map[string]string{},
		Judged:      map[string]bool{},
		Claims:      map[string]provider.Claim{},
		Generations: map[string]uint64{},
	}
	c.State.View(func(v *state.View) {
		target.Known = maps.Clone(v.Known)
		if !v.Desired.ClosedByDefault {
			target.Rules.FirstSpec = v.Desired.Spec()
		}
		deletions := plan.SetOf(v.Work.Deletions)
		for _, n := range v.Roster.Nodes() {
			target.Generations[n.Name] = n.Generation
			if n.Spent {
				target.Generations[n.Name]++
			}
			// A server that waits for no turn has no order, and goes all the same.
			if id := v.Known[plan.Key{Kind: plan.Server, Name: n.Name}]; id != "" && deletions[id] {
				target.Replacing[n.Name] = id
			}
			switch order := v.Order(n); {
			case order == nil || order.ServerID == "" || order.Action == rollout.ResizeServer:
			case !order.Rebuild:
				target.Replacing[n.Name] = order.ServerID
			case n.Turn.Committed(): // its rebuild has come too far to be called off
				target.Generations[n.Name] = n.Generation + 1
			}
			if n.Turn.JudgesResize() {
				target.Judged[n.Name] = true
			}
			if n.Claimed != "" {
				target.Claims[n.Name] = provider.Claim{ServerID: n.Claimed, Generation: n.Generation}
			}
			if n.Traits().ServesConfigs && n.MayHaveServed() {
				target.Spared = append(target.Spared, n.Server.ServerID)
			}
		}
	})
	return target
}

// pooling takes no node out of its pools, since a plan may be carried out later than it was made. The manager pools does that.
func (c *Cloud) pooling() func(node string) provider.Wish {
	// They are guarded by the state's lock.
	var served map[string]bool
	var version uint64
	return func(node string) provider.Wish {
		return state.Read(c.State, func(v *state.View) provider.Wish {
			if version != v.Version {
				served, version = v.ServedRoles(), v.Version
			}
			if n := v.Roster.Node(node); n != nil && v.PoolsOf(n, served).Wish != provider.InPools {
				return provider.AsTheyAre
			}
			return provider.InPools
		})
	}
}

func addresses(v *state.View) map[string]map[string]netip.Addr {
	all := map[string]map[string]netip.Addr{}
	for _, n := range v.Roster.Nodes() {
		all[n.Name] = n.Server.Addresses
	}
	return all
}

// Look surveys the cloud for a spec, and changes nothing.
func (c *Cloud) Look(ctx context.Context, spec desired.State, scope provider.Scope) (apply.View, error) {
	ctx, cancel := context.WithTimeout(ctx, SurveyTimeout)
	defer cancel()
	target := c.Target(spec)
	target.Scope = scope
	return apply.Look(ctx, c.Provider(spec.Spec()), target)
}

// AgentConfig returns what a node's agent starts from. It holds the node's token.
func AgentConfig(s *state.State, spec *cluster.Spec, id wire.Identity) wire.AgentConfig {
	// This daemon's address comes first, because a machine's Ignition takes only one.
	own := s.OwnAddress(spec)
	others := slices.DeleteFunc(spec.CoordinatorAddresses(), func(address string) bool { return address == own })
	return wire.AgentConfig{
		Version:     wire.AgentConfigVersion,
		ClusterID:   s.CA.ClusterID,
		Node:        id.Node,
		Generation:  id.Generation,
		Coordinator: own,
		Standbys:    others,
		RootCA:      s.CA.Secrets().RootPEM(),
		Token:       s.CA.Token(id),
		Host:        wire.Machine,
	}
}

// Boot returns what a server starts from. template is the latest of its role.
func (c *Cloud) Boot(bundle *cluster.Bundle, id wire.Identity, role *cluster.Role, template *desired.Template, agent release.Release) (boot provider.Boot, err error) {
	spec := &bundle.Spec
	boot.Config = AgentConfig(c.State, spec, id)
	if spec.Provider.Process != nil {
		boot.Config.Host = wire.Process
		return boot, nil
	}
	if spec.Provider.Docker != nil {
		boot.Config.Host = wire.Container
	}
	if config := template.FirstBoot; config != nil {
		boot.UserData, err = firstboot.UserData(firstboot.Input{Config: boot.Config, Role: role, RoleConfig: config.Digest, Agent: agent.Agent()})
		return boot, err
	}
	boot.UserData, err = userdata.Build(userdata.Input{
		Config:    boot.Config,
		Domain:    spec.Domain,
		Agent:     agent,
		AgentFrom: role.AgentFrom,
		SSHUser:   role.SSHUser,
		SSHKeys:   role.SSHKeys,
		Files:     userdata.FilesOf(bundle, role),
	})
	return boot, err
}

// RecordView is Record for every node that a view speaks for.
func RecordView(live *state.Live, view apply.View) {
	uncovered := func(n *roster.Node) bool { return !view.Covers(n.Name) }
	Record(live, view, slices.DeleteFunc(slices.Clone(live.Roster.Nodes()), uncovered)...)
}

// Record takes in what a survey holds for these nodes, and removes those that are unwanted and have no server left.
func Record(live *state.Live, survey provider.Survey, nodes ...*roster.Node) {
	var moved []*roster.Node
	for _, n := range nodes {
		server := survey.Server(n.Name)
		server.Addresses = maps.Clone(server.Addresses)
		server.Fault = text.Line(server.Fault, 500)
		// An unwanted node may have hooks to come, even if its server is gone.
		hooksToCome := live.Order(n) != nil && n.Turn.Stage != rollout.Cloud
		switch {
		case n.Adopted: // no cloud speaks for it
			continue
		case !n.Wanted() && server.ServerID == "" && !hooksToCome:
			moved = append(moved, new(*n))
			live.HangUp(n)
			n.Remove()
		case !reflect.DeepEqual(server, n.Server), server.ServerID != "" && !n.HadServer: // a rebuild leaves the server as it was
			if !maps.Equal(server.Addresses, n.Server.Addresses) {
				moved = append(moved, n)
			}
			n.SetServer(server, time.Now())
			live.Roster.NoteAddresses(n)
			live.Links[n.Name].Refresh()
		default:
			continue
		}
		live.Touch(n)
	}
	if shared := survey.Shared(); !maps.Equal(live.Shared, shared) {
		live.Shared = shared
		moved = append(moved, nil)
	}
	for _, n := range moved {
		live.Readdressed(n)
	}
	live.Announce()
}
