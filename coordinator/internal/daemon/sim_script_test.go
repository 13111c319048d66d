package daemon

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"
)

// move is something that the operator does, or that goes wrong.
type move string

// The operator's moves.
const (
	applyFile   move = "apply"
	newSettings move = "apply new settings"
	newImage    move = "apply a new image"
	newLabels   move = "apply new metadata and groups"
	scaleRole   move = "scale"
	replaceNode move = "replace"
	removeNode  move = "remove"
	pause       move = "pause"
	resume      move = "resume"
	destroy     move = "destroy"
)

// The faults of the coordinator. Each kill lasts for the event's span.
const (
	kill        move = "kill"
	killAtCall  move = "kill after a change in the cloud"
	killAtWrite move = "kill at a write"
	clockAhead  move = "restart with the clock ahead"
	clockBehind move = "restart with the clock behind"
	fullDisk    move = "full disk"
)

// What happens to the store. A loss or a restore waits for a kill, for the event's span at most.
const (
	takeBackup    move = "back up"
	restoreBackup move = "restore"
	loseStore     move = "lose the store"
)

// What a stranger does to the cluster's resources.
const (
	addGroup    move = "a stranger adds a group"
	addMetadata move = "a stranger adds metadata"
	addVolume   move = "a stranger attaches a volume"
)

// What happens to nodes.
const (
	install    move = "install"
	reboot     move = "reboot"
	cutUplink  move = "cut an uplink"
	cutUplinks move = "cut every uplink"
	isolate    move = "isolate a node"
	lose       move = "lose messages"
	repeat     move = "repeat messages"
)

// The faults of the cloud.
const (
	throttle     move = "429"
	failBefore   move = "5xx before the effect"
	failAfter    move = "5xx after the effect"
	failLate     move = "no answer, and a late effect"
	outage       move = "cloud outage"
	staleLists   move = "stale lists"
	partialLists move = "partial lists"
	noHost       move = "no valid host"
)

var (
	commands = []move{applyFile, newSettings, newSettings, newImage, scaleRole, scaleRole, replaceNode, replaceNode, removeNode, pause, resume}
	faults   = []move{kill, killAtCall, killAtWrite, clockAhead, clockBehind, fullDisk, reboot, cutUplink, cutUplinks, isolate, lose, repeat,
		throttle, failBefore, failAfter, failLate, outage, staleLists, partialLists, noHost}
	meddling = []move{addGroup, addMetadata, addVolume}
	allMoves = slices.Concat(commands, operations, faults, meddling, []move{newLabels, stageUpdate, takeBackup, restoreBackup, loseStore, freeze})
)

// event is a move at a time. pick chooses its node, role, count or call, from what there is by then.
type event struct {
	at   time.Duration
	move move
	span time.Duration
	pick int
}

// script is all that a seed decides beforehand.
type script struct {
	seed     uint64
	file     clusterFile
	pageSize int
	// backups has one taken before each of the two parts, so that there is always one to restore.
	backups bool
	// standby means that there are two daemons, on etcd.
	standby bool
	// steadyNodes means that only rollouts take nodes down, so that keepsServing can be judged.
	steadyNodes bool
	// life follows the first apply, and end the first destroy.
	life, end []event
}

// scriptOf gives half of the seeds a standby.
func scriptOf(seed uint64) script {
	s, r := loneScript(seed), rand.New(rand.NewPCG(seed, 7))
	if r.IntN(2) == 0 {
		s.addStandby(r)
	}
	s.sort()
	return s
}

// loneScript gives updates to half of the seeds that have the operations.
func loneScript(seed uint64) script {
	s, r := wholeScript(seed), rand.New(rand.NewPCG(seed, 6))
	if s.file.operated && r.IntN(2) == 0 {
		s.addUpdates(r)
	}
	s.sort()
	return s
}

// wholeScript gives half of the seeds a service, half the operations that keep servers, and a quarter a load balancer.
// Each comes from a stream of its own, and leaves the rest as it is.
func wholeScript(seed uint64) script {
	s, r := idleScript(seed), rand.New(rand.NewPCG(seed, 2))
	if r.IntN(2) == 0 {
		s.addService(r)
	}
	s.file.pooled = rand.New(rand.NewPCG(seed, 3)).IntN(4) == 0
	if r := rand.New(rand.NewPCG(seed, 5)); r.IntN(2) == 0 {
		s.addOperations(r)
	}
	s.sort()
	return s
}

// idleScript gives half of the seeds restores, and half a stranger, from another such stream.
func idleScript(seed uint64) script {
	s, r := plainScript(seed), rand.New(rand.NewPCG(seed, 1))
	if r.IntN(2) == 0 {
		s.addRestores(r)
	}
	if r.IntN(2) == 0 {
		s.addStranger(r)
	}
	s.sort()
	return s
}

