package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/coordinator/internal/backup"
	"github.com/muster/muster/coordinator/internal/namesake"
	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/pkg/client"
)

// savedBackup is a backup's file, and what a daemon that is restored from it can be held to.
type savedBackup struct {
	backup.Manifest
	path    string
	written facts
	midTurn bool
}

// mishap is a loss or a restore of the store. It waits for the coordinator to die, until its deadline.
type mishap struct {
	event
	deadline time.Time
}

func (w *world) stateDir() string { return filepath.Join(w.dir, fmt.Sprint("state-", w.site)) }

func (w *world) storePath() string { return filepath.Join(w.stateDir(), store.FileName) }

// takesDirectory reports whether a loss is of the whole state directory, as with its disk, or of the store's file alone.
func (e event) takesDirectory() bool { return e.pick/64%2 == 0 }

// scheduleBackup takes one between two turns, while the daemon is at work.
func (w *world) scheduleBackup(e event) {
	p, lost := w.process, w.lost
	if !p.alive() {
		return
	}
	p.tasks.Go(func() {
		select {
		case <-p.life.Done():
		case <-time.After(time.Duration(1+e.pick%int(tick.Milliseconds()-1)) * time.Millisecond):
			if lost {
				w.backUpEmptyStore(p, e.pick)
			} else {
				w.backUp(p)
			}
		}
	})
}

func (w *world) backUp(p *coordinatorProcess) {
	var b savedBackup
	w.locked(func() {
		b = savedBackup{written: maps.Clone(w.written), midTurn: len(w.decided.committed) > 0}
	})
	b.path = filepath.Join(w.dir, fmt.Sprintf("backup-%d.tgz", time.Now().UnixNano()))
	var err error
	b.Manifest, err = backup.Save(b.path, nil, p.Storage.Backup)
	if err != nil {
		w.note("%s failed: %v", takeBackup, err)
		return
	}
	w.locked(func() { w.saved = append(w.saved, b) })
	w.strike(takeBackup, b.String())
}

// backUpEmptyStore is the nightly job, which does not know that the store was lost.
func (w *world) backUpEmptyStore(p *coordinatorProcess, pick int) {
	b := w.pickBackup(pick, true)
	before, err := os.ReadFile(b.path)
	must(w.t, err)
	_, refusal := backup.Save(b.path, nil, p.Storage.Backup)
	after, err := os.ReadFile(b.path)
	must(w.t, err)
	if refusal == nil || !bytes.Equal(before, after) {
		w.breach(noLoss, "a backup of an empty store replaces that of %s", b)
		must(w.t, os.WriteFile(b.path, before, 0o600))
	}
	w.cover(backupOfEmptyStore)
}

// pickBackup chooses one of any age. withCluster passes over those from before the first apply, if there is another.
func (w *world) pickBackup(pick int, withCluster bool) savedBackup {
	w.mu.Lock()
	defer w.mu.Unlock()
	from := slices.DeleteFunc(slices.Clone(w.saved), func(b savedBackup) bool { return withCluster && b.Revision == 0 })
	if len(from) == 0 {
		from = w.saved
	}
	return from[pick%len(from)]
}

// endanger ends the coordinator in one of the ways that a kill does. Its store meets its fate once it is down.
func (w *world) endanger(e event) {
	w.mishaps = append(w.mishaps, mishap{e, time.Now().Add(e.span)})
	if e.move == loseStore && !e.takesDirectory() && w.process.alive() && !w.standby {
		must(w.t, os.RemoveAll(w.storePath()))
		w.cover(storeLostWhileRunning)
	}
	w.doom(event{move: []move{kill, killAtCall, killAtWrite}[e.pick%3], span: e.span, pick: e.pick / 3})
}

