package daemon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// namedLosses returns the ids of the losses that a command stands for by itself: the servers that it names, and what was agreed
// before. A volume or an address is never among the former.
func namedLosses(changes []plan.Change, doomed []string) (ids []string) {
	agreed := plan.SetOf(doomed)
	for _, c := range changes {
		if c.Destructive && (c.Kind == plan.Server || agreed[c.ID]) { // checkOnlyAsked has refused any other server
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// allowedLosses returns the ids of what an approval agrees to lose. It leaves out the optional changes that it does not cover.
func allowedLosses(p client.Plan, approval client.Approval) (doomed []string, err error) {
	named := plan.SetOf(p.Named)
	var refused []string
	for _, c := range p.Destructive() {
		switch {
		case approval.AllowDelete, approval.AllowNamed && named[c.ID]:
			doomed = append(doomed, c.ID)
		case !c.Optional:
			refused = append(refused, c.String())
		}
	}
	if len(refused) > 0 {
		return nil, api.WithKind(client.ErrConsentNeeded, fmt.Errorf("the plan deletes or replaces %s, and that was not allowed", strings.Join(text.Abridge(refused, 8), ", ")))
	}
	return doomed, nil
}

// withOnly returns the proposal without the optional changes that are not doomed, nor what follows from them.
func (p *proposal) withOnly(doomed []string) *proposal {
	agreed := plan.SetOf(doomed)
	_, declined := plan.Split(p.view.Changes, func(c plan.Change) bool { return c.Optional && !agreed[c.ID] })
	if len(declined) == 0 {
		return p
	}
	reduced := *p
	reduced.Changes = slices.DeleteFunc(slices.Clone(p.Changes), func(shown client.Change) bool {
		return slices.ContainsFunc(declined, func(c plan.Change) bool { return c.Kind == shown.Kind && c.Name == shown.Name && c.ID == shown.ID })
	})
	reduced.epoch = -1 // its survey still calls for them
	return &reduced
}
