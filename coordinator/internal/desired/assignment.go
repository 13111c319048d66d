package desired

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// Template is what the assignments of a role's nodes share. Configs are large, so it is hashed once.
type Template struct {
	// Vital names the role's networks that host variables come from: the primary, and the service network.
	Vital []string
	// Version identifies the settings that go out in batches.
	Version string
	// Adopted is the template of the role's adopted servers. Only what State.Template returns has it.
	Adopted *Template

	shared  wire.Assignment
	hash    []byte
	demands func() demands
}

// Particulars are the parts of an assignment that differ from node to node.
type Particulars struct {
	Index, EtcdIndex, Retries, Marks int
	Agent                            *wire.Agent
}

// Template returns a role's.
func (s State) Template(role *cluster.Role) (*Template, error) {
	spec := s.Spec()
	a := wire.Assignment{
		Cluster: spec.Name, Role: role.Name, Kind: role.Kind, Coordinator: spec.CoordinatorAddress(),
		GossipPort: spec.GossipPort, Containers: role.Containers,
		Ports:   append(spec.ServicePorts(role), spec.GossipPorts()...),
		SSHUser: role.SSHUser, Steps: role.Steps, ExtraConfig: spec.ExtraConfig, HasUserData: len(spec.UserData)+len(role.UserData) > 0,
		Prepare: role.Prepare, HasVolume: spec.Provider.OpenStack != nil && role.Volume.Size > 0,
		Files: map[cluster.File][]byte{}, Ignition: s.ignition(role), SSHKeys: s.sshKeys(role),
	}
	assignNetworks(&a, spec, role)
	for _, file := range role.NodeFiles() {
		a.Files[file] = s.Bundle.Files[file]
	}
	if role.Serve != (cluster.Serve{}) {
		a.Serve = &wire.Serve{Endpoint: endpointOf(spec), Configs: s.Served}
	}
	vital := slices.DeleteFunc(slices.Clone(role.Networks), func(name string) bool { return name != spec.Primary().Name && name != spec.ServiceNetwork })
	made, err := newTemplate(a, vital, s.Served[role.Kind])
	if err == nil {
		made.Adopted, err = newTemplate(forAdopted(a, role.AdoptedSteps), vital, s.Served[role.Kind])
	}
	return made, err
}

func newTemplate(a wire.Assignment, vital []string, served []byte) (*Template, error) {
	hash, err := hashOf(a)
	version, versionErr := versionOf(a)
	return &Template{Vital: vital, Version: version, shared: a, hash: hash, demands: demandsOf(&a, served)}, errors.Join(err, versionErr)
}

// Of returns a role's template for a node that is adopted, or for one that is not.
func (t *Template) Of(adopted bool) *Template {
	if adopted {
		return t.Adopted
	}
	return t
}

// Shared returns the assignment without any node's particulars. It must not be changed.
func (t *Template) Shared() *wire.Assignment { return &t.shared }

// For returns one node's assignment.
func (t *Template) For(p Particulars) *wire.Assignment {
	a := t.shared
	a.Index, a.EtcdIndex, a.Retries, a.Marks, a.Agent = p.Index, p.EtcdIndex, p.Retries, p.Marks, p.Agent
	return &a
}

// ID identifies what For returns.
func (t *Template) ID(p Particulars) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %d %d %d %d %s", t.hash, p.Index, p.EtcdIndex, p.Retries, p.Marks, p.Agent.ID()))
	return binary.BigEndian.Uint64(sum[:])
}

func endpointOf(spec *cluster.Spec) wire.Endpoint {
	return wire.Endpoint{Port: spec.Endpoint.Port, Path: spec.Endpoint.Path}
}

// reliesOnBootstrap reports whether a role's config is the bootstrap node's to give.
func (s State) reliesOnBootstrap(role *cluster.Role) bool {
	return s.HadBootstrap && (role.Kind == cluster.Master || role.Kind == cluster.Worker) && role.Ignition.File == "" && role.Ignition.URL == ""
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
