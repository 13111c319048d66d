package wire

import (
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/muster/muster/internal/text"
)

// Summary is a node's inventory facts. Signed, it is the node's metadata in gossip.
type Summary struct {
	// Sequence rises with each change.
	Sequence uint64
	// Assignment is the id of the assignment that State refers to.
	Assignment uint64
	State      NodeState
	New        bool
	// MasterAPI says that a master has had a master API container.
	MasterAPI bool
	// EtcdData says whether the node holds the data of an etcd member.
	EtcdData EtcdData
	// Serving says that the node's config endpoint is up.
	Serving   bool
	Container NodeContainer
	// Addresses has at most one for each network. Networks do not overlap, so they need no names.
	Addresses []netip.Addr
}

// EtcdData says whether a node holds the data of an etcd member.
type EtcdData uint8

// The answers, as they are on the wire. An agent from before this fact gives the first.
const (
	EtcdDataUnknown EtcdData = iota
	EtcdDataAbsent
	EtcdDataPresent
)

// NodeState is how far a node's bring-up has come.
type NodeState uint8

// The states, in their order on the wire.
const (
	Configuring NodeState = iota
	Ready
	Failed
)

func (s NodeState) String() string { return [...]string{"configuring", "ready", "failed"}[s] }

// With these limits a signed summary is at most 486 bytes. memberlist allows 512.
const (
	maxAddresses     = 16
	maxContainerName = 128
)

// PushPullInterval is how often an idle member of a small cluster trades all summaries with another. They are most of its
// traffic, so this is above memberlist's 30 s.
const PushPullInterval = 35 * time.Second

const (
	summaryVersion = 1
	flagNew        = 1 << 0
	flagServing    = 1 << 1
	flagMasterAPI  = 1 << 2
	// Two bits of the flags hold an EtcdData.
	etcdDataShift, etcdDataMask = 3, 0b11
)

var (
	containerStates = []ContainerState{Unknown, Absent, Stopped, Running}
	containerName   = text.NewPattern(`^([a-zA-Z0-9][a-zA-Z0-9_.-]*)?$`)
	errMalformed    = errors.New("the summary is malformed")
)

type summaryHead struct {
	Version                                           uint8
	Sequence, Assignment                              uint64
	State, Flags, Container, NameLength, AddressCount uint8
}

// Sign encodes s. The signature binds it to one life of one node in one cluster.
func (s Summary) Sign(clusterID string, id Identity, key ed25519.PrivateKey) ([]byte, error) {
	container := slices.Index(containerStates, s.Container.State)
	if container < 0 || len(s.Container.Name) > maxContainerName || len(s.Addresses) > maxAddresses {
		return nil, fmt.Errorf("cannot sign a summary with container %+v and %d addresses", s.Container, len(s.Addresses))
	}
	head := summaryHead{summaryVersion, s.Sequence, s.Assignment, uint8(s.State), 0, uint8(container),
		uint8(len(s.Container.Name)), uint8(len(s.Addresses))}
	head.Flags = uint8(s.EtcdData&etcdDataMask) << etcdDataShift
	if s.New {
		head.Flags |= flagNew
	}
	if s.MasterAPI {
		head.Flags |= flagMasterAPI
	}
	if s.Serving {
		head.Flags |= flagServing
	}
	body, err := binary.Append(nil, binary.BigEndian, head)
	if err != nil {
		return nil, err
	}
	body = append(body, s.Container.Name...)
	for _, address := range s.Addresses {
		body = append(append(body, byte(address.BitLen()/8)), address.AsSlice()...)
	}
	return append(body, ed25519.Sign(key, signedText(clusterID, id, body))...), nil
}

func signedText(clusterID string, id Identity, body []byte) []byte {
	return append(fmt.Appendf(nil, "muster summary\x00%s\x00%s\x00", clusterID, id), body...)
}

// VerifySummary reports whether the node with this key signed the summary.
func VerifySummary(signed []byte, clusterID string, id Identity, key ed25519.PublicKey) bool {
	end := len(signed) - ed25519.SignatureSize
	return end > 0 && len(key) == ed25519.PublicKeySize && ed25519.Verify(key, signedText(clusterID, id, signed[:end]), signed[end:])
}

// ParseSummary decodes a signed summary without checking its signature. Bytes after the addresses are for later versions.
func ParseSummary(signed []byte) (Summary, error) {
	body := signed[:max(0, len(signed)-ed25519.SignatureSize)]
	var head summaryHead
	size, err := binary.Decode(body, binary.BigEndian, &head)
	if err != nil || head.Version != summaryVersion || NodeState(head.State) > Failed || int(head.Container) >= len(containerStates) ||
		head.NameLength > maxContainerName || head.AddressCount > maxAddresses || int(head.NameLength) > len(body)-size {
		return Summary{}, errMalformed
	}
	name, body := body[size:size+int(head.NameLength)], body[size+int(head.NameLength):]
	if !containerName.Match(name) {
		return Summary{}, errMalformed
	}
	s := Summary{
		Sequence: head.Sequence, Assignment: head.Assignment, State: NodeState(head.State),
		New: head.Flags&flagNew != 0, Serving: head.Flags&flagServing != 0, MasterAPI: head.Flags&flagMasterAPI != 0,
		Container: NodeContainer{Name: string(name), State: containerStates[head.Container]},
		EtcdData:  EtcdData(head.Flags>>etcdDataShift) & etcdDataMask,
	}
	for range head.AddressCount {
		if len(body) == 0 || int(body[0]) >= len(body) {
			return Summary{}, errMalformed
		}
		end := 1 + int(body[0])
		address, ok := netip.AddrFromSlice(body[1:end])
		if !ok {
			return Summary{}, errMalformed
		}
		s.Addresses, body = append(s.Addresses, address), body[end:]
	}
	return s, nil
}

// AddressesOn gives the summary's addresses their networks' names. One that is on none of them is left out.
func (s Summary) AddressesOn(networks []Network) map[string]netip.Addr {
	named := make(map[string]netip.Addr, len(s.Addresses))
	for _, network := range networks {
		if at := slices.IndexFunc(s.Addresses, network.CIDR.Contains); at >= 0 {
			named[network.Name] = s.Addresses[at]
		}
	}
	return named
}
