package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// promise is what a check holds the coordinator to. docs/guarantees.md explains each.
type promise string

const (
	noDuplicate promise = "no resource is made twice"
	noLeak      promise = "no resource is left behind"
	noLoss      promise = "nothing is lost that no one agreed to lose"
	noForeign   promise = "nothing foreign is touched"
	neverNew    promise = "no installed node is listed as new"
	noRegress   promise = "no fact goes backwards"
	oneLeader   promise = "only the leader changes the store"
	settles     promise = "the cluster settles"

	keepsQuorum    promise = "no change takes down more of a quorum than its rules allow"
	foundsOnce     promise = "setup.first succeeds once, and before any other setup"
	keepsOrder     promise = "no role begins before those that it comes after"
	keepsServing   promise = "a load balancer sends no client to a node that a rollout has taken down"
	keepsAdditions promise = "nothing that a stranger added is removed"

	runsOnce        promise = "a command or a reboot happens at most once on a node, and its result is true"
	staysStopped    promise = "only the operator starts a stopped node"
	oneSlot         promise = "no two masters hold a slot for an update"
	confirmsHealthy promise = "a resize is confirmed only on a node that is healthy"
)

// newsTakes is how long an install can go unnoticed: the node is cut off just before, and then has to be called unreachable.
const newsTakes = silence + roster.Grace + 2*time.Second

// observations are what the checks remember.
type observations struct {
	// foreign is the cloud before muster ran.
	foreign map[string][]fakecloud.Object
	// askedFor has when the daemon sent the create of each server that came late.
	askedFor map[string]time.Time
	// unlucky is the node for which the cloud may find no host.
	unlucky string
}

// breach keeps the first breach of each promise.
func (w *world) breach(p promise, format string, args ...any) {
	first := false
	w.locked(func() {
		if first = w.broken[p] == ""; first {
			w.broken[p] = fmt.Sprintf(format, args...)
		}
	})
	if first {
		w.note("BROKEN: %s: %s", p, fmt.Sprintf(format, args...))
	}
}

// facts are the highest values so far of numbers that only rise.
type facts map[fact]uint64

type fact struct {
	name string
	of   wire.Identity
}

func (w *world) rises(known facts, f fact, value uint64) {
	var was uint64
	w.locked(func() { was, known[f] = known[f], max(known[f], value) })
	if value < was {
		w.breach(noRegress, "the %s of %s fell from %d to %d", f.name, f.of, was, value)
	}
}

func (w *world) recordRises(known facts, r roster.Record) {
	w.rises(known, fact{"generation", wire.Identity{Node: r.Name}}, r.Generation)
	fromMark := r.Found && r.Signed == nil // a restored daemon has made the record anew from a server in a list
	if !r.Removed && !r.Spent && !fromMark {
		summary, _ := wire.ParseSummary(r.Signed) // without one, the sequence is 0
		w.rises(known, fact{"sequence", wire.Identity{Node: r.Name, Generation: r.Generation}}, summary.Sequence)
	}
}

// checkWrite holds the store to what it has held before, across all lives of the daemon.
func (w *world) checkWrite(changed store.Contents) {
	var spec desired.State
	w.locked(func() {
		w.decided.record(changed)
		spec = w.decided.spec
	})
	// A write has only what differs, so an approval of a backup's own spec shows by its Restore.
	if changed.Work != nil && (changed.Desired != nil || changed.Restore != nil) {
		w.noteApproval(spec.Nodes())
	}
	if changed.Desired != nil {
		w.rises(w.written, fact{name: "stored revision"}, uint64(changed.Desired.Revision))
	}
	for _, record := range changed.Nodes {
		w.recordRises(w.written, record)
	}
}

// noteApproval lets go of the volumes of nodes that the operator has removed. A restore removes none.
func (w *world) noteApproval(nodes []cluster.Node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wanted = map[string]bool{}
	for _, node := range nodes {
		w.wanted[node.Name] = true
	}
	maps.DeleteFunc(w.volumes, func(node, _ string) bool { return !w.wanted[node] })
	for i, a := range w.added {
		if !w.wanted[a.node] {
			w.added[i].node = ""
		}
	}
}

// checkFacts holds the daemon to what it has shown in this life, and to what it has told the operator and the nodes in any.
func (w *world) checkFacts() {
	p := w.process
	approved := w.operator.approved.Load()
	state := p.State.Desired()
	if int64(state.Revision) < approved {
		w.breach(noRegress, "the spec is at revision %d, after %d was approved", state.Revision, approved)
	}
	for _, a := range w.running() {
		n, _, err := p.node(a.id.Node)
		if err != nil {
			continue
		}
		w.recordRises(p.shown, n.Record)
		if n.Generation < a.id.Generation && (a.onRecord || !p.restored()) {
			w.breach(noRegress, "%s runs, and its generation is on record as %d", a.id, n.Generation)
		} else if a.onRecord && n.Identity() == a.id && !n.Spent && !n.PublicKey.Equal(a.key.Public()) {
			w.breach(noRegress, "%s has enrolled, and its key is not on record", a.id)
		}
	}
}

func (w *world) checkAssignment(a *agentModel, assignment *wire.Assignment) {
	container, err := strconv.Atoi(strings.TrimPrefix(assignment.Containers[0], "c"))
	must(w.t, err)
	settings, err := strconv.Atoi(strings.TrimPrefix(assignment.Prepare.Packages[0], "p"))
	must(w.t, err)
	if container < a.container || settings < a.settings {
		w.breach(noRegress, "%s is given c%d and p%d after c%d and p%d", a.id, container, settings, a.container, a.settings)
	}
	if settings != a.settings {
		w.note("%s takes p%d", a.id, settings)
		w.checkTakedown(bySettings, a.id.Node, a.serverID)
	}
	a.container, a.settings = container, settings
}