// strikeStore carries out the mishaps. The coordinator is down.
func (w *world) strikeStore() {
	if len(w.mishaps) > 0 { // the operator stops every daemon first
		w.dismiss(time.Now().Add(time.Hour))
	}
	for _, m := range w.mishaps {
		if m.move == loseStore {
			gone := w.storePath()
			if m.takesDirectory() {
				gone = w.stateDir()
			}
			must(w.t, os.RemoveAll(gone))
			w.etcd.Wipe()
			w.forget(savedBackup{})
			w.strike(loseStore, gone)
		} else {
			w.restore(m.event)
		}
		w.lost = m.move == loseStore
	}
	w.mishaps = nil
}

func (w *world) restore(e event) {
	// A store without a spec cannot destroy: it does not know the cloud.
	b := w.pickBackup(e.pick/8, w.ending || e.pick%8 != 0)
	file, err := os.Open(b.path)
	must(w.t, err)
	defer file.Close()
	request := backup.Request{StateDir: w.stateDir(), Replace: true, User: "operator", Now: time.Now()}
	if w.standby {
		request.Shared = w.etcd.Elect()
	}
	done, err := backup.Restore(file, request)
	must(w.t, err)
	for _, path := range done.SetAside { // a second restore may come at the same instant
		must(w.t, os.Remove(path))
	}
	w.strike(restoreBackup, b.String())

	for s, arose := range map[situation]bool{
		restoreAfterLoss:     w.lost,
		restoreOfOlderSpec:   int64(b.Revision) < w.operator.approved.Load(),
		restoreOfNoCluster:   b.Revision == 0 && len(w.running()) > 0,
		restoreOfOpenTurn:    b.midTurn,
		restoreDuringTurn:    len(w.decided.committed) > 0,
		restoreBeforeServers: slices.ContainsFunc(w.running(), func(a *agentModel) bool { return a.booted.After(b.Taken) }),
	} {
		if arose {
			w.cover(s)
		}
	}
	w.restores.Add(1)
	w.forget(b)
}

// forget lets the store's facts go back as far as a backup, and no further. What the nodes have been given never goes back.
func (w *world) forget(b savedBackup) {
	w.operator.approved.Store(int64(b.Revision))
	w.locked(func() {
		w.written, w.decided = facts{}, newDecisions()
		maps.Copy(w.written, b.written)
		clear(w.stopped)
	})
	for _, a := range w.agents {
		a.onRecord = false
	}
}

// planOnEmptyStore asks a daemon that has lost its store to build the cluster. The operator knows better than to approve.
func (w *world) planOnEmptyStore(p *coordinatorProcess, request client.PlanRequest) {
	lies := func() (count int) {
		w.locked(func() { count = w.struck[staleLists] + w.struck[partialLists] })
		return count
	}
	before, liesBefore := w.ownServers(), lies()
	plan, err := p.Planner.Plan(p.life, request)
	// With no ids to ask for, the lists are all that a daemon has.
	visible := lies() == liesBefore && slices.ContainsFunc(w.ownServers(), func(s fakecloud.Object) bool { return hasID(before, s["id"]) })
	refusal, refused := errors.AsType[*namesake.Error](err)
	switch {
	case request.Bundle == nil || !visible:
	case err == nil:
		w.breach(noDuplicate, "with an empty store, and beside the cluster's servers, a plan offers to %s", plan.Summary())
	case refused && refusal.Clusters[0].Mark == w.clusterID:
		w.cover(secondCopyRefused)
	}
	w.note("a plan on the empty store ends with the error %v", err)
}

// The backup has no ids to ask for, and the lists are from before the servers were made.
func TestAPlanRightAfterARestoreOutlastsStaleLists(t *testing.T) {
	hush(t)
	for seed := range uint64(12) {
		s := script{seed: seed, backups: true, file: clusterFile{masters: 1, workers: 1}, life: []event{
			{at: 7 * tick, move: restoreBackup},
			{at: 7 * tick, move: staleLists, span: staleness},
			{at: 8 * tick, move: applyFile},
		}}
		w := simulate(t, s, plant{})
		if len(w.broken) > 0 {
			t.Fatalf("%v\n%s", w.broken, w.story())
		}
	}
}
