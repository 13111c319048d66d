package fleet

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

type progress struct {
	done, total, failed int
	doing               []string
}

// Journal records an approved plan's run in the fleet.
type Journal struct {
	*Fleet
	// Make returns what a node's server starts from.
	Make func(wire.Identity, *cluster.Role) (provider.Boot, error)
	// Agent is the id of the release that Make's user-data names.
	Agent string
	// Stopping reports whether the run is being cancelled, which is no node's failure.
	Stopping func() bool
}

var _ apply.Journal = Journal{}

// Surveyed implements apply.Journal.
func (j Journal) Surveyed(view apply.View) error {
	_, existing := view.Resources()
	found := map[plan.Key]string{}
	for _, resource := range slices.Backward(existing) {
		found[resource.Key] = resource.ID
	}
	j.locked(func() {
		for key := range j.known {
			j.know(key, found[key])
		}
		for key, id := range found {
			j.know(key, id)
		}
		// A round starts only when nothing in this run has failed, so an error here is an earlier run's.
		for _, n := range j.roster.Nodes() {
			if n.CloudError != "" {
				n.CloudError = ""
				j.touch(n)
			}
		}
		j.progress.total = j.progress.done + len(view.Changes)
		j.observe(view, j.roster.Nodes()...)
		j.publishHosts()
	})
	return j.Save()
}

// Observe takes in a survey that belongs to no plan.
func (f *Fleet) Observe(survey provider.Survey) {
	f.locked(func() { f.observe(survey, f.roster.Nodes()...) })
}

func (f *Fleet) know(key plan.Key, id string) {
	if f.known[key] == id {
		return
	}
	f.dirtyKeys[key] = true
	if f.known[key] = id; id == "" {
		delete(f.known, key)
	}
}

// observe takes in what the cloud holds for these nodes, and removes those that are unwanted and have no server left.
func (f *Fleet) observe(survey provider.Survey, nodes ...*roster.Node) {
	news := f.balancer != survey.Balancer()
	f.balancer = survey.Balancer()
	for _, n := range nodes {
		machine := survey.Server(n.Name)
		machine.Addresses, machine.Fault = maps.Clone(machine.Addresses), text.Line(machine.Fault, 500)
		switch {
		case n.Adopted: // no cloud speaks for it
			continue
		case !n.Wanted() && machine.ServerID == "" && !f.awaitsRemoval(n):
			news = news || isNamed(n)
			f.hangUp(n)
			n.Remove()
		case !reflect.DeepEqual(machine, n.Server):
			if !maps.Equal(machine.Addresses, n.Server.Addresses) {
				f.hosts.stale, news = true, news || isNamed(n)
			}
			n.SetMachine(machine, time.Now())
			f.roster.NoteAddresses(n)
			f.links[n.Name].refresh()
		default:
			continue
		}
		f.touch(n)
	}
	if news && f.buildNames() {
		f.refreshAll()
	}
	f.announce()
}

// Boot implements apply.Journal. The generation is on disk before any server carries its token.
func (j Journal) Boot(name string) (provider.Boot, error) {
	var id wire.Identity
	var role *cluster.Role
	j.locked(func() {
		n := j.roster.Node(name)
		if n == nil || !n.Wanted() || n.Adopted {
			return
		}
		before, arrival := n.Generation, j.prepareArrival(n)
		n.Boot(time.Now(), time.Duration(j.desired.Spec().Coordinator.TokenLifetime))
		if n.Generation != before {
			n.Arrival = arrival
			j.hangUp(n)
		}
		id, role = n.Identity(), n.Role
		n.NoteOffer(j.Agent)
		n.Calls = j.desired.Spec().CoordinatorAddress()
		j.touch(n)
		j.announceClient()
	})
	if role == nil {
		return provider.Boot{}, fmt.Errorf("node %s is not wanted", name)
	}
	if err := j.Save(); err != nil {
		return provider.Boot{}, err
	}
	return j.Make(id, role)
}

func describe(task plan.Task) string { return fmt.Sprintf("%s %s", task.Action, task.Key) }

// Started implements apply.Journal.
func (j Journal) Started(task plan.Task) {
	j.locked(func() {
		j.progress.doing = append(j.progress.doing, describe(task))
		if n := j.roster.Node(task.Node); n != nil {
			n.Busy++
		}
		j.announce()
	})
}

// Finished implements apply.Journal.
func (j Journal) Finished(survey provider.Survey, task plan.Task, id string, failure error) error {
	if failure == nil {
		slog.Info("done", "action", task.Action, "kind", task.Kind, "name", task.Name, "id", cmp.Or(id, task.ID))
		j.Events.Add(client.Event{Kind: events.Cloud, Node: task.Node, Message: fmt.Sprintf("%sd %s (%s)", task.Action, task.Key, cmp.Or(id, task.ID))})
	} else if !j.Stopping() {
		j.Events.Add(client.Event{Kind: events.Cloud, Node: task.Node, Message: failure.Error()})
	}
	j.locked(func() {
		if at := slices.Index(j.progress.doing, describe(task)); at >= 0 {
			j.progress.doing = slices.Delete(j.progress.doing, at, at+1)
		}
		deletion := task.Action == plan.Delete
		if failure == nil && (!deletion || !task.Replacing) {
			j.progress.done++
		} else if failure != nil {
			j.progress.failed++
		}
		if !deletion && id != "" {
			j.know(task.Key, id)
		} else if deletion && failure == nil && j.known[task.Key] == task.ID {
			j.know(task.Key, "")
		}

		n := j.roster.Node(task.Node)
		if n == nil {
			j.observe(survey)
			return
		}
		n.Busy--
		if failure != nil && !j.Stopping() {
			n.CloudError = text.Line(failure.Error(), 1000)
			j.touch(n)
		}
		j.observe(survey, n)
	})
	return j.Save()
}
