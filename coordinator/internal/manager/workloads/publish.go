package workloads

import (
	"bytes"
	"slices"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
)

// takeOffers keeps what a node offers, within the limits. It comes once, so it is kept even if the spec has no use for it yet,
// as after a restore.
func takeOffers(live *state.Live, message state.Message) {
	l, n := message.Link, message.Link.Node
	if message.Offers == nil || n.Foreign() {
		return
	}
	l.Offers = map[string][]byte{}
	for name, value := range message.Offers {
		if len(value) > 0 && len(value) <= wire.MaxPublished && len(message.Offers) <= cluster.MaxPublished {
			// Most nodes offer what is kept already, and need no copy of their own.
			if kept := live.Desired.Inputs.Published[n.RoleName][name].Value; bytes.Equal(kept, value) {
				value = kept
			}
			l.Offers[name] = value
		}
	}
	unsettle(live, true)
}

// publishedOf returns the values that the spec's roles publish, as they should now be kept.
func publishedOf(v *state.View, roles census) (all map[string]map[string]desired.Published) {
	for _, role := range v.Desired.Spec().Roles {
		if role.Setup.First.IsSet() && !v.Setups[role.Name].Done {
			continue // a service that is founded afresh must not be joined with the last one's values
		}
		for name := range role.Publish {
			if next := choose(v, roles[role.Name], name, v.Desired.Inputs.Published[role.Name][name]); next.Value != nil {
				all = with(all, role.Name, with(all[role.Name], name, next))
			}
		}
	}
	return all
}

// choose takes a value from one server for as long as that lasts, so that nodes whose files differ do not take turns at it.
func choose(v *state.View, nodes []*roster.Node, name string, kept desired.Published) desired.Published {
	offer := func(n *roster.Node) []byte {
		if l := v.Links[n.Name]; l != nil {
			return l.Offers[name]
		}
		return nil
	}
	preferences := []func(*roster.Node) bool{
		func(n *roster.Node) bool { return n.Identity() == kept.From },
		func(n *roster.Node) bool { return kept.Value != nil && bytes.Equal(offer(n), kept.Value) },
		// The value stays while the node's next server is on its way.
		func(n *roster.Node) bool { return n.Name == kept.From.Node && (offer(n) != nil || n.Ready.IsZero()) },
		func(n *roster.Node) bool {
			l := v.Links[n.Name]
			mayYet := !n.Unreachable && n.Template.Shared().Service().Publish[name] != "" && (l == nil || l.Offers == nil)
			return n.Report.Setup.Part == wire.SetupFirst && (offer(n) != nil || mayYet)
		},
		func(n *roster.Node) bool { return offer(n) != nil },
	}
	for _, preferred := range preferences {
		at := slices.IndexFunc(nodes, preferred)
		if at < 0 {
			continue
		}
		if value := offer(nodes[at]); value != nil {
			return desired.Published{Value: value, From: nodes[at].Identity()}
		}
		break
	}
	return kept
}

func (m *Manager) logPublished(before, after desired.Inputs) {
	for role, values := range after.Published {
		for name, now := range values {
			if !bytes.Equal(before.Published[role][name].Value, now.Value) {
				m.state.Log(now.From.Node, "published %s for role %s", name, role)
			}
		}
	}
}
