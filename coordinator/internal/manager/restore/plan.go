package restore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// listLag is how long OpenStack's lists may take to show the last calls of the daemon that ran before this one.
const listLag = 15 * time.Second

// Scout reads the cloud ahead of a plan. A restored state has no ids of what was made since the backup, and what one list leaves out
// would be made a second time. So it takes two readings to miss a resource, and before a plan that changes servers the lists get
// the time to catch up.
func (m *Manager) Scout(ctx context.Context, next desired.State) error {
	view, err := m.cloud.Look(ctx, next, provider.Scope{})
	if err != nil {
		return err
	}
	if err := m.recogniseAndSave(view); err != nil {
		return err
	}
	changesServers := slices.ContainsFunc(view.Changes, func(c plan.Change) bool { return c.Kind == plan.Server })
	if !changesServers || next.Spec().Provider.OpenStack == nil {
		return nil
	}
	return retry.Sleep(ctx, listLag-time.Since(m.started), nil)
}

// Review adds to a plan what it means for a restored state, beyond what the cloud and the stored spec show.
func (m *Manager) Review(ctx context.Context, next desired.State, templates *desired.Templates, survey provider.Survey,
	shown *client.Plan) error {
	if err := m.recogniseAndSave(survey); err != nil {
		return err
	}
	if next.Live() { // the nodes get the time to say which settings they run on
		m.state.Await(ctx, func(v *state.View, n *roster.Node) bool { return settingsUnreported(v, n) && !n.Unreachable })
	}
	m.state.Observe(func(live *state.Live) {
		live.Change(func(tx *state.Tx) { inferRoles(tx, next) })
		shown.Notes = append(shown.Notes, notesOf(live.Restore)...)
		if len(next.Generated) > 0 {
			shown.Notes = append(shown.Notes, "A secret that was made or rotated since the backup is lost: its nodes get the backup's value, or a new one.")
		}
		reviewNodes(live.View, next, templates, shown)
	})
	return nil
}

func notesOf(r store.Restore) []string {
	taken := r.Taken.UTC().Format(time.DateTime + " MST")
	const restored = "The state comes from a backup of %s. Until a plan is approved, muster changes nothing. Then it rotates the keys."
	notes := []string{fmt.Sprintf(restored, taken)}
	if len(r.Interrupted) > 0 {
		const note = "The backup was in the middle of changing %s. Those turns do not resume, and their hooks may have run."
		notes = append(notes, fmt.Sprintf(note, text.List(r.Interrupted, 8)))
	}
	if len(r.Installing) > 0 {
		const note = "A playbook had begun on %s, and may not have finished. muster now goes by what they report."
		notes = append(notes, fmt.Sprintf(note, text.List(r.Installing, 8)))
	}
	return notes
}

// reviewNodes compares a spec with the nodes that there are now, and with what they run on.
func reviewNodes(v *state.View, next desired.State, templates *desired.Templates, shown *client.Plan) {
	gone := map[string]bool{}
	for _, node := range v.Desired.Nodes() {
		gone[node.Name] = v.WentSinceBackup(node)
	}
	var back []string
	for _, node := range next.Nodes() {
		change := client.Change{Action: string(plan.Update), Kind: "settings", Name: node.Name}
		switch n := v.Roster.Node(node.Name); {
		case gone[node.Name]:
			back = append(back, node.Name)
		case n != nil && settingsUnreported(v, n):
			change.Reason = "it has no uplink, so it may run on others that are newer than this file; it gets the file's once it is back"
		case v.Links[node.Name].Differs(templates.Latest[node.Role.Name].Of(node.Adopted() || (n != nil && n.Foreign())), node.Index):
			change.Reason = "it runs on others, which may be newer than this file"
		}
		if change.Reason != "" {
			shown.Changes = append(shown.Changes, change)
		}
	}
	if len(back) > 0 {
		slices.Sort(back)
		const undo = "%s went after the backup was taken, and would be made again (skipIndexes and a lower count keep a node out)"
		shown.Undoes = append(shown.Undoes, fmt.Sprintf(undo, text.List(back, 8)))
	}
}
