package daemon

import (
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/muster/muster/coordinator/internal/manager/storage"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/shared"
	"github.com/muster/muster/coordinator/internal/store"
)

// freeze has the leader's lease run out, and the standby take over. The leader then goes on for the event's span as if it had just
// woken, which is far longer than a real one takes to notice. Only the fences hold it back.
const freeze move = "freeze the leader past its lease"

const (
	frozenAtWork situation = "a leader is frozen with work under way"
	writeFenced  situation = "a woken leader's write is refused"
	callFenced   situation = "a woken leader's call to the cloud is held back"
)

// sleeper is a daemon that was frozen, until it notices.
type sleeper struct {
	*coordinatorProcess
	notices time.Time
}

// addStandby puts the store in etcd. The two daemons, each with a state directory of its own, then lead in turn.
func (s *script) addStandby(r *rand.Rand) {
	s.standby = true
	for range 1 + r.IntN(4) {
		s.life = append(s.life, event{s.nearCommand(r), freeze, tick + within(r, 30*time.Second), r.IntN(1 << 20)})
	}
	if r.IntN(2) == 0 {
		s.end = append(s.end, briefEvent(r, within(r, 3*time.Second), freeze))
	}
}

// openStore has no mirror without etcd.
func (p *coordinatorProcess) openStore() (db *store.Store, stored store.Contents, mirror release.Mirror) {
	w := p.w
	var err error
	if w.standby {
		w.site = 1 - w.site
	}
	must(w.t, os.MkdirAll(w.stateDir(), 0o700))
	if w.standby {
		p.term = w.etcd.Elect()
		mirror = shared.Agents{Keys: p.term}
		db, stored, err = storage.OpenShared(w.stateDir(), p.term)
	} else {
		db, stored, err = storage.Open(w.stateDir())
	}
	must(w.t, err)
	return db, stored, mirror
}

func (w *world) freezeLeader(e event) {
	p := w.process
	if !p.alive() {
		return
	}
	if s := p.status(); s.Work.Running || len(s.Rollout.Batch) > 0 {
		w.cover(frozenAtWork)
	}
	p.disarm()
	p.term.End(nil)
	w.sleepers = append(w.sleepers, sleeper{p, time.Now().Add(e.span)})
	w.process, w.upAt = nil, time.Now()
	w.strike(freeze, "for "+e.span.String())
}

// dismiss ends the sleepers that have noticed by then.
func (w *world) dismiss(by time.Time) {
	w.sleepers = slices.DeleteFunc(w.sleepers, func(s sleeper) bool {
		noticed := !s.notices.After(by)
		if noticed {
			s.exit()
		}
		return noticed
	})
}

func (p *coordinatorProcess) deposed() bool { return p.term != nil && p.term.Check() != nil }

// checkFence takes the outcome of a write.
func (p *coordinatorProcess) checkFence(err error) {
	if p.deposed() && err == nil {
		p.w.breach(oneLeader, "a daemon has written after its term")
	} else if p.deposed() {
		p.w.cover(writeFenced)
	}
}

var takesLateWrites = plant{unfenced: true, script: &script{standby: true, file: clusterFile{masters: 1, workers: 2},
	life: []event{{at: 3 * tick, move: freeze, span: 20 * time.Second}}}}
