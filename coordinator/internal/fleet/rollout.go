package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/rollout"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func (f *Fleet) rolloutNode(n *roster.Node, roles map[string]*cluster.Role, now time.Time) rollout.Node {
	view := rollout.Node{Name: n.Name, Role: roles[n.RoleName], Quorum: n.Kind == setting.Master, Adopted: n.Adopted,
		Enrolled: n.MayBeEnrolled() || n.Vanished, Unheard: n.Unheard(),
		Connected: n.Connected, HasServer: n.Server.ServerID != "", Behind: n.Behind(), Order: f.orderOf(n), Turn: n.Turn,
		Joined: n.Joined, MemberIndex: n.EtcdIndex}
	view.Health, view.Trouble = n.Health(f.work.Pending, now)
	if view.Health == rollout.Failed && n.Summary.State == wire.Failed {
		explainFailure(&view, n)
	}
	view.Outdated, view.Upgrading = n.Outdated(f.desired.Agent), n.Upgrading()
	view.NeedsUpgrade = n.NeedsUpgrade()
	if n.AwaitsRestore() {
		view.Requested = append(view.Requested, rollout.OpRestoreDrift)
	}
	view.Rebooting = n.RebootingInTurn(now)
	if failure := n.UpgradeFailure(); failure != "" {
		view.AgentFailure = strings.Join(append([]string{failure}, n.Report.Upgrade.Log...), "\n    ")
	}
	return view
}

// explainFailure tells a node that has met an error from one whose units are only not running.
func explainFailure(view *rollout.Node, n *roster.Node) {
	view.Stopped = n.Report.HasStoppedUnit()
	if n.Report.HasError() || n.CloudError != "" {
		return
	}
	for _, unit := range n.Report.Units {
		if unit.Inactive != "" {
			view.Inactive = append(view.Inactive, unit.Name)
		}
	}
	if len(view.Inactive) == 0 && n.Connected {
		// Gossip has overtaken the report.
		view.Health, view.Trouble = rollout.Busy, "it has failed, and has yet to say why"
	}
}

// masterHealth is a master's health, and when a rollout first saw that.
type masterHealth struct {
	health rollout.Health
	since  time.Time
}

// dateHealth sets Since for each master.
func (f *Fleet) dateHealth(nodes []rollout.Node, now time.Time) {
	masters := map[string]masterHealth{}
	for i, n := range nodes {
		if !n.Quorum {
			continue
		}
		last, seen := f.masters[n.Name]
		if !seen || last.health != n.Health {
			last = masterHealth{n.Health, now}
		}
		masters[n.Name], nodes[i].Since = last, last.since
	}
	f.masters = masters
}

// rolloutView has only the nodes that bear on a decision, so an idle fleet costs little.
func (f *Fleet) rolloutView() rollout.Fleet {
	view := rollout.Fleet{Paused: f.work.Paused, CloudBusy: f.work.Pending, CloudError: f.work.Error}
	if f.restore.Unconfirmed {
		return view
	}
	roles, now := rolesOf(f.desired), time.Now()
	for _, n := range f.roster.Nodes() {
		if n.Kind == setting.Master || n.Turn != (rollout.Turn{}) || n.Behind() || n.Outdated(f.desired.Agent) || f.orderOf(n) != nil {
			view.Nodes = append(view.Nodes, f.rolloutNode(n, roles, now))
		}
	}
	f.dateHealth(view.Nodes, now)
	return view
}

// Changed returns a channel that is closed at the next change.
func (f *Fleet) Changed() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changed
}

// Roll takes one decision, stores it, and then gives the released nodes their settings. The hooks and the cloud are the caller's.
func (f *Fleet) Roll() (rollout.Decision, error) {
	f.writing.Lock()
	defer f.writing.Unlock()
	var d rollout.Decision
	var work store.Work
	var extra store.Contents
	before := map[*roster.Node]roster.Record{}
	f.locked(func() {
		d, work = rollout.Decide(f.rolloutView(), time.Now()), f.work
		change := func(name string) *roster.Node {
			n := f.roster.Node(name)
			if _, noted := before[n]; !noted {
				before[n], f.dirtyNodes[n] = n.Record, true
			}
			return n
		}
		for name, turn := range d.Turns {
			n := change(name)
			n.Turn, n.Joined = turn, n.Joined || (n.Kind == setting.Master && turn.Committed())
		}
		for _, name := range d.Given(rollout.OpSettings) {
			n := change(name)
			n.Settings = n.Latest.Version
		}
		for _, name := range d.Given(rollout.OpUpgrade) {
			change(name).Agent = f.desired.Agent
		}
	})
	if d.WakeCloud {
		work.Pending, work.Error, extra.Work = true, "", &work
	}
	var err error
	if len(before) > 0 {
		err = f.write(extra)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		for n, record := range before {
			n.Turn, n.Settings, n.Agent = record.Turn, record.Settings, record.Agent
		}
		return rollout.Decision{}, err
	}
	if d.WakeCloud {
		f.work, f.progress = work, progress{}
	}
	for _, name := range d.Given(rollout.OpSettings) {
		n := f.roster.Node(name)
		n.Follow(n.Latest)
		f.links[name].refresh()
	}
	for _, name := range d.Given(rollout.OpUpgrade) {
		n := f.roster.Node(name)
		n.Follow(n.Template)
		f.links[name].refresh()
	}
	if d.Status.Message != f.rollout.Message {
		f.Events.Add(client.Event{Kind: events.Daemon, Message: cmp.Or(d.Status.Message, "the rollout is done")})
	}
	if len(before) > 0 || d.Status.Message != f.rollout.Message {
		f.announce()
	}
	f.rollout = d.Status
	return d, nil
}

