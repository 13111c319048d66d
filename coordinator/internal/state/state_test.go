package state

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/watchdog"
	"github.com/muster/muster/internal/watchdog/watchdogtest"
	"github.com/muster/muster/pkg/client"
)

var errDisk = errors.New("the disk is full")

// disk has each write wait for the test's answer, while answers is not nil.
type disk struct {
	events.Store
	written []store.Contents
	answers chan error
	waiting chan struct{}
}

func (*disk) Events() ([]client.Event, error) { return nil, nil }

func (d *disk) Write(changed store.Contents) error {
	if d.answers != nil {
		d.waiting <- struct{}{}
		if err := <-d.answers; err != nil {
			return err
		}
	}
	d.written = append(d.written, changed)
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func specOf(t *testing.T, count int) (desired.State, *desired.Templates) {
	spec, err := cluster.Parse("test", fmt.Appendf(nil,
		"{apiVersion: muster/v1, name: c, provider: {process: {}}, networks: [{name: n, cidr: 127.1.0.0/24}], roles: [{name: r, count: %d}]}", count))
	must(t, err)
	wanted := desired.State{Revision: count}.With(&cluster.Bundle{Spec: *spec})
	templates, err := desired.Compile(wanted, nil)
	must(t, err)
	return wanted, templates
}

// started returns a saved state of one node, whose next writes wait.
func started(t *testing.T) (*State, *disk) {
	wanted, _ := specOf(t, 1)
	d := &disk{}
	s, err := Open(d, store.Contents{Desired: &wanted})
	must(t, err)
	s.Start()
	must(t, s.Save())
	*d = disk{answers: make(chan error), waiting: make(chan struct{})}
	return s, d
}

func inBackground(do func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- do() }()
	return done
}

func describe(v *View) string {
	all := fmt.Sprintln(v.Desired.Revision, v.Work, v.Run.Context.Err())
	for _, n := range v.Roster.Nodes() {
		all += fmt.Sprintln(n.Record, n.Wanted())
	}
	return all
}

func TestAnUpdateIsSeenOnlyOnceItIsStored(t *testing.T) {
	for _, outcome := range []error{errDisk, nil} {
		s, d := started(t)
		before, effects := Read(s, describe), 0
		wanted, templates := specOf(t, 2)
		done := inBackground(func() error {
			return s.Update(func(tx *Tx) error {
				tx.Roster.Node("c-r-0").Retries++
				tx.StartRun(nil)
				tx.Want(wanted, templates)
				tx.After(func(*Live) { effects++ })
				return nil
			})
		})
		<-d.waiting
		if during := Read(s, describe); during != before || effects > 0 {
			t.Errorf("during the write the state is\n%swas\n%s", during, before)
		}
		d.answers <- outcome
		err, stored := <-done, outcome == nil
		if !errors.Is(err, outcome) || errors.Is(err, client.ErrStore) == stored {
			t.Errorf("got %v, want %v", err, outcome)
		}
		if after := Read(s, describe); (after != before) != stored || (effects == 1) != stored {
			t.Errorf("after %v the state is\n%swas\n%s", outcome, after, before)
		}
		d.answers = nil
		must(t, s.Save())
		if stored != (len(d.written) > 0) || (stored && (len(d.written) != 1 || len(d.written[0].Nodes) != 2 || d.written[0].Desired == nil)) {
			t.Errorf("after %v the store has got %+v", outcome, d.written)
		}
	}
}

func TestUpdatesShareAWriteAndARefusalSpoilsNoOther(t *testing.T) {
	s, d := started(t)
	retry := func(refusal error) <-chan error {
		return inBackground(func() error {
			return s.Update(func(tx *Tx) error {
				tx.Roster.Node("c-r-0").Retries++
				return refusal
			})
		})
	}
	first := retry(nil)
	<-d.waiting
	var later []<-chan error
	for _, refusal := range []error{nil, ErrNoCluster, nil} {
		later = append(later, retry(refusal))
		for Read(s, func(*View) int { return len(s.queue) }) < len(later) {
			runtime.Gosched()
		}
	}
	d.answers <- nil
	<-d.waiting
	d.answers <- nil
	must(t, errors.Join(<-first, <-later[0], <-later[2]))
	if err := <-later[1]; !errors.Is(err, ErrNoCluster) {
		t.Errorf("the refused update got %v", err)
	}
	retries := Read(s, func(v *View) int { return v.Roster.Node("c-r-0").Retries })
	if retries != 3 || len(d.written) != 2 || d.written[1].Nodes[0].Retries != 3 {
		t.Errorf("there are %d retries, after the writes %+v", retries, d.written)
	}
}

func TestAnObservationOutlastsAFailedWrite(t *testing.T) {
	s, d := started(t)
	s.Observe(func(live *Live) {
		n := live.Roster.Node("c-r-0")
		n.Alarm = "seen"
		live.Touch(n)
	})
	failed := inBackground(s.Save)
	<-d.waiting
	s.Observe(func(live *Live) { live.Work.Error = "seen while the disk is busy" })
	d.answers <- errDisk
	if err := <-failed; !errors.Is(err, errDisk) {
		t.Fatalf("got %v", err)
	}
	d.answers = nil
	must(t, s.Save())
	if len(d.written) != 1 || d.written[0].Nodes[0].Alarm != "seen" || d.written[0].Work.Error == "" {
		t.Errorf("the store has got %+v", d.written)
	}
}

func TestProbeFailsWhenTheStoreTakesNoWrites(t *testing.T) {
	s, d := started(t)
	probed := inBackground(s.Probe)
	<-d.waiting
	d.answers <- errDisk
	if <-probed == nil {
		t.Error("a full disk passed")
	}
}

func TestAWedgedStateStopsPinging(t *testing.T) {
	systemd := watchdogtest.Listen(t)
	var s State
	watchdog.Start(t.Context(), s.Pulse)
	systemd.Expect("READY=1")
	for name, lock := range map[string]*sync.Mutex{"the view": &s.mu, "an update": &s.changing, "the store": &s.writing} {
		systemd.CheckWedge(name, lock.Lock, lock.Unlock)
	}
}

func TestARefusalThatRestsOnAFailedWriteIsNotGiven(t *testing.T) {
	s, d := started(t)
	s.writing.Lock()
	var outcomes []<-chan error
	for range 2 {
		outcomes = append(outcomes, inBackground(func() error {
			return s.Update(func(tx *Tx) error {
				if tx.Work.Paused {
					return errors.New("it is paused already")
				}
				tx.Work.Paused = true
				return nil
			})
		}))
	}
	for Read(s, func(*View) int { return len(s.queue) }) < len(outcomes) {
		runtime.Gosched()
	}
	s.writing.Unlock()
	<-d.waiting
	d.answers <- errDisk
	for _, outcome := range outcomes {
		if err := <-outcome; !errors.Is(err, errDisk) {
			t.Errorf("got %v, want %v", err, errDisk)
		}
	}
}

func TestAnUpdateThatPanicsChangesNothing(t *testing.T) {
	s, _ := started(t)
	before := Read(s, describe)
	err := s.Update(func(tx *Tx) error {
		tx.Roster.Node("c-r-0").Retries++
		panic("a bug")
	})
	if after := Read(s, describe); err == nil || after != before {
		t.Errorf("after %v the state is\n%swas\n%s", err, after, before)
	}
	must(t, s.Update(func(*Tx) error { return nil }))
}
