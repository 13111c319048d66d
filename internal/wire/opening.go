package wire

import (
	"net/netip"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// EveryRole stands for all of the cluster's nodes among an Opening's Roles. No role of that name can be a source.
const EveryRole = "cluster"

// Opening lets traffic through a node's firewall from some sources. One with none lets in nothing.
type Opening struct {
	Port Traffic `json:"port"`
	// Ranges may connect, and so may the nodes of Roles, whose addresses are in the HostsTable.
	Ranges []netip.Prefix `json:"ranges,omitempty"`
	Roles  []string       `json:"roles,omitempty"`
}

// Traffic is a range of ports or, with no numbers, all of a setting.Protocol.
type Traffic setting.Port

func (t Traffic) String() string {
	if t.To == 0 {
		return t.Protocol
	}
	return setting.Port(t).String()
}

// MarshalText implements encoding.TextMarshaler.
func (t Traffic) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. A number with no slash is a protocol's.
func (t *Traffic) UnmarshalText(text []byte) error {
	if strings.Contains(string(text), "/") {
		return (*setting.Port)(t).UnmarshalText(text)
	}
	var protocol setting.Protocol
	err := protocol.UnmarshalText(text)
	*t = Traffic{Protocol: string(protocol)}
	return err
}
