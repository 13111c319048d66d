package daemon

import (
	"reflect"
	"sync"

	"github.com/muster/muster/coordinator/internal/desired"
	openshiftcloud "github.com/muster/muster/coordinator/internal/profile/openshift/cloud"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/docker"
	"github.com/muster/muster/coordinator/internal/provider/none"
	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/process"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/userdata"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// simulated is nil except in benchmarks.
var simulated provider.Provider

// providers keeps the last provider used, and with it its connections and its token.
type providers struct {
	stateDir string
	agents   *release.Offer

	mu       sync.Mutex
	settings cluster.Provider
	last     provider.Provider
}

func (p *providers) get(settings cluster.Provider) provider.Provider {
	if simulated != nil {
		return simulated
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last != nil && reflect.DeepEqual(settings, p.settings) {
		return p.last
	}
	switch p.settings = settings; {
	case settings.OpenStack != nil:
		p.last = openstack.New(*settings.OpenStack, openshiftcloud.Design)
	case settings.Docker != nil:
		p.last = docker.New()
	case settings.None != nil:
		p.last = none.New()
	default:
		p.last = nil // it has nothing to keep, and the agent may change
		return process.New(p.stateDir, p.agents.Executable())
	}
	return p.last
}

// target returns the provider of a state, and what to ask it for.
func (d *Daemon) target(state desired.State) (provider.Provider, provider.Cluster) {
	servers := d.fleet.Servers()
	return d.providers.get(state.Spec().Provider),
		provider.Cluster{ID: d.mark(state), Spec: state.Spec(), Destroy: state.Destroy, Place: state.Place, Known: d.fleet.Known(),
			Addresses: d.fleet.Addresses, Replacing: servers.Ordered, Spared: servers.Spared, Generations: servers.Generations,
			Dropped: state.Dropped, Rules: d.ruleHistory(state)}
}

// ruleHistory returns what a survey for a state, which may be a proposal's, has to know of the first release's security rules.
func (d *Daemon) ruleHistory(state desired.State) provider.RuleHistory {
	history := provider.RuleHistory{OpenByDefault: !state.ClosedByDefault, Unmarked: state.UnmarkedRules}
	if stored, _ := d.fleet.Desired(); !stored.ClosedByDefault {
		history.FirstSpec = stored.Spec()
	}
	return history
}

// boot returns what a server starts from.
func (d *Daemon) boot(bundle *cluster.Bundle, id wire.Identity, role *cluster.Role) (provider.Boot, error) {
	ca, spec := d.fleet.CA, &bundle.Spec
	boot := provider.Boot{Config: wire.AgentConfig{Version: wire.AgentConfigVersion, ClusterID: ca.ClusterID, Node: id.Node, Generation: id.Generation,
		Coordinator: spec.CoordinatorAddress(), RootCA: ca.RootPEM(), Token: ca.Token(id), Host: wire.Machine}}
	if spec.Provider.Process != nil {
		boot.Config.Host = wire.Process
		return boot, nil
	} else if spec.Provider.Docker != nil {
		boot.Config.Host = wire.Container
	}
	var err error
	boot.UserData, err = userdata.Build(userdata.Input{Config: boot.Config, Domain: spec.Domain,
		Agent: d.agents.Current(), AgentFrom: role.AgentFrom,
		SSHUser: role.SSHUser, SSHKeys: role.SSHKeys, Files: userdata.FilesOf(bundle, role)})
	return boot, err
}
