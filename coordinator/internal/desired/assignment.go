package desired

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// assignment builds the assignment that a role's nodes share.
func (s State) assignment(role *cluster.Role) wire.Assignment {
	spec := s.Spec()
	a := wire.Assignment{
		Cluster: spec.Name, Role: role.Name, Kind: role.Kind, Coordinator: spec.CoordinatorAddress(),
		GossipPort: spec.GossipPort, Containers: role.Containers,
		Ports:   append(spec.ServicePorts(role), spec.GossipPorts()...),
		SSHUser: role.SSHUser, Steps: role.Steps, ExtraConfig: spec.ExtraConfig, HasUserData: len(spec.UserData)+len(role.UserData) > 0,
		Prepare: role.Prepare, HasVolume: spec.Provider.OpenStack != nil && role.Volume.Size > 0,
		Files: map[setting.File][]byte{}, Ignition: s.ignition(role), SSHKeys: s.sshKeys(role),
	}
	assignNetworks(&a, spec, role)
	for _, file := range role.NodeFiles() {
		a.Files[file] = s.Bundle.Files[file]
	}
	if role.Serve != (cluster.Serve{}) {
		a.Serve = &wire.Serve{Endpoint: endpointOf(spec), Configs: s.Served}
	}
	return a
}

func endpointOf(spec *cluster.Spec) wire.Endpoint {
	return wire.Endpoint{Port: spec.Endpoint.Port, Path: spec.Endpoint.Path}
}

// reliesOnBootstrap reports whether a role's config is the bootstrap node's to give.
func (s State) reliesOnBootstrap(role *cluster.Role) bool {
	return s.HadBootstrap && (role.Kind == setting.Master || role.Kind == setting.Worker) && role.Ignition.File == "" && role.Ignition.URL == ""
}

func (s State) hasBootstrapNode() bool {
	role := s.Spec().BootstrapRole()
	return role != nil && role.Count > 0
}

func (s State) ignition(role *cluster.Role) *wire.Ignition {
	own, spec, files := role.Ignition, s.Spec(), s.Bundle.Files
	source := &wire.Ignition{Ignore: own.Ignore, ExcludeUnits: own.ExcludeUnits, Timeout: own.Timeout, Drift: own.Drift}
	served, stored := s.Served[role.Kind]
	switch {
	case own.File != "" || own.URL != "":
		source.Config, source.URL = files[own.File], own.URL
		source.CA, source.InsecureSkipVerify = files[own.CAFile], own.InsecureSkipVerify
		if stored && !s.hasBootstrapNode() {
			source.Stored = &wire.Stored{Endpoint: endpointOf(spec), Config: served}
		}
	case !s.reliesOnBootstrap(role):
		return nil
	case !stored:
		source.Endpoint = new(endpointOf(spec))
		source.CA, source.InsecureSkipVerify = files[spec.Endpoint.CAFile], spec.Endpoint.InsecureSkipVerify
	default:
		sum := sha256.Sum256(served)
		source.Served = hex.EncodeToString(sum[:])
		if s.hasBootstrapNode() {
			source.Endpoint = new(endpointOf(spec))
		} else {
			source.Config = served
		}
	}
	return source
}
