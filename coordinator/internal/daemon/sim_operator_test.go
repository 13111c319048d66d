package daemon

import (
	"cmp"
	"fmt"
	"github.com/muster/muster/internal/wire"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

var images = []string{"blank", "second"}

// clusterFile is what varies in the operator's file. settings only rises. It reaches nodes at once as the name of a
// container, and in their turn as the name of a package.
type clusterFile struct {
	masters, workers, image, settings int
	ownNetwork, balancer, repair      bool
	// labelled gives each server a metadata item and a further security group.
	labelled bool
	service  bool
	// pooled puts a load balancer in front of the workers, and gives them a virtual IP where the network is the cluster's.
	pooled bool
	// operated has the agents report their boots. With inPlace, servers are resized and rebuilt.
	operated, inPlace bool
	flavor            int
	// updated has the nodes' own updaters take turns.
	updated bool
}

func (f clusterFile) bundle(t *testing.T) *cluster.Bundle {
	network, cloud := "{name: lab, cidr: 10.213.0.0/24}", "cloud: mycloud"
	if f.ownNetwork {
		network, cloud = "{name: own, cidr: 10.213.64.0/24, create: true}", cloud+", externalNetwork: public"
	}
	if f.balancer {
		cloud += ", loadBalancer: {}"
	}
	common := fmt.Sprintf("image: %s, flavor: %s, containers: [c%d], packages: [p%[3]d], rollout: {minReady: 2s, timeout: 90s}",
		images[f.image], flavors[f.flavor], f.settings)
	if f.inPlace {
		common += ", flavorChange: resize, imageChange: rebuild"
	}
	if f.updated {
		common += ", updates: coordinated"
	}
	if f.labelled {
		common += ", metadata: {team: sim}, securityGroups: [extra]"
	}
	master, worker := common, common
	if f.service {
		master, worker = common+masterService, common+workerService
	}
	shared := ""
	if f.pooled {
		shared = fmt.Sprintf("loadBalancers: {site: {role: worker, ports: [80], drainTime: %s}}\n", drainTime)
	}
	if f.pooled && f.ownNetwork {
		shared += "virtualIPs: {front: {roles: [worker]}}\n"
	}
	spec, err := cluster.Parse("sim", fmt.Appendf(nil, `
apiVersion: muster/v1
name: sim
coordinator: {address: 127.0.0.1}
provider: {openstack: {%s}}
networks: [%s]
repair: {enabled: %t, after: 10s, maxUnreachable: 1}
roles:
- {name: master, kind: master, count: %d, hostnameFormat: "m%%index%%", hooks: {drain: x, leave: x, join: x, ready: x}, %[6]s}
- {name: worker, kind: worker, count: %[5]d, hostnameFormat: "w%%index%%", hooks: {drain: x, undrain: x}, volume: {size: 1}, %[7]s}
%[8]s`, cloud, network, f.repair, f.masters, f.workers, master, worker, shared))
	must(t, err)
	return &cluster.Bundle{Spec: *spec}
}

// operator gives one command at a time, and does not wait for what it starts.
type operator struct {
	queue []event
	busy  atomic.Bool
	// approved is the last revision that the daemon said it had stored.
	approved atomic.Int64
}

func (w *world) operate() {
	o, p := &w.operator, w.process
	if len(o.queue) == 0 || o.busy.Swap(true) {
		return
	}
	e := o.queue[0]
	o.queue = o.queue[1:]
	request, lost := w.request(e), w.lost
	p.tasks.Go(func() {
		defer o.busy.Store(false)
		if lost && e.move != destroy {
			w.planOnEmptyStore(p, request)
		} else if err := w.command(p, e, request); err != nil {
			w.note("%s failed: %v", e.move, err)
		} else {
			w.strike(e.move, fmt.Sprint("done ", request.Replace, request.Remove, request.Scale))
		}
	})
}

func (w *world) request(e event) (r client.PlanRequest) {
	var names []string
	masters := 0
	for _, n := range w.process.status().Nodes {
		if names = append(names, n.Name); n.Role == "master" && n.Phase == client.Ready {
			masters++
		}
	}
	if len(names) > 0 {
		names = names[e.pick%len(names):][:1]
	}
	switch e.move {
	case destroy:
		if w.lost {
			r.Orphans = &client.Orphans{Bundle: w.file.bundle(w.t), Mark: w.clusterID}
		}
		r.Destroy = true
		return r
	case replaceNode:
		r.Replace = names
	case removeNode:
		r.Remove = names
	case scaleRole:
		if e.pick%3 == 0 {
			w.file.masters = 1 + e.pick/3%3
			r.Scale = &client.Scale{Role: "master", Count: w.file.masters}
		} else {
			w.file.workers = e.pick / 3 % 4
			r.Scale = &client.Scale{Role: "worker", Count: w.file.workers}
		}
	case newImage:
		w.file.image = 1 - w.file.image
		r.Bundle = w.file.bundle(w.t)
	case newFlavor:
		w.file.flavor = 1 - w.file.flavor
		r.Bundle = w.file.bundle(w.t)
	case unfitFlavor: // the next apply takes it back
		slip := w.file
		if slip.inPlace {
			slip.flavor = unfit
		}
		r.Bundle = slip.bundle(w.t)
	case undoChange:
		r.Undo = w.canUndo()
	case newLabels:
		w.file.labelled = !w.file.labelled
		r.Bundle = w.file.bundle(w.t)
	case newSettings:
		w.file.settings++
		fallthrough
	case applyFile:
		r.Bundle = w.file.bundle(w.t)
	}
	r.SkipMembership = masters < 2 // no other could run the hooks
	return r
}

func (w *world) command(p *coordinatorProcess, e event, request client.PlanRequest) error {
	if e.move == pause || e.move == resume {
		return p.pause(e.move == pause)
	}
	if slices.Contains(unplanned, e.move) {
		return w.order(p, e, fmt.Sprint("command-", time.Since(w.began)))
	}
	plan, err := p.Planner.Plan(p.life, request)
	if err != nil || plan.ID == "" {
		return err
	}
	approved, err := p.Planner.Approve(plan.ID, client.Approval{AllowDelete: true, UndoEdits: true}, "operator")
	if err == nil && p.alive() {
		w.operator.approved.Store(int64(approved))
	}
	return err
}

// settle waits for the daemon to come to rest by itself. Then the operator gives the command once more, and that has to finish the work.
func (w *world) settle(command move, undone func() string) bool {
	if !w.await("with no command", w.restless) {
		return false
	}
	if command == applyFile && w.process.restored() { // retry is refused until then
		w.do(event{move: applyFile})
		if !w.await("after a restore and an apply", w.restless) {
			return false
		}
	}
	if command == applyFile && w.file.operated {
		for _, m := range []move{resume, startNodes} {
			w.do(event{move: m})
			if !w.await("after a "+string(m), w.restless) {
				return false
			}
		}
	}
	renewed := map[wire.Identity]bool{}
	if command == applyFile {
		w.do(event{move: resume})
		w.renewTokens(renewed)
	}
	w.do(event{move: command})
	if command == applyFile && w.file.operated {
		w.do(event{move: startNodes})
	}
	return w.await("after a last "+string(command), func() string {
		w.renewTokens(renewed) // a server that was off asks to enrol only once the apply has started it
		return undone()
	})
}

// renewTokens does what the reason of a node with an expired token says, once for each.
func (w *world) renewTokens(renewed map[wire.Identity]bool) {
	for _, shown := range w.process.status().Nodes {
		if n, _, _ := w.process.node(shown.Name); n.Refusal != nil && !renewed[n.Identity()] {
			renewed[n.Identity()] = true
			_, err := w.process.Nodes.Retry(n.Name)
			w.note("retry %s: %v", n.Name, err)
		}
	}
}

// await turns the world until there is nothing to wait for.
func (w *world) await(when string, awaited func() string) bool {
	const patience, calm = 10 * time.Minute, 3
	for began, quiet := time.Now(), 0; quiet < calm; quiet++ {
		w.turn()
		what := "the coordinator or a command"
		if w.process.alive() && len(w.operator.queue) == 0 && !w.operator.busy.Load() && len(w.late) == 0 {
			what = awaited()
		}
		if what != "" {
			if quiet = -1; time.Since(began) > patience {
				w.noteNodes()
				w.breach(settles, "%s, %s on: %s", when, patience, what)
				return false
			}
		}
	}
	return true
}

func (w *world) noteNodes() {
	if !w.process.alive() {
		return
	}
	for _, shown := range w.process.status().Nodes {
		n, _, _ := w.process.node(shown.Name)
		w.note("%s is %s (%s), with the refusal %v and the turn %s/%s", n.Identity(), shown.Phase, shown.Reason, n.Refusal, n.Turn.Operation, n.Turn.Stage)
	}
}

// restless says what the daemon still claims to be working on, or has yet to hear.
func (w *world) restless() string {
	s := w.process.status()
	if s.Work.Running || s.Rollout.State == client.RolloutRunning {
		return fmt.Sprintf("%+v, %+v", s.Work, s.Rollout)
	}
	if state := w.process.State.Desired(); state.Bundle == nil {
		return "" // with no spec it cannot read the cloud, and so lets no node in
	}
	for _, a := range w.running() {
		if n, _, err := w.process.node(a.id.Node); err == nil && n.Identity() == a.id && n.Refusal == nil && !a.machine.stopped &&
			(!n.Connected || !a.uplink.broken.IsZero() || n.Summary.State != a.summary.State) {
			return a.id.String() + " is not heard"
		}
	}
	return ""
}

// unready says how the cluster differs from the file.
func (w *world) unready() string {
	s := w.process.status()
	if s.Work.Running || s.Work.Error != "" || s.Rollout.State != client.RolloutIdle {
		return fmt.Sprintf("%+v, %+v", s.Work, s.Rollout)
	}
	for _, n := range s.Nodes {
		if n.Phase != client.Ready || !slices.ContainsFunc(w.running(), func(a *agentModel) bool { return a.serverID == n.ServerID && a.settings == w.file.settings }) {
			return fmt.Sprintf("%s is %s (%s), or lacks the file's settings", n.Name, n.Phase, n.Reason)
		}
	}
	if want := w.file.masters + w.file.workers; len(s.Nodes) != want {
		return fmt.Sprintf("there are %d nodes, and the file has %d", len(s.Nodes), want)
	}
	return cmp.Or(w.staleFile(), w.absentMember(), w.lastingLeave(), w.stagedUpdate())
}

func (w *world) undestroyed() string {
	if s := w.process.status(); s.Work.Running || s.Work.Error != "" || len(s.Nodes) > 0 {
		return fmt.Sprintf("%+v, with %d nodes", s.Work, len(s.Nodes))
	}
	return ""
}
