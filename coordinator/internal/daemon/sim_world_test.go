package daemon

import (
	"fmt"
	"github.com/muster/muster/coordinator/internal/shared/sharedtest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

// tick is the time between two turns of the agents and the checks. It drifts against the daemon's timers.
const tick = 700 * time.Millisecond

// world is one run of the simulation, on fake time. Its turns come only while every goroutine of the daemon waits.
type world struct {
	t *testing.T
	script
	plant  plant
	dir    string
	began  time.Time
	cloud  *fakecloud.Cloud
	clouds string
	// clusterID is that of the first store, and so the mark on the cluster's resources.
	clusterID string

	// process is nil while the coordinator is down. It starts again at upAt, with its clock moved by jump.
	process *coordinatorProcess
	upAt    time.Time
	jump    time.Duration
	// With a standby, the store is in etcd, and site is the daemon that leads or last did.
	etcd     sharedtest.Etcd
	site     int
	sleepers []sleeper
	// mishaps are about to happen to the store. lost is set from its loss until the next restore.
	mishaps  []mishap
	lost     bool
	restores atomic.Int64
	// ending is set from the first destroy.
	ending bool
	// calm is set while no fault is to come.
	calm bool
	// agents has one for each server that ever ran, oldest first.
	agents []*agentModel
	// founder is the server on which setup.first has succeeded, and mastersReady is as watchMasters has it.
	founder      string
	mastersReady time.Time
	operator     operator
	// busy has, by address, when each member of a pool was last in it. It is nil until every worker has served.
	busy map[string]time.Time
	seen observations

	mu   sync.Mutex // guards the rest, which the daemon's goroutines reach
	dice dice
	// until has when each lasting fault ends, and struck how often each move has had an effect.
	until   map[move]time.Time
	struck  map[move]int
	lists   map[string][]listing
	late    []lateCall
	trace   []string
	broken  map[promise]string
	covered map[situation]bool
	written facts
	saved   []savedBackup
	added   []addition
	// wanted has the nodes of the last spec to be approved, and volumes the id of the data volume of each.
	wanted  map[string]bool
	volumes map[string]string
	// members is by node. deleted has when the cloud accepted the deletion of each server.
	members map[string]*member
	deleted map[string]time.Time
	decided decisions
	// ran has "COMMAND on NODE" for each that has run, and rebootsAllowed how many reboots each node may still be given.
	ran            map[string]bool
	rebootsAllowed map[string]int
	// stopped has when the operator stopped each node.
	stopped map[string]time.Time
	// forced has the nodes that stop --force was last used on.
	forced map[string]bool
	// rebuilt has when each server's last rebuild was sent.
	rebuilt map[string]time.Time
}

// simulate plays a script, and returns the world as it ended.
func simulate(t *testing.T, s script, p plant) (w *world) {
	// The store syncs each write, which would take most of the time on a disk.
	dir, err := os.MkdirTemp("/dev/shm", "muster-sim-")
	if err != nil {
		dir = t.TempDir()
	}
	defer os.RemoveAll(dir)
	synctest.Test(t, func(t *testing.T) {
		w = &world{t: t, script: s, plant: p, dir: dir, began: time.Now(), dice: dice{s.seed, map[string]uint64{}},
			until: map[move]time.Time{}, struck: map[move]int{}, lists: map[string][]listing{}, broken: map[promise]string{},
			covered: map[situation]bool{}, written: facts{}, volumes: map[string]string{},
			members: map[string]*member{}, deleted: map[string]time.Time{}, decided: newDecisions(),
			ran: map[string]bool{}, rebootsAllowed: map[string]int{}, forced: map[string]bool{},
			stopped: map[string]time.Time{}, rebuilt: map[string]time.Time{}}
		w.etcd.Unfenced = p.unfenced
		w.furnish()
		defer w.dismiss(time.Now().AddDate(1, 0, 0))
		defer w.halt()
		w.run()
	})
	return w
}

func (w *world) furnish() {
	source := filepath.Join(w.dir, "release")
	must(w.t, os.MkdirAll(filepath.Join(source, runtime.GOARCH), 0o700))
	for _, name := range []string{"VERSION", filepath.Join(runtime.GOARCH, "muster-agent")} {
		must(w.t, os.WriteFile(filepath.Join(source, name), []byte("1"), 0o600))
	}
	w.cloud = fakecloud.NewWith(w.t, fakecloud.Config{InMemory: true, PageSize: w.pageSize})
	w.clouds = w.cloud.WriteClouds(w.dir)
	w.cloud.AddImage(images[1])
	for _, name := range flavors[1:] {
		w.cloud.AddFlavor(name, 1024, 20)
	}
	w.cloud.Add("security-groups", fakecloud.Object{"name": "extra", "stateful": true})
	w.addStrangers()
	w.seen = observations{foreign: w.cloud.Objects(), askedFor: map[string]time.Time{}}
	w.start()
	w.clusterID = w.process.State.CA.ClusterID
}

func (w *world) run() {
	w.play(applyFile, w.life)
	if w.settle(applyFile, w.unready) {
		w.checkResources()
		w.checkReattached()
		w.ending = true
		w.play(destroy, w.end)
		if w.settle(destroy, w.undestroyed) {
			w.checkNothingLeft()
			if w.lost {
				w.cover(destroyedByMark)
			}
		}
	}
	w.checkForeign()
}

// play gives a command, and returns when the events that follow it are over.
func (w *world) play(command move, events []event) {
	began, last := time.Now(), time.Duration(0)
	w.calm = false
	if w.backups {
		w.backUp(w.process)
	}
	w.do(event{move: command})
	for _, e := range events {
		for time.Since(began) < e.at {
			w.turn()
		}
		w.do(e)
		last = max(last, e.at+e.span)
	}
	for time.Since(began) < last || len(w.mishaps)+len(w.sleepers) > 0 {
		w.turn()
	}
	w.note("the faults stop")
	w.calm = true
	w.cloud.FailBuilds(w.seen.unlucky, 0)
	if w.process != nil {
		w.process.disarm()
	}
}

func (w *world) do(e event) {
	switch {
	case e.move == destroy || e.move == newLabels || slices.Contains(commands, e.move) || slices.Contains(operations, e.move):
		w.operator.queue = append(w.operator.queue, e)
		return
	case slices.Contains([]move{kill, killAtCall, killAtWrite, clockAhead, clockBehind}, e.move):
		w.doom(e)
	case slices.Contains([]move{install, reboot, cutUplink, cutUplinks, isolate}, e.move):
		w.befall(e)
	case e.move == freeze:
		w.freezeLeader(e)
	case e.move == stageUpdate:
		w.stageUpdate(e)
	case e.move == takeBackup:
		w.scheduleBackup(e)
	case e.move == loseStore || e.move == restoreBackup:
		w.endanger(e)
	case slices.Contains(meddling, e.move):
		w.meddle(e)
	case e.move == noHost:
		w.cloud.FailBuilds(w.seen.unlucky, 0)
		w.seen.unlucky = []string{"m0", "w0", "w1"}[e.pick%3]
		w.cloud.FailBuilds(w.seen.unlucky, 1+e.pick/3%4)
		w.strike(e.move, w.seen.unlucky)
	default:
		w.note("%s for %s", e.move, e.span)
		w.locked(func() { w.until[e.move] = later(w.until[e.move], time.Now().Add(e.span)) })
	}
}

func (w *world) turn() {
	time.Sleep(tick)
	synctest.Wait()
	w.turnCloud()
	w.supervise()
	w.bootAgents()
	for _, a := range w.agents {
		a.turn()
	}
	synctest.Wait()
	w.watchQuorum()
	w.watchMasters()
	w.watchPools()
	if w.process.alive() {
		w.checkFacts()
		w.checkNewness()
		w.answerQuestion()
		w.operate()
	}
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) roll(kind string, sides int) (n int) {
	w.locked(func() { n = w.dice.roll(kind, sides) })
	return n
}

// hits reports whether a fault is under way and, one time in so many, strikes this call or message.
func (w *world) hits(fault move, what string, oneIn int) (hit bool) {
	w.locked(func() { hit = time.Now().Before(w.until[fault]) && w.dice.roll(string(fault)+what, oneIn) == 0 })
	if hit {
		w.strike(fault, what)
	}
	return hit
}

func (w *world) strike(m move, what string) {
	w.note("%s: %s", m, what)
	w.locked(func() { w.struck[m]++ })
}

func (w *world) note(format string, args ...any) {
	line := fmt.Sprintf("%7.1f ", time.Since(w.began).Seconds()) + fmt.Sprintf(format, args...)
	w.locked(func() { w.trace = append(w.trace, line) })
}

func (w *world) story() string { return fmt.Sprintf("%+v\n%s", w.file, strings.Join(w.trace, "\n")) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
