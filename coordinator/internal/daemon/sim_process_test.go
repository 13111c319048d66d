package daemon

import (
	"context"
	"errors"
	"fmt"
	"github.com/muster/muster/coordinator/internal/shared/sharedtest"
	"path/filepath"
	"reflect"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	openshiftcloud "github.com/muster/muster/coordinator/internal/profile/openshift/cloud"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

var errKilled = errors.New("the process is dead")

// coordinatorProcess is one life of the real daemon, and its disk and network. Once its life has ended, nothing gets through either.
type coordinatorProcess struct {
	*core
	store *store.Store
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup
	w     *world
	// term is nil unless the store is in etcd.
	term *sharedtest.Term
	// shown is what this life has said so far.
	shown facts
	// callsLeft and writesLeft count down to a kill. Twice the writes are counted: before each, and after.
	callsLeft, writesLeft atomic.Int64
}

func (p *coordinatorProcess) alive() bool { return p != nil && p.life.Err() == nil }

func (p *coordinatorProcess) disarm() {
	p.callsLeft.Store(0)
	p.writesLeft.Store(0)
}

func (w *world) start() {
	p := &coordinatorProcess{w: w, shown: facts{}}
	db, stored, mirror := p.openStore()
	offer, err := release.OpenMirrored(w.t.Context(), w.stateDir(), filepath.Join(w.dir, "release"), mirror)
	must(w.t, err)
	if w.jump != 0 {
		// Fake time cannot be set. To the daemon it is the same if all that it stored moves the other way.
		shift(reflect.ValueOf(stored.Nodes), -w.jump)
		must(w.t, db.Write(store.Contents{Nodes: stored.Nodes}))
		w.jump = 0
	}
	w.locked(func() { w.decided.record(store.Contents{Desired: stored.Desired}) })
	p.store = db
	p.life, p.end = context.WithCancel(context.Background())
	settings := w.file.bundle(w.t).Spec.Provider
	clouds := openstack.NewWith(*settings.OpenStack, openshiftcloud.Design, openstack.Options{CloudsFile: w.clouds, Transport: p})
	p.core, err = assemble(parts{stateDir: w.stateDir(), store: db, disk: p, stored: stored, agents: offer, newGate: newNoGate,
		provider: func(*cluster.Spec) provider.Provider { return clouds }})
	if errors.Is(err, syscall.ENOSPC) { // an empty store has to write its keys
		p.end()
		must(w.t, db.Close())
		return
	}
	must(w.t, err)
	w.process = p
	w.note("the coordinator starts")
	p.run(p.life, &p.tasks)
}

func shift(v reflect.Value, by time.Duration) {
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			shift(v.Index(i), by)
		}
	case reflect.Struct:
		if at, is := v.Interface().(time.Time); is && !at.IsZero() {
			v.Set(reflect.ValueOf(at.Add(by)))
		}
		for field, value := range v.Fields() {
			if field.IsExported() {
				shift(value, by)
			}
		}
	}
}

// doom kills the coordinator, now or at a later call or write.
func (w *world) doom(e event) {
	w.upAt = time.Now().Add(e.span / 2)
	jump := time.Minute << (e.pick % 13) // up to three days
	switch p := w.process; {
	case p == nil:
	case e.move == killAtCall:
		p.callsLeft.Store(int64(1 + e.pick%4))
	case e.move == killAtWrite:
		p.writesLeft.Store(int64(1 + e.pick%16))
	default:
		w.jump = map[move]time.Duration{clockAhead: jump, clockBehind: -jump}[e.move]
		p.die(e.move, fmt.Sprint("clock ", w.jump))
	}
}

func (p *coordinatorProcess) die(cause move, at string) {
	p.end()
	p.w.strike(cause, at)
}

// supervise restarts a dead coordinator, as systemd would.
func (w *world) supervise() {
	w.dismiss(time.Now())
	if w.process.alive() && len(w.mishaps) > 0 && time.Now().After(w.mishaps[0].deadline) {
		w.process.die(kill, "no call or write came")
	}
	if !w.process.alive() {
		w.halt()
		w.strikeStore()
		if !time.Now().Before(w.upAt) {
			w.start()
		}
	}
}

func (w *world) halt() {
	if p := w.process; p != nil {
		p.exit()
		w.process = nil
	}
}

func (p *coordinatorProcess) exit() {
	p.end()
	p.tasks.Wait()
	must(p.w.t, p.store.Close())
}

// Write implements state.Store.
func (p *coordinatorProcess) Write(changed store.Contents) error {
	return p.write(func() error {
		p.w.noteStops(changed)
		if p.w.plant.write != nil {
			p.w.plant.write(&changed)
		}
		err := p.store.Write(changed)
		if err == nil {
			p.w.checkWrite(changed)
		}
		return err
	})
}

// Events implements state.Store.
func (p *coordinatorProcess) Events() ([]client.Event, error) { return p.store.Events() }

// WriteEvents implements state.Store.
func (p *coordinatorProcess) WriteEvents(added []client.Event, dropped []uint64) error {
	return p.write(func() error {
		for _, e := range added {
			p.w.note("    event at %.1f: %s %s", e.Time.Sub(p.w.began).Seconds(), e.Node, e.Message)
		}
		return p.store.WriteEvents(added, dropped)
	})
}

func (p *coordinatorProcess) write(commit func() error) error {
	survives := func(when string) bool {
		if p.writesLeft.Add(-1) == 0 {
			p.die(killAtWrite, when)
		}
		return p.alive()
	}
	if !survives("before") {
		return errKilled
	} else if p.w.hits(fullDisk, "a write", 1) {
		return syscall.ENOSPC
	}
	err := commit()
	p.checkFence(err)
	if survives("after") {
		return err
	}
	return errKilled
}
