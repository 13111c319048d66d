package wire

import (
	"net/netip"

	"github.com/muster/muster/internal/setting"
)

// Directory is what the cloud has allocated, and what the node waits for. Its addresses and names never depend on readiness.
type Directory struct {
	// Addresses are the ones that the cloud gave this node, by network, attached or not.
	Addresses map[string]netip.Addr `json:"addresses,omitempty"`
	VolumeID  string                `json:"volumeID,omitempty"`
	// VolumeSize is in GiB. It rises once the cloud has extended the volume.
	VolumeSize int `json:"volumeSize,omitempty"`
	// Volumes has all but the data volume.
	Volumes CloudVolumes `json:"volumes,omitempty"`
	// Bootstrap has the primary address of each bootstrap node.
	Bootstrap []netip.Addr `json:"bootstrap,omitempty"`
	// Own are the node's own lines of a hosts file, when the HostsTable leaves its role out.
	Own []HostsEntry `json:"own,omitempty"`
	// Hosts are the API's and etcd's lines.
	Hosts []HostsEntry `json:"hosts,omitempty"`
	// Missing names what has no address yet. Until it is empty, Hosts is not whole.
	Missing []string `json:"missing,omitempty"`
	// Clients gives muster's endpoint the nodes that it may serve, by name. Only a serving node gets it.
	Clients map[string]Client `json:"clients,omitempty"`
	// Awaited says what a gated workload has to wait for. A node that is ready is not told of a change.
	Awaited string `json:"awaited,omitempty"`
	// Permit is for a node that asks for one.
	Permit Permit `json:"permit,omitzero"`
	// Invitation comes with a permit for setup.others, if the node has asked for one.
	Invitation *Invitation `json:"invitation,omitempty"`
	// Unpublished names the values of the node's role that the coordinator has yet to get.
	Unpublished []string `json:"unpublished,omitempty"`
	// Standbys are where the coordinator may be besides the assignment's address.
	Standbys []string `json:"standbys,omitempty"`
	// Peers are a few nodes to join.
	Peers []Peer `json:"peers,omitempty"`
}

// HostsEntry is one line of a hosts file.
type HostsEntry struct {
	Address netip.Addr `json:"address"`
	Names   []string   `json:"names"`
}

// Client is a master or worker as the coordinator records it.
type Client struct {
	Kind       setting.Kind `json:"kind"`
	Generation uint64       `json:"generation"`
	EtcdIndex  int          `json:"etcdIndex,omitempty"`
}

// Peer is a member of the gossip cluster.
type Peer struct {
	Identity
	Address netip.AddrPort `json:"address"`
}
