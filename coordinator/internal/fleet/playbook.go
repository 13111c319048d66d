package fleet

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/cluster"
)

// Run is one playbook to run.
type Run struct {
	Playbook inventory.Playbook `json:"playbook"`
	// Installs are the hosts that it installs, each in the life that it has now.
	Installs []wire.Identity `json:"installs"`
	// Inventory is a YAML file.
	Inventory []byte `json:"inventory"`
}

// Runs are what "muster playbook" has to do.
type Runs struct {
	Runs       []Run  `json:"runs"`
	KnownHosts []byte `json:"knownHosts"`
}

// Playbooks returns the playbooks that would install the new hosts. With begin, those hosts are pending from then on:
// they stay new whatever they come to report, until Installed.
func (f *Fleet) Playbooks(ctx context.Context, o inventory.Options, begin bool) (Runs, error) {
	f.awaitCertainty(ctx)
	result := Runs{Runs: []Run{}}
	var runs []inventory.Run
	var err error
	f.locked(func() {
		var hosts []inventory.Host
		if hosts, err = f.inventoryHosts(false); err == nil {
			err = f.checkAllKnown()
		}
		if err != nil {
			return
		}
		runs = inventory.Runs(f.desired.Spec(), hosts, o)
		for _, run := range runs {
			installs := []wire.Identity{}
			for _, name := range run.Installs {
				n := f.roster.Node(name)
				if installs = append(installs, n.Identity()); begin {
					n.Pending = n.Newness()
					f.touch(n)
				}
			}
			result.Runs = append(result.Runs, Run{Playbook: run.Playbook, Installs: installs})
		}
	})
	if err != nil {
		return Runs{}, err
	}
	for i, run := range runs {
		if result.Runs[i].Inventory = run.Inventory.YAML(); i == 0 {
			result.KnownHosts = run.Inventory.KnownHostsFile()
		}
	}
	return result, f.Save()
}

// checkAllKnown refuses to guess: an install on a cluster that only looks empty would wreck it.
func (f *Fleet) checkAllKnown() error {
	var unknown []string
	for _, n := range f.roster.Nodes() {
		if !n.Wanted() || (n.Kind != cluster.Master && n.Kind != cluster.Worker) {
			continue
		}
		switch status := f.status(n); {
		case n.Unreachable || n.InDoubt():
			unknown = append(unknown, n.Name+" is not being heard")
		case status.Container.State == wire.Unknown:
			unknown = append(unknown, "Docker does not answer on "+n.Name)
		case status.New && status.Phase != roster.Ready:
			unknown = append(unknown, fmt.Sprintf("%s is new, and %s", n.Name, status.Phase))
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("no playbook runs while a node's state is unknown; see muster why NODE:\n  %s", strings.Join(text.Abridge(unknown, 20), "\n  "))
	}
	return nil
}

// Installed ends the pending state of hosts whose playbook has succeeded.
func (f *Fleet) Installed(hosts []wire.Identity) error {
	f.locked(func() {
		for _, id := range hosts {
			if n := f.roster.Living(id); n != nil {
				n.Pending = roster.Newness{}
				f.touch(n)
			}
		}
	})
	return f.Save()
}
