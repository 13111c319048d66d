package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/text"
)

// hearingTime is long enough for each node to be heard or found unreachable.
const hearingTime = roster.Grace + 2*time.Second

// await returns once no node is awaited, or after hearingTime. awaited is called with the lock held.
func (f *Fleet) await(ctx context.Context, awaited func(*roster.Node) bool) {
	ctx, cancel := context.WithTimeout(ctx, hearingTime)
	defer cancel()
	for {
		var waiting bool
		f.locked(func() { waiting = slices.ContainsFunc(f.roster.Nodes(), awaited) })
		if !waiting || f.Rest(ctx) != nil {
			return
		}
	}
}

// AwaitUplinks gives the nodes of a restored state the time to say which settings they run on.
func (f *Fleet) AwaitUplinks(ctx context.Context) {
	f.await(ctx, func(n *roster.Node) bool { return f.settingsUnreported(n) && !n.Unreachable })
}

// settingsUnreported reports whether a node may run on settings from after a backup, and has no uplink to tell.
func (f *Fleet) settingsUnreported(n *roster.Node) bool {
	l := f.links[n.Name]
	return n.Astray() && n.MayBeEnrolled() && (l == nil || !l.greeted)
}

// checkWhole fails while a list of the restored spec's nodes may not be a list of the cluster's.
func (f *Fleet) checkWhole() error {
	if !f.restore.Unconfirmed {
		return nil
	}
	if !f.surveyed {
		return errors.New("the state comes from a backup, and the cloud has yet to be read: see muster doctor")
	}
	var newer []string
	for _, n := range f.roster.Nodes() {
		if n.Found && !n.Wanted() {
			newer = append(newer, n.Name)
		}
	}
	if len(newer) > 0 {
		return fmt.Errorf("the state comes from a backup that lacks %s: run muster apply with the present file",
			strings.Join(text.Abridge(newer, 8), ", "))
	}
	return nil
}
