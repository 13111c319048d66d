package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// Opening is an entry of a role's ports. It needs Port or Protocol.
type Opening struct {
	// Port is written as 80, 53/udp, 9899/sctp or 30000-32767/tcp. Without it, all of the protocol is open.
	Port setting.Port `json:"port,omitzero" shorthand:"true"`
	// Protocol is all, a name such as tcp, udp, sctp, icmp, vrrp, esp, gre or ipip, or a number from 1 to 255. Only tcp, udp and sctp
	// have ports. Default: tcp, or what follows the slash in Port.
	Protocol setting.Protocol `json:"protocol,omitempty"`
	// From has up to 64 sources that may connect: roles, ranges, addresses, cluster or anywhere. Default: the cluster and ingress.node
	// in the security groups, and anywhere in the node's firewall.
	From []PortSource `json:"from,omitzero" public:"true"`
}

// IPProtocol returns the protocol, whichever key gives it.
func (o Opening) IPProtocol() setting.Protocol {
	return cmp.Or(o.Protocol, setting.Protocol(o.Port.Protocol))
}

// IsPlain reports whether the entry is a port and no more.
func (o Opening) IsPlain() bool { return o.From == nil && o.Protocol == "" }

// String returns the entry as a plan shows it.
func (o Opening) String() string {
	traffic := string(o.Protocol)
	if o.Port != (setting.Port{}) {
		traffic = o.Port.String()
	}
	var from []string
	for _, source := range o.From {
		from = append(from, string(source))
	}
	if from == nil {
		return traffic
	}
	return traffic + " from " + strings.Join(from, ", ")
}

// foldProtocol moves Protocol into Port, whose text is given, so that a port has one stored form. It leaves a conflict for the check.
func (o *Opening) foldProtocol(port string) {
	if o.Port.To != 0 && o.Protocol.HasPorts() && (!strings.Contains(port, "/") || o.Port.Protocol == string(o.Protocol)) {
		o.Port.Protocol, o.Protocol = string(o.Protocol), ""
	}
}

// openingKeys is an Opening without its methods.
type openingKeys Opening

// MarshalJSON implements json.Marshaler. A plain entry is text, as the first release stored it.
func (o Opening) MarshalJSON() ([]byte, error) {
	if o.IsPlain() {
		return json.Marshal(o.Port)
	}
	return json.Marshal(openingKeys(o))
}

// UnmarshalJSON implements json.Unmarshaler. It refuses an unknown key, as a misspelt "from" would let in more than was meant.
func (o *Opening) UnmarshalJSON(data []byte) error {
	*o = Opening{}
	if !bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, &o.Port)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode((*openingKeys)(o)); err != nil {
		return fmt.Errorf("cannot read an entry of ports: %w", err)
	}
	var written struct{ Port string }
	err := json.Unmarshal(data, &written)
	o.foldProtocol(written.Port)
	return err
}

// Openings returns a role's ports, then those that other keys imply. The security groups and the node's firewall both open them.
func (s *Spec) Openings(role *Role) []Opening {
	return append(slices.Clone(role.Ports), s.impliedPorts(role)...)
}

// IsSource reports whether any role lets this one in by its name.
func IsSource(s *Spec, role *Role) bool {
	names := func(o Opening) bool { return slices.ContainsFunc(o.From, PortSource(role.Name).is) }
	return !SourceCluster.is(PortSource(role.Name)) && !SourceAnywhere.is(PortSource(role.Name)) && anyOpening(s, names)
}

// HasClusterSource reports whether any role lets in the source cluster.
func HasClusterSource(s *Spec) bool {
	return anyOpening(s, func(o Opening) bool { return slices.ContainsFunc(o.From, SourceCluster.is) })
}

func anyOpening(s *Spec, test func(Opening) bool) bool {
	for i := range s.Roles {
		if slices.ContainsFunc(s.Openings(&s.Roles[i]), test) {
			return true
		}
	}
	return false
}

// IsServicePort reports whether an entry is a TCP or UDP port that the node's firewall opens to every address.
func (o Opening) IsServicePort() bool {
	return (o.Port.Protocol == "tcp" || o.Port.Protocol == "udp") && (o.From == nil || slices.ContainsFunc(o.From, SourceAnywhere.is))
}

// Everywhere returns the ranges of all IPv4 and of all IPv6 addresses.
func Everywhere() []netip.Prefix {
	return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}
}