// plainScript has the commands, and the faults of the coordinator, the nodes and the cloud.
func plainScript(seed uint64) script {
	r := rand.New(rand.NewPCG(seed, 0))
	s := script{seed: seed, pageSize: []int{0, 0, 0, 4}[r.IntN(4)], file: clusterFile{masters: []int{1, 1, 3}[r.IntN(3)], workers: 1 + r.IntN(2),
		ownNetwork: r.IntN(3) == 0, balancer: r.IntN(6) == 0, repair: r.IntN(3) == 0}}
	// A run with few kinds of fault gets further into each than one with all.
	kinds := make([]move, 2+r.IntN(5))
	for i := range kinds {
		kinds[i] = faults[r.IntN(len(faults))]
	}
	add := func(events *[]event, at time.Duration, from ...move) {
		*events = append(*events, event{at, from[r.IntN(len(from))], tick + within(r, 5*time.Second<<r.IntN(5)), r.IntN(1 << 20)})
	}
	// Faults gather just after commands, when there is work to spoil.
	for i := range 5 {
		var at time.Duration
		if i > 0 {
			at = within(r, 2*time.Minute)
			add(&s.life, at, commands...)
		}
		for range r.IntN(4) {
			add(&s.life, at+within(r, 15*time.Second), kinds...)
		}
		add(&s.life, at+within(r, 30*time.Second), install)
	}
	for range r.IntN(3) {
		add(&s.end, within(r, 5*time.Second), kinds...)
	}
	s.sort()
	return s
}

func within(r *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(r.Int64N(int64(d))).Truncate(tick)
}

func briefEvent(r *rand.Rand, at time.Duration, from ...move) event {
	return event{at, from[r.IntN(len(from))], tick + within(r, 4*time.Second), r.IntN(1 << 20)}
}

// nearCommand returns a time at which the daemon is likely to be at work.
func (s *script) nearCommand(r *rand.Rand) time.Duration {
	times := []time.Duration{0}
	for _, e := range s.life {
		if e.move == newLabels || slices.Contains(commands, e.move) {
			times = append(times, e.at)
		}
	}
	return times[r.IntN(len(times))] + within(r, 15*time.Second)
}

// addRestores has an operator who is quick to apply after a restore, before all nodes have been heard.
func (s *script) addRestores(r *rand.Rand) {
	s.backups = true
	if r.IntN(4) == 0 {
		s.file.masters = 3
	}
	for range 1 + r.IntN(3) {
		s.life = append(s.life, briefEvent(r, s.nearCommand(r), takeBackup))
	}
	for range 1 + r.IntN(2) {
		at := s.nearCommand(r)
		if r.IntN(3) == 0 {
			s.life = append(s.life, briefEvent(r, at, loseStore),
				briefEvent(r, at+10*tick, applyFile), briefEvent(r, at+11*tick, takeBackup))
			at += 14*tick + within(r, 10*time.Second)
		}
		s.life = append(s.life, briefEvent(r, at, restoreBackup),
			briefEvent(r, at+within(r, 10*time.Second), applyFile, newSettings, newImage))
		if r.IntN(2) == 0 {
			s.life = append(s.life, event{at, []move{cutUplink, cutUplinks, reboot}[r.IntN(3)], within(r, 30*time.Second), r.IntN(1 << 20)})
		}
	}
	if r.IntN(3) == 0 { // no restore follows this loss, so the cluster is destroyed by its mark
		s.end = append(s.end, briefEvent(r, within(r, 5*time.Second), takeBackup),
			briefEvent(r, within(r, 5*time.Second), restoreBackup, loseStore))
	}
}

// addStranger also has the file change the lists that the stranger adds to.
func (s *script) addStranger(r *rand.Rand) {
	for range 1 + r.IntN(2) {
		s.life = append(s.life, briefEvent(r, within(r, 2*time.Minute), newLabels))
	}
	for range 3 + r.IntN(4) {
		s.life = append(s.life, briefEvent(r, s.nearCommand(r), meddling...))
	}
}

func (s *script) sort() {
	for _, events := range [][]event{s.life, s.end} {
		slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	}
}

// dice decides what happens to the nth call or message of a kind, whichever goroutine comes first.
type dice struct {
	seed   uint64
	thrown map[string]uint64
}

func (d *dice) roll(kind string, sides int) int {
	d.thrown[kind]++
	hash := fnv.New64a()
	fmt.Fprint(hash, kind, d.thrown[kind])
	return rand.New(rand.NewPCG(d.seed, hash.Sum64())).IntN(sides)
}
