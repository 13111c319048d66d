package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/cluster"
)

// Inventory fails, unless allowPartial, when a wanted node has not reported the addresses that the inventory needs.
func (f *Fleet) Inventory(ctx context.Context, allowPartial bool) (*inventory.Inventory, error) {
	f.awaitCertainty(ctx)
	var spec *cluster.Spec
	var hosts []inventory.Host
	var lacking []string
	f.locked(func() {
		if !f.desired.Live() {
			return
		}
		spec = f.desired.Spec()
		for _, n := range f.roster.Nodes() {
			if !n.Wanted() {
				continue
			}
			if status := f.status(n); !n.Reported() {
				lacking = append(lacking, fmt.Sprintf("%s has never reported (it is %s)", n.Name, status.Phase))
			} else if network := n.Unaddressed(); network != "" {
				lacking = append(lacking, fmt.Sprintf("%s has no address on %s", n.Name, network))
			} else {
				hosts = append(hosts, inventory.Host{Name: n.Name, Role: n.Role, Addresses: status.Addresses, FloatingIP: status.FloatingIP,
					Container: status.Container, New: status.New && !n.InDoubt(), Unreachable: n.Unreachable})
			}
		}
	})
	if spec == nil {
		return nil, ErrNoCluster
	}
	if len(lacking) > 0 && !allowPartial {
		return nil, fmt.Errorf("the inventory is not whole; see muster why NODE, or pass --allow-partial:\n  %s", strings.Join(text.Abridge(lacking, 20), "\n  "))
	}
	return inventory.Build(spec, hosts), nil
}

// awaitCertainty gives the nodes a moment after a restart of the daemon: one that was new may have been installed meanwhile.
func (f *Fleet) awaitCertainty(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, roster.Grace+2*time.Second)
	defer cancel()
	for ctx.Err() == nil {
		var doubt bool
		var changed <-chan struct{}
		f.locked(func() {
			doubt, changed = slices.ContainsFunc(f.roster.Nodes(), func(n *roster.Node) bool { return n.Wanted() && n.InDoubt() }), f.changed
		})
		if !doubt {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
