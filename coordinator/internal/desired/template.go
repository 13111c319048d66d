package desired

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"github.com/muster/muster/internal/cluster"
	"net/netip"
	"slices"

	"github.com/muster/muster/coordinator/internal/firstboot"
	"github.com/muster/muster/coordinator/internal/workload"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// Template is what the assignments of a role's nodes share. Configs are large, so it is hashed once.
type Template struct {
	// Vital names the role's networks that host variables come from: the primary, and the service network.
	Vital []string
	// Version identifies the settings that go out in batches.
	Version string
	// Adopted is the template of the role's adopted servers. Only those in Templates.Latest have it.
	Adopted *Template
	// FirstBoot is what the Ignition of the role's new servers merges, and nil under cloud-init. It too is only in Templates.Latest.
	FirstBoot *firstboot.Config

	shared wire.Assignment
	hash   []byte
	// moved returns the hashes that it would have with the coordinator at each of its earlier addresses. It may be nil.
	moved    func() [][]byte
	renderer workload.Renderer
	// own is the Ignition config in shared, and served the one that a config server would give. Either may be nil.
	own, served *config
}

// Particulars are the parts of an assignment that differ from node to node.
type Particulars struct {
	Index, EtcdIndex, Retries, Marks int
	Agent                            *wire.Agent
	// Name, Addresses and Volumes are only for templates.
	Name      string
	Addresses map[string]netip.Addr
	Volumes   wire.CloudVolumes
}

func (p Particulars) own() workload.Own {
	return workload.Own{Member: workload.Member{Name: p.Name, Index: p.Index, Addresses: p.Addresses}, Volumes: p.Volumes}
}

// Of returns a role's template for a node that is adopted, or for one that is not. A nil template gives nil.
func (t *Template) Of(adopted bool) *Template {
	if adopted && t != nil {
		return t.Adopted
	}
	return t
}

// Shared returns the assignment without any node's particulars. It must not be changed.
func (t *Template) Shared() *wire.Assignment { return &t.shared }

// Varies reports whether For has templates to run.
func (t *Template) Varies() bool { return t.renderer.Varies() }

// For returns one node's assignment. That runs its templates, so the caller should hold no lock.
func (t *Template) For(p Particulars) *wire.Assignment {
	a := t.shared
	a.Index, a.EtcdIndex, a.Retries, a.Marks, a.Agent = p.Index, p.EtcdIndex, p.Retries, p.Marks, p.Agent
	a.Workload = t.renderer.For(p.own())
	return &a
}

// ID identifies what For returns.
func (t *Template) ID(p Particulars) uint64 { return t.idWith(t.hash, p) }

// Matches reports whether an assignment is what For returns, but for a move of the coordinator, which needs no rollout.
func (t *Template) Matches(id uint64, p Particulars) bool {
	matches := func(hash []byte) bool { return t.idWith(hash, p) == id }
	return matches(t.hash) || (t.moved != nil && slices.ContainsFunc(t.moved(), matches))
}

// hashesAt is only called after a restore.
func (t *Template) hashesAt(coordinators []cluster.Coordinator) (hashes [][]byte) {
	for _, coordinator := range coordinators {
		a := t.shared
		a.Coordinator = coordinator.Address
		hash, _ := hashOf(&a) // it has been encoded before
		hashes = append(hashes, hash)
	}
	return hashes
}

func (t *Template) idWith(hash []byte, p Particulars) uint64 {
	parts := fmt.Appendf(nil, "%x %d %d %d %d %s", hash, p.Index, p.EtcdIndex, p.Retries, p.Marks, p.Agent.ID())
	if t.renderer.Varies() {
		for _, network := range t.shared.Networks {
			parts = p.Addresses[network.Name].AppendTo(append(parts, ' '))
		}
		if t.shared.HasVolume {
			parts = append(parts, p.Volumes[setting.DataVolume].ID...)
		}
		for _, volume := range t.shared.Volumes {
			parts = append(append(parts, ' '), p.Volumes[volume.Name].ID...)
		}
	}
	sum := sha256.Sum256(parts)
	return binary.BigEndian.Uint64(sum[:])
}

// withUrgent returns settings with the parts of another assignment that wait for no rollout: what the node needs to stay
// in touch, what the cloud has changed already, and what no step reads.
func withUrgent(settings wire.Assignment, from *wire.Assignment) wire.Assignment {
	settings.Coordinator, settings.GossipPort = from.Coordinator, from.GossipPort
	settings.Ports, settings.Openings = from.Ports, from.Openings
	settings.Containers, settings.HasUserData = from.Containers, from.HasUserData
	return settings
}

// versionOf identifies the part of an assignment that goes out in batches.
func versionOf(a wire.Assignment) (string, error) {
	a = withUrgent(a, &wire.Assignment{})
	if a.Ignition != nil {
		// How a served config arrives changes when the bootstrap node goes, and disturbs nothing.
		source := *a.Ignition
		source.Stored = nil
		if source.Served != "" {
			source.Config, source.Endpoint = nil, nil
		}
		a.Ignition = &source
	}
	hash, err := hashOf(&a)
	return hex.EncodeToString(hash), err
}

// hashOf returns the SHA-256 of an assignment's JSON. Nodes hold ids and versions that come from it, so it must never change.
func hashOf(a *wire.Assignment) ([]byte, error) {
	hash := sha256.New()
	err := a.Encode(hash)
	return hash.Sum(nil), err
}
