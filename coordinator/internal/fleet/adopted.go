package fleet

import (
	"fmt"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/wire"
)

// Invite returns what an adopted server joins with. The generation is on disk before its token is given out.
func (f *Fleet) Invite(name string, afresh bool) (config wire.AgentConfig, err error) {
	_, err = f.edit(name, func(n *roster.Node) (string, error) {
		if !n.Adopted {
			return "", fmt.Errorf("muster made %s, and its token is in its user-data: to give it a new one, run muster replace", name)
		}
		spec := f.desired.Spec()
		if err := n.Invite(afresh, time.Now(), time.Duration(spec.Coordinator.TokenLifetime)); err != nil {
			return "", err
		}
		f.hangUp(n)
		config = wire.AgentConfig{Version: wire.AgentConfigVersion, ClusterID: f.CA.ClusterID, Node: name, Generation: n.Generation,
			Coordinator: spec.CoordinatorAddress(), RootCA: f.CA.RootPEM(), Token: f.CA.Token(n.Identity()), Host: wire.Machine, Adopted: true}
		return "", nil
	})
	return config, err
}

// CheckOrigins refuses a spec that would have a name pass between a server that muster made and an adopted one.
func (f *Fleet) CheckOrigins(next desired.State) error {
	wanted := next.Nodes()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, want := range wanted {
		switch n := f.roster.Node(want.Name); {
		case n == nil || n.Adopted == want.Adopted():
		case n.Adopted:
			return fmt.Errorf("%s is an adopted server, and muster would make another in its place: keep it under adopted, or run muster remove %[1]s first", n.Name)
		default:
			return fmt.Errorf("muster made %s, so it cannot be adopted: taking it out of its role's count would delete its server", n.Name)
		}
	}
	return nil
}

// readdress passes on what an adopted node says of its addresses.
func (f *Fleet) readdress(n *roster.Node) {
	if !n.TakeAddresses() {
		return
	}
	f.hosts.stale = true
	f.links[n.Name].refresh()
	if isNamed(n) && f.buildNames() {
		f.refreshAll()
	}
}
