package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/inventory"
	"github.com/muster/muster/coordinator/internal/profile/openshift"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// Playbooks returns the playbooks that would install the new hosts. With begin, those hosts are pending from then on:
// they stay new whatever they come to report, until Installed.
func (f *Fleet) Playbooks(ctx context.Context, o inventory.Options, begin bool) (api.Runs, error) {
	f.awaitCertainty(ctx)
	result := api.Runs{Runs: []api.Run{}}
	var runs []openshift.Run
	var err error
	f.locked(func() {
		var hosts []openshift.Host
		if hosts, err = f.inventoryHosts(false); err == nil {
			err = f.checkAllKnown()
		}
		if err != nil {
			return
		}
		runs, err = openshift.Runs(f.desired.Spec(), hosts, o)
		for _, run := range runs {
			result.Runs = append(result.Runs, api.Run{Playbook: string(run.Playbook), Installs: f.installsOf(run, runs[len(runs)-1])})
		}
		if begin {
			f.makePending(runs)
		}
	})
	if err != nil {
		return api.Runs{}, err
	}
	for i, run := range runs {
		if result.Runs[i].Inventory = run.Inventory.YAML(); i == 0 {
			result.KnownHosts = run.Inventory.KnownHostsFile()
		}
	}
	return result, f.Save()
}

// installsOf returns a run's hosts. Only the last of the runs makes members of etcd.
func (f *Fleet) installsOf(run, last openshift.Run) []api.Install {
	installs := []api.Install{}
	for _, name := range run.Installs {
		follows := run.Playbook != last.Playbook && slices.Contains(last.EtcdMembers, name)
		installs = append(installs, api.Install{Identity: f.roster.Node(name).Identity(), EtcdFollows: follows})
	}
	return installs
}

func (f *Fleet) makePending(runs []openshift.Run) {
	f.recordEtcdMembers()
	for _, run := range runs {
		for _, name := range run.Installs {
			n := f.roster.Node(name)
			n.Pending = n.Newness()
			n.Pending.Etcd = slices.Contains(runs[len(runs)-1].EtcdMembers, name)
			f.touch(n)
		}
	}
}

func (f *Fleet) recordEtcdMembers() {
	for _, n := range f.roster.RecordEtcdMembers() {
		f.touch(n)
	}
}

// prepareArrival records etcd's members before a node gets a new server, and returns that server's Arrival.
func (f *Fleet) prepareArrival(n *roster.Node) int {
	if !n.MayRunEtcd() {
		return 0
	}
	f.recordEtcdMembers()
	return f.roster.NextArrival()
}

// checkAllKnown refuses to guess: an install on a cluster that only looks empty would wreck it.
func (f *Fleet) checkAllKnown() error {
	if f.restore.Unconfirmed {
		return ErrHeld
	}
	var unknown []string
	members := f.roster.EtcdMembers()
	for _, n := range f.roster.Nodes() {
		isNode := n.Kind == setting.Master || n.Kind == setting.Worker
		if !n.Wanted() || (!isNode && !n.MayRunEtcd()) {
			continue
		}
		status := f.status(n)
		isNew := status.New
		if !isNode {
			isNew = !slices.Contains(members, n)
		}
		switch {
		case n.Unreachable || n.InDoubt():
			unknown = append(unknown, n.Name+" is not being heard")
		case isNode && status.Container.State == string(wire.Unknown):
			unknown = append(unknown, "Docker does not answer on "+n.Name)
		case isNew && status.Phase != client.Ready:
			unknown = append(unknown, fmt.Sprintf("%s is new, and %s", n.Name, status.Phase))
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("no playbook runs while a node's state is unknown; see muster why NODE:\n  %s", strings.Join(text.Abridge(unknown, 20), "\n  "))
	}
	return nil
}

// Installed ends the pending state of hosts whose playbook has succeeded. A new master stays new to etcd until its own has.
func (f *Fleet) Installed(installs []api.Install) error {
	f.locked(func() {
		for _, install := range installs {
			n := f.roster.Living(install.Identity)
			if n == nil {
				continue
			}
			if n.Pending.Etcd && !install.EtcdFollows {
				n.Etcd = roster.EtcdInstalled
			}
			n.Pending = roster.Newness{Etcd: n.Pending.Etcd && install.EtcdFollows}
			f.touch(n)
		}
	})
	return f.Save()
}