// Pause keeps further batches from starting, or lets them go on and tries again where the rollout stopped.
func (f *Fleet) Pause(paused bool) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	state, work := f.Desired()
	if !state.Live() {
		return ErrNoCluster
	}
	work.Paused = paused
	if err := f.write(store.Contents{Work: &work}); err != nil {
		return err
	}
	f.locked(func() {
		f.work = work
		for _, n := range f.roster.Nodes() {
			if !paused && n.Turn.Failure != "" {
				n.Turn = n.Turn.Again(time.Now())
				f.touch(n)
			}
		}
		f.rollout = rollout.Decide(f.rolloutView(), time.Now()).Status
		f.announce()
	})
	return f.write(store.Contents{})
}

// HookRequest returns what runs a hook, or nil when the turn has moved on.
func (f *Fleet) HookRequest(call rollout.HookCall) *wire.HookRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.roster.Node(call.Node)
	if n == nil || n.Turn != call.Turn || f.templates.Latest[n.RoleName] == nil {
		return nil
	}
	view, spec := f.rolloutNode(n, rolesOf(f.desired), time.Now()), f.desired.Spec()
	hook := view.Hook(call.Turn.Stage)
	request := &wire.HookRequest{Name: string(call.Turn.Stage), Script: []byte(hook.Command), Timeout: cmp.Or(hook.Timeout, view.Role.StepTimeout)}
	if hook.File != "" {
		request.Script, _ = text.Saved(f.desired.Bundle.Files[hook.File]) // the plan has refused what is not text
	}
	var peers []string
	for _, peer := range f.roster.Nodes() {
		if peer != n && peer.Kind == setting.Master && peer.MayBeEnrolled() {
			if address := cmp.Or(peer.Server.Addresses[spec.ServiceNetwork], peer.Server.Addresses[spec.Primary().Name]); address.IsValid() {
				peers = append(peers, address.String())
			}
		}
	}
	request.Env = slices.Concat(f.templates.Latest[n.RoleName].For(n.Particulars()).Variables(n.Name, &wire.Directory{Addresses: n.Server.Addresses}),
		[]string{"MUSTER_HOOK=" + request.Name, fmt.Sprint("MUSTER_ETCD_INDEX=", n.EtcdIndex), "MUSTER_MASTERS=" + strings.Join(peers, " ")})
	return request
}

// HookEnded moves a turn on, or stops it with a failure, unless it has changed since the hook was called.
// A turn moves on only if that can be stored. Otherwise it can still step back, and its hook is called again.
func (f *Fleet) HookEnded(call rollout.HookCall, output []string, failure error) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	var moved *roster.Node
	var next rollout.Turn
	f.locked(func() {
		n := f.roster.Node(call.Node)
		if n == nil || n.Turn != call.Turn {
			return
		}
		if failure == nil {
			moved, next = n, rollout.After(n.Turn, time.Now())
			n.Turn = next
			f.Events.Add(client.Event{Kind: events.Daemon, Node: n.Name, Message: fmt.Sprintf("its %s hook ran on %s, with exit status 0: %s",
				call.Turn.Stage, call.On, cmp.Or(strings.Join(output, " | "), "no output"))})
		} else {
			n.Turn.Failure = strings.Join(append([]string{fmt.Sprintf("its %s hook failed on %s: %v", call.Turn.Stage, call.On, failure)},
				output[max(0, len(output)-maxHookLines):]...), "\n    ")
		}
		f.touch(n)
	})
	err := f.write(store.Contents{})
	if err != nil && moved != nil {
		f.locked(func() {
			if moved.Turn == next {
				moved.Turn = call.Turn
				f.touch(moved)
			}
		})
	}
	return err
}

const maxHookLines = 20