// checkBoot looks at a server that has just begun to run.
func (w *world) checkBoot(a *agentModel) {
	askedFor := orNow(w.seen.askedFor[a.serverID]) // no daemon can call back a create that has yet to take effect
	for _, other := range w.agents {
		if other.id.Node != a.id.Node {
			continue
		} else if !other.gone {
			w.breach(noDuplicate, "%s runs on both %s and %s", a.id.Node, other.serverID, a.serverID)
		} else if other.enrolled && other.id.Generation >= a.id.Generation && !askedFor.Before(other.enrolledAt) {
			w.breach(noRegress, "%s is asked for after %s had enrolled", a.id, other.id)
		}
	}
	for _, volume := range w.cloud.Objects("volumes")["volumes"] {
		if volume["server"] != a.serverID || w.isAddition(volume) {
			continue
		}
		had := ""
		w.locked(func() {
			if w.wanted[a.id.Node] {
				had, w.volumes[a.id.Node] = w.volumes[a.id.Node], volume["id"].(string)
			}
		})
		if had != "" && had != volume["id"] {
			w.breach(noLoss, "%s had the volume %s, and now has %s", a.id.Node, had, volume["id"])
		}
	}
}

// checkNewness reads the inventory whenever some node is installed, and the coordinator has been told or has had the time to doubt it.
func (w *world) checkNewness() {
	p := w.process
	installed := slices.DeleteFunc(w.running(), func(a *agentModel) bool {
		n, _, err := p.node(a.id.Node)
		// The inventory is dear, and can list as new only a node that the roster has as that.
		return a.installed.IsZero() || (a.toldInstalled != p && time.Since(a.installed) < newsTakes) || err != nil || n.Identity() != a.id ||
			(!n.Summary.New && !n.Pending.Node)
	})
	if len(installed) == 0 {
		return
	}
	impatient, cancel := context.WithCancel(p.life)
	cancel()
	listed, err := p.Profile.Inventory(impatient, api.InventoryQuery{AllowPartial: true})
	if err != nil {
		return // the cluster is being destroyed
	}
	var groups map[string]struct{ Hosts []string }
	must(w.t, json.Unmarshal(listed.List(), &groups))
	for _, a := range installed {
		if slices.Contains(slices.Concat(groups["new_nodes"].Hosts, groups["new_masters"].Hosts), a.id.Node) {
			w.breach(neverNew, "the inventory has %s as new, %s after it was installed", a.id, time.Since(a.installed))
		} else if _, status, _ := p.node(a.id.Node); status.New {
			w.breach(neverNew, "muster nodes has %s as new, %s after it was installed", a.id, time.Since(a.installed))
		}
	}
}

// made returns what muster has made in the cloud, by collection.
func (w *world) made() map[string][]fakecloud.Object {
	w.cloud.Settle()
	all := w.cloud.Objects()
	for kind, objects := range all {
		all[kind] = slices.DeleteFunc(objects, func(o fakecloud.Object) bool {
			return hasID(w.seen.foreign[kind], o["id"]) || w.isAddition(o)
		})
	}
	return all
}

var (
	anyMark  = regexp.MustCompile(`muster-v1_[^_]+_([^\s\]]+)`)
	nodeMark = regexp.MustCompile(`_([mw]\d+)(/|$)`)
)

// checkResources reads the settled cloud itself, and then asks the daemon whether it sees anything left to do.
func (w *world) checkResources() {
	var nodes []string
	bundle := w.file.bundle(w.t)
	for _, node := range bundle.Spec.Nodes() {
		nodes = append(nodes, node.Name)
	}
	marked := map[string]any{}
	made := w.made()
	delete(made, "security-group-rules") // a group's rules share one mark, and Neutron refuses a second copy of one
	for _, objects := range made {
		for _, o := range objects {
			mark := anyMark.FindStringSubmatch(fmt.Sprint(o["metadata"], " ", o["description"], " ", o["name"]))
			if mark == nil {
				continue // a load balancer's port, which goes with its owner
			} else if twin := marked[mark[1]]; twin != nil {
				w.breach(noDuplicate, "%s is both %s and %s", mark[1], twin, o["id"])
			} else if node := nodeMark.FindStringSubmatch(mark[1]); node != nil && !slices.Contains(nodes, node[1]) {
				w.breach(noLeak, "%s is left of a node that is gone", mark[1])
			}
			marked[mark[1]] = o["id"]
		}
	}
	if plan, err := w.process.Planner.Plan(w.process.life, client.PlanRequest{Bundle: bundle}); err != nil || len(plan.Changes) > 0 {
		w.breach(settles, "a further plan has %s, and the error %v", plan.Summary(), err)
	}
}

func (w *world) checkNothingLeft() {
	for kind, objects := range w.made() {
		if len(objects) > 0 {
			w.breach(noLeak, "after the destroy, %s has %v", kind, objects)
		}
	}
}

func (w *world) checkForeign() {
	now := w.cloud.Objects()
	for kind, objects := range w.seen.foreign {
		for _, o := range objects {
			if !slices.ContainsFunc(now[kind], func(same fakecloud.Object) bool { return reflect.DeepEqual(o, same) }) {
				w.breach(noForeign, "%s no longer has %v", kind, o)
			}
		}
	}
}
