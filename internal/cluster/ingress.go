package cluster

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/internal/setting"
)

// maxIngressPorts is ten times the number of rules that a project may have by default.
const maxIngressPorts = 1000

// Ingress says who may connect from outside the cluster. What it does not name is open to the cluster alone.
type Ingress struct {
	// SSH has the ranges that may use SSH and ping. Default: anywhere.
	SSH []netip.Prefix `json:"ssh,omitempty"`
	// API has the ranges that may reach the masters' API. Default: anywhere.
	API []netip.Prefix `json:"api,omitempty"`
	// Web has the ranges that may reach 80 and 443 on infra nodes. Default: anywhere.
	Web []netip.Prefix `json:"web,omitempty"`
	// Node has the ranges that may reach node ports and every role's own ports. Default: none.
	Node []netip.Prefix `json:"node,omitempty"`
	// Ports has up to 1000 entries, each of which opens a port of one role to ranges.
	Ports []IngressPort `json:"ports,omitempty"`
}

// IngressPort opens a port of one role in the security groups. It does not change the nodes' own firewall.
type IngressPort struct {
	// Role is the name of the role whose nodes have the port.
	Role string `json:"role" public:"true"`
	// Port is written as in a role's ports: 80, 53/udp or 30000-32767/tcp.
	Port setting.Port `json:"port"`
	// From has the ranges that may connect. Anywhere is 0.0.0.0/0 or ::/0.
	From []netip.Prefix `json:"from"`
}

func validateIngress(s *Spec, cloud *OpenStack, p *problems) {
	const path = openStackPath + ".ingress.ports"
	openings := cloud.Ingress.Ports
	if len(openings) > maxIngressPorts {
		p.add(path, "has %d entries, and the limit is %d: join neighbouring ports, as in 8000-8099", len(openings), maxIngressPorts)
		return
	}
	if len(openings) > 0 && cloud.CreateSecurityGroups != nil && !*cloud.CreateSecurityGroups {
		p.add(path, "muster makes no security group to open them in: remove ports, or createSecurityGroups")
	}
	for i, opening := range openings {
		at := itemPath(path, i)
		if opening.Role == "" {
			p.add(at+".role", "is missing; name the role whose nodes have the port")
		} else if !slices.ContainsFunc(s.Roles, func(r Role) bool { return strings.EqualFold(r.Name, opening.Role) }) {
			p.add(at+".role", "there is no role %s: name one of those under roles", quoted(opening.Role))
		}
		if err := new(setting.Port).UnmarshalText([]byte(opening.Port.String())); err != nil {
			p.add(at+".port", "%v", err)
		}
		if len(opening.From) == 0 || slices.ContainsFunc(opening.From, func(r netip.Prefix) bool { return !r.IsValid() }) {
			p.add(at+".from", "needs the ranges that may connect, such as 10.0.0.0/24, or 0.0.0.0/0 for anywhere")
		}
	}
}
