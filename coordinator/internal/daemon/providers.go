package daemon

import (
	"reflect"
	"sync"

	openshiftcloud "github.com/muster/muster/coordinator/internal/profile/openshift/cloud"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/docker"
	"github.com/muster/muster/coordinator/internal/provider/none"
	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/process"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/internal/cluster"
)

// simulated is nil except in benchmarks.
var simulated provider.Provider

// providers keeps the last provider used, and with it its connections and its token.
type providers struct {
	nodesDir string
	agents   *release.Offer
	fence    provider.Fence

	mu       sync.Mutex
	settings cluster.Provider
	last     provider.Provider
}

func (p *providers) get(spec *cluster.Spec) provider.Provider {
	if simulated != nil {
		return simulated
	}
	settings := spec.Provider
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last != nil && reflect.DeepEqual(settings, p.settings) {
		return p.last
	}
	p.settings = settings
	switch {
	case settings.OpenStack != nil:
		p.last = openstack.NewWith(*settings.OpenStack, openshiftcloud.Design, openstack.Options{Fence: p.fence})
	case settings.Docker != nil:
		p.last = docker.New(p.fence)
	case settings.None != nil:
		p.last = none.New()
	default:
		p.last = nil // it has nothing to keep, and the agent may change
		return process.New(p.nodesDir, p.agents.Executable(), p.fence)
	}
	return p.last
}
