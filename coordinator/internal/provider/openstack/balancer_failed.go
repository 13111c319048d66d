package openstack

import (
	"fmt"
	"slices"

	"github.com/muster/muster/coordinator/internal/plan"
)

// A load balancer in ERROR takes no change but its deletion, yet often goes on serving. So it stays until the operator agrees.

var partKinds = []string{kindListener, kindPool, kindMonitor, kindMember}

// spareFailed takes a load balancer in ERROR out of the plan with all its parts, unless it is offered or agreed to.
func (k *balancerKind) spareFailed(b *balancer) {
	kept := k.found.kept[b.key]
	if kept == nil || !kept.Tolerable {
		return
	}
	if !slices.ContainsFunc(k.changes(), func(c plan.Change) bool { return c.Optional && c.ID == kept.ID }) {
		return // the spec calls for another, or for none
	}
	note := fmt.Sprintf("The load balancer %s (%s) is in ERROR, and may still be serving. "+
		"Until it is mended, its members do not follow the nodes. The cloud's administrator can fail it over; "+
		"muster apply --allow-delete replaces it and keeps its address, %s.", b.Name, kept.ID, kept.address)
	if kept.obstacle != nil {
		note += fmt.Sprintf(" But %v.", kept.obstacle)
	}
	k.warnings = append(k.warnings, note)

	isPart := func(o *object) bool { return slices.Contains(partKinds, o.Kind) && slices.Contains(o.holds, kept.ID) }
	if kept.obstacle == nil && (k.request.OfferOptional || slices.Contains(k.request.Deletions, kept.ID)) {
		for _, o := range k.found.existing {
			if o.Kind == kindMember && isPart(o) {
				o.Needs = nil // it goes with the load balancer, which need not wait for a node's turn
			}
		}
		return
	}
	k.wanted.all = slices.DeleteFunc(k.wanted.all, func(w *want) bool { return w.Key == b.key || b.parts[w.Key] })
	for _, o := range k.found.existing {
		if (o == kept || isPart(o)) && k.found.kept[o.Key] == o {
			o.Broken, o.Unfinished = "", ""
			k.wanted.add(o.Key)
		}
	}
}
