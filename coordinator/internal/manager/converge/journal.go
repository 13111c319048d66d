package converge

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/cloud"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

var errStopped = errors.New("the run has been stopped")

// journal records one run in the state. It implements apply.Journal.
type journal struct {
	*Manager
	run  *state.Run
	spec desired.State
	// agent is the release that user-data names.
	agent release.Release
	// stopped reports whether the run is being cancelled, which is no node's failure.
	stopped func() bool
}

// waits reports whether a change has to wait for its node's turn, or for it to unmount a volume.
func (j *journal) waits(c plan.Change) bool {
	return state.Read(j.State, func(v *state.View) bool {
		n := v.Roster.Node(c.Node)
		if n == nil {
			return false
		}
		if c.Means == plan.Resize { // whatever the orders are, as only a turn confirms it
			return !n.Turn.Resizing()
		}
		if n.Turn.Stage == rollout.Cloud {
			return false
		}
		order := v.Order(n)
		if n.Turn.Resizing() {
			order = nil
		}
		return (order != nil && order.Holds(c)) || takesVolumeInUse(n, c)
	})
}

func (j *journal) Known() map[plan.Key]string {
	return state.Read(j.State, func(v *state.View) map[plan.Key]string { return maps.Clone(v.Known) })
}

func (j *journal) Surveyed(view apply.View) (err error) {
	_, existing := view.Resources()
	found := map[plan.Key]string{}
	for _, resource := range slices.Backward(existing) {
		found[resource.Key] = resource.ID
	}
	j.State.Observe(func(live *state.Live) {
		if j.stopped() {
			err = errStopped
			return
		}
		for key := range live.Known {
			// The name of a node's resource starts with the node's.
			if node, _, _ := strings.Cut(key.Name, "/"); view.Covers(node) {
				live.Know(key, found[key])
			}
		}
		for key, id := range found {
			live.Know(key, id)
		}
		// A round starts only when nothing in this run has failed, so an error here is an earlier run's.
		for _, n := range live.Roster.Nodes() {
			if n.CloudError != "" {
				n.CloudError = ""
				live.Touch(n)
			}
		}
		j.run.Progress.Total = j.run.Progress.Done + len(view.Changes)
		cloud.RecordView(live, view)
		live.Readdressed(nil)
	})
	if err != nil {
		return err
	}
	return j.State.Save()
}

// Boot has the generation on disk before any server carries its token.
func (j *journal) Boot(name string) (provider.Boot, error) {
	var id wire.Identity
	var role *cluster.Role
	var template *desired.Template
	agent := j.agent.Agent().ID()
	err := j.State.Update(func(tx *state.Tx) error {
		n := tx.Roster.Node(name)
		switch {
		case j.stopped() || tx.Run != j.run:
			return errStopped
		case n == nil || !n.Wanted() || n.Adopted:
			return fmt.Errorf("node %s is not wanted", name)
		}
		before, arrival := n.Generation, j.Arrival(tx, n)
		if tx.Secrets.Tokens[n.Identity().String()] != "" && n.PublicKey == nil {
			n.Spent = true // no new server gets a token from before the root was rotated
		}
		n.Boot(time.Now(), tx.TokenLifetime())
		if n.Generation != before {
			n.Arrival = arrival
		}
		if !slices.Contains(n.Offered, agent) {
			n.Offered = append(slices.Clone(n.Offered), agent)
		}
		n.Calls, n.Standbys = tx.Desired.Spec().CoordinatorAddress(), tx.Desired.Spec().StandbyAddresses()
		if config := n.Latest.FirstBoot; config != nil {
			n.FirstBoot.Config = config.Digest
		}
		id, role, template = n.Identity(), n.Role, n.Latest
		return nil
	})
	if err != nil {
		return provider.Boot{}, err
	}
	return j.Cloud.Boot(j.spec.Bundle, id, role, template, j.agent)
}

func describe(task plan.Task) string { return fmt.Sprintf("%s %s", task.Verb(), task.Key) }

func (j *journal) Started(task plan.Task) {
	j.State.Observe(func(live *state.Live) {
		j.run.Progress.Doing = append(j.run.Progress.Doing, describe(task))
		if n := live.Roster.Node(task.Node); n != nil {
			n.CloudTasks++
		}
		live.Announce()
	})
}

func (j *journal) Finished(survey provider.Survey, task plan.Task, id string, failure error) error {
	j.log(task, cmp.Or(id, task.ID), failure)
	j.State.Observe(func(live *state.Live) {
		progress, deletion := &j.run.Progress, task.Action == plan.Delete
		if at := slices.Index(progress.Doing, describe(task)); at >= 0 {
			progress.Doing = slices.Delete(progress.Doing, at, at+1)
		}
		if failure != nil {
			progress.Failed++
		} else if !deletion || !task.Replacing {
			progress.Done++
		}
		if !deletion && id != "" {
			live.Know(task.Key, id)
		} else if deletion && failure == nil && live.Known[task.Key] == task.ID {
			live.Know(task.Key, "")
		}

		n := live.Roster.Node(task.Node)
		if n == nil {
			cloud.Record(live, survey)
			return
		}
		n.CloudTasks = max(0, n.CloudTasks-1) // it may have been removed, and wanted again, meanwhile
		if failure != nil && !j.stopped() {
			n.CloudError = text.Line(failure.Error(), 1000)
			live.Touch(n)
		}
		// This run's survey cannot show that a node which a later plan has dropped is gone: a cancelled create may still land.
		if n.Wanted() || !j.stopped() {
			cloud.Record(live, survey, n)
		}
	})
	return j.State.Save()
}

func pastTense(task plan.Task) string {
	if task.Means == plan.Rebuild {
		return "rebuilt"
	}
	return task.Verb() + "d"
}

func (j *journal) log(task plan.Task, id string, failure error) {
	event := client.Event{Kind: events.Cloud, Node: task.Node}
	switch {
	case failure == nil && id == "": // the provider found no use for it after all
		return
	case failure == nil:
		slog.Info("done", "action", task.Verb(), "kind", task.Kind, "name", task.Name, "id", id)
		event.Message = fmt.Sprintf("%s %s (%s)", pastTense(task), task.Key, id)
	case j.stopped():
		return
	default:
		event.Message = failure.Error()
	}
	j.State.Events.Add(event)
}
