package wire

import (
	"net/netip"

	"github.com/muster/muster/internal/setting"
)

// Opening lets traffic through a node's firewall from some sources.
type Opening struct {
	// Port has no numbers for all of a protocol, and no protocol for all traffic.
	Port setting.Port `json:"port"`
	// Ranges may connect, and so may the nodes of Roles.
	Ranges []netip.Prefix `json:"ranges,omitempty"`
	Roles  []string       `json:"roles,omitempty"`
}
