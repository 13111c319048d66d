package node

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/facts"
	"github.com/muster/muster/agent/internal/firewall"
	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/wire"
)

// warnings returns what is wrong on the node now, and does not keep it from being ready.
func (n *node) warnings(a *wire.Assignment) (warnings []wire.Warning) {
	// An adopted server keeps the name that its owner gave it, and a process node has only the machine's.
	if !n.config.Adopted && n.host.Kind() != wire.Process {
		warnings = checkHostname(n.host, n.config.Identity().Node, a)
	}
	n.locked(func() { warnings = append(warnings, n.firewallWarnings...) })
	return warnings
}

// checkHostname warns unless the host name is the node's name or its FQDN, which are what its peers resolve.
func checkHostname(h host.Host, name string, a *wire.Assignment) []wire.Warning {
	data, err := host.ReadFile(h, "/proc/sys/kernel/hostname")
	if err != nil || len(data) == 0 {
		return nil
	}
	actual, fqdn := strings.TrimSpace(string(data)), a.Hostnames(name)["canonical"]
	if strings.EqualFold(actual, name) || strings.EqualFold(actual, fqdn) {
		return nil
	}
	return []wire.Warning{{
		ID:      "hostname",
		Message: fmt.Sprintf("its host name is %s, not %s or %s", actual, name, fqdn),
		Advice: fmt.Sprintf("see that neither the role's userData nor its Ignition config sets another name; then run "+
			"hostnamectl set-hostname %s on the node, or muster replace %s if a kubelet has registered under the wrong one", name, name),
	}}
}

// filterQuery is nil until the firewall step has opened the ports, and on a node that has no such step.
func filterQuery(a *wire.Assignment, seen facts.Facts, status step.Status) *firewall.Query {
	opened := slices.ContainsFunc(status.Steps, func(s wire.StepReport) bool {
		return s.Name == firewall.StepName && s.State == wire.StepDone
	})
	if !opened {
		return nil
	}
	return &firewall.Query{Ports: a.Ports, Openings: a.Openings, Networks: a.Networks, Addresses: seen.Addresses}
}

func (l *loop) startFilterWatch(q firewall.Query) (func(context.Context) error, error) {
	q.Hosts = &l.hosts
	return func(ctx context.Context) error {
		firewall.Watch(ctx, l.host, q, func(warnings []wire.Warning) {
			l.locked(func() { l.firewallWarnings = warnings })
			l.look.Ring()
		})
		l.locked(func() { l.firewallWarnings = nil })
		return nil
	}, nil
}
