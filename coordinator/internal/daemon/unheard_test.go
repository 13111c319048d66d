package daemon

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/backup"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/manager/uplinks"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func (r *rig) backUp() []byte {
	file, err := r.Storage.Backup()
	must(r.t, err)
	return file
}

// restoreFrom starts the daemon on a backup. No agent calls until the test has it do so.
func (r *rig) restoreFrom(file []byte) {
	r.restoreUnread(file)
	r.recognise()
}

func (r *rig) recognise() { r.ensure("match the backup to the cloud") }

// restoreUnread leaves the cloud unread.
func (r *rig) restoreUnread(file []byte) {
	r.kill()
	r.core = nil
	_, err := backup.Restore(bytes.NewReader(file), backup.Request{StateDir: r.dir, Replace: true, Now: time.Now()})
	must(r.t, err)
	r.restart()
}

// showCertificates has the agents do what gets a node in that enrolled after the backup.
func (r *rig) showCertificates() {
	for name, s := range r.cloud.servers {
		id := wire.Identity{Node: name, Generation: s.boot.Generation}
		chain, err := r.State.CA.NodeChain(id, agentKey.Public().(ed25519.PublicKey), false, r.State.Period())
		must(r.t, err)
		certificates, err := x509.ParseCertificates(slices.Concat(chain...))
		must(r.t, err)
		_, err = r.Uplinks.Admit(certificates)
		must(r.t, err)
	}
}

// impatient is a context in which no call waits for the nodes.
func impatient() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (r *rig) planAtOnce(request client.PlanRequest) client.Plan {
	r.t.Helper()
	p, err := r.Planner.Plan(impatient(), request)
	must(r.t, err)
	return p
}

// expectNothingWhileUnheard takes decisions while no agent calls.
func (r *rig) expectNothingWhileUnheard() {
	r.t.Helper()
	for range 6 {
		_, err := r.Rollouts.Advance()
		must(r.t, err)
		r.runCloud()
	}
	if len(r.cloud.log) > 0 {
		r.t.Fatalf("before any node was heard: %v", r.cloud.log)
	}
}

// restoredBehindNewServers returns a rig whose nodes all have servers that the restored backup never saw.
func restoredBehindNewServers(t *testing.T, roles ...string) *rig {
	r := newRig(t, roles...)
	file := r.backUp()
	r.cloud.image = "second"
	request := r.file(roles...)
	request.SkipMembership = true
	r.do(request)
	r.run()
	r.restoreFrom(file)
	return r
}

const oneByOne = "delete m0, create m0, delete m1, create m1, delete m2, create m2"

var bareMasters = role("master", 3, "kind: master")

func TestMastersThatAreNotHeardSinceARestoreAreInService(t *testing.T) {
	r := restoredBehindNewServers(t, bareMasters)
	r.cloud.image = "third"
	request := r.file(bareMasters)
	if _, err := r.Planner.Plan(impatient(), request); err == nil || !strings.Contains(err.Error(), "--skip-membership") {
		t.Fatalf("got %v, want a refusal", err)
	}
	request.SkipMembership = true
	must(t, r.approve(r.planAtOnce(request)))
	r.expectNothingWhileUnheard()
	r.showCertificates()
	r.expect(oneByOne, client.RolloutIdle)
}

func TestAWorkerThatIsNotHeardSinceARestoreIsDrained(t *testing.T) {
	r := restoredBehindNewServers(t, workers(2))
	must(t, r.approve(r.planAtOnce(r.file(workers(1)))))
	r.expectNothingWhileUnheard()
	r.showCertificates()
	r.expect("drain w1, delete w1", client.RolloutIdle)
}

// forgetReadiness restarts the daemon as if it had been down from before any node was ready.
func (r *rig) forgetReadiness() {
	must(r.t, r.State.Save())
	var records []roster.Record
	for _, n := range state.Read(r.State, status.Snapshot) {
		n.Ready = time.Time{}
		n.Signed = nil
		records = append(records, n.Record)
	}
	must(r.t, r.store.Write(store.Contents{Nodes: records}))
	r.restart()
}

func TestNodesThatCameUpWhileTheDaemonWasDownAreInService(t *testing.T) {
	r := newRig(t, bareMasters)
	r.forgetReadiness()
	r.cloud.image = "second"
	request := r.file(bareMasters)
	request.SkipMembership = true
	r.do(request)
	r.expectNothingWhileUnheard()
	r.expect(oneByOne, client.RolloutIdle)
}

func TestNewSettingsWaitUntilANodeIsHeard(t *testing.T) {
	r := newRig(t, workers(2))
	r.forgetReadiness()
	r.cloud.servers["w1"].summary.State = wire.Configuring
	must(t, r.pause(true))
	r.do(r.file(workers(2, "packages: [a]")))
	r.expect("assign w1", client.RolloutPaused) // it turns out to have nothing to lose
	must(t, r.pause(false))
	r.expect("assign w0", client.RolloutIdle)
}

func TestANodeThatWasUnreachableBeforeARestartIsDrained(t *testing.T) {
	r := newRig(t, workers(3))
	r.trouble["dead w2"] = true
	r.run()
	if _, status, _ := r.node("w2"); status.Phase != client.Unreachable {
		t.Fatalf("w2 is %s", status.Phase)
	}
	must(t, r.State.Save())
	r.restart()
	delete(r.trouble, "dead w2")
	r.do(r.file(workers(2)))
	r.expectNothingWhileUnheard()
	r.expect("drain w2, delete w2", client.RolloutIdle)
}

func TestAMasterThatVanishedSinceTheBackupKeepsItsSeat(t *testing.T) {
	r := newRig(t, masters(3))
	file := r.backUp()
	delete(r.cloud.servers, "m2")
	r.restoreFrom(file)
	r.hearAgents()
	r.trouble["mute m2"] = true
	r.do(r.file(masters(3, "packages: [a]")))
	r.expect("leave m2, join m2, create m2", client.RolloutRunning)
	delete(r.trouble, "mute m2")
	r.expect("ready m2, assign m0, assign m1", client.RolloutIdle)
}

func TestTheOthersWaitForAVanishedMasterWithoutHooks(t *testing.T) {
	r := newRig(t, bareMasters)
	file := r.backUp()
	delete(r.cloud.servers, "m2")
	r.restoreFrom(file)
	r.hearAgents()
	r.trouble["mute m2"] = true
	request := r.file(role("master", 3, "kind: master, packages: [a]"))
	request.SkipMembership = true
	r.do(request)
	r.expect("create m2", client.RolloutWaiting)
}

func TestAPlanShowsTheNodesThatItCouldNotAsk(t *testing.T) {
	r := newRig(t, workers(2))
	r.restoreFrom(r.backUp())
	r.agent("w0", r.cloud.servers["w0"])
	if got := r.planAtOnce(r.file(workers(2))).Summary(); got != "update settings w1" {
		t.Errorf("with w1 unheard the plan is: %s", got)
	}
	r.hearAgents()
	if got := r.plan(r.file(workers(2))).Summary(); got != "no changes" {
		t.Errorf("with both heard the plan is: %s", got)
	}
}

func TestWhatIsNotHeardSinceARestoreMayRunAnyAgent(t *testing.T) {
	r := restoredBehindNewServers(t, workers(2))
	must(t, r.approve(r.planAtOnce(r.file(workers(2)))))
	p := r.plan(client.PlanRequest{Upgrade: &client.Upgrade{}})
	if len(p.Changes) != 1 || !strings.Contains(fmt.Sprint(p.Notes), "on any agent: w0, w1") {
		t.Errorf("got %+v, want an upgrade of both", p)
	}
}

func TestNoPlaybookRunsOnARestoredState(t *testing.T) {
	r := newRig(t, masters(1))
	r.restoreFrom(r.backUp())
	r.hearAgents()
	if _, err := r.Profile.Playbooks(t.Context(), api.PlaybookQuery{Begin: true}); !errors.Is(err, client.ErrRestored) {
		t.Errorf("got %v", err)
	}
}

func TestAMasterThatIsHeardLateKeepsItsEtcdIndex(t *testing.T) {
	r := newRig(t, masters(1))
	file := r.backUp()
	r.do(r.file(masters(3)))
	r.run()
	r.restoreFrom(file)
	must(t, r.approve(r.planAtOnce(r.file(masters(3)))))
	r.showCertificates()
	for name, index := range map[string]int{"m1": 2, "m2": 1} {
		link, err := r.Uplinks.Attach(uplinks.Pass{Identity: wire.Identity{Node: name, Generation: 1}}, func() {})
		must(t, err)
		must(t, link.Receive(wire.Up{Hello: &wire.Hello{AssignmentID: 1, EtcdIndex: index}}))
	}
	var indexes []int
	for _, n := range state.Read(r.State, status.Snapshot) {
		indexes = append(indexes, n.MemberIndex)
	}
	if !slices.Equal(indexes, []int{0, 2, 1}) {
		t.Errorf("the indexes are %v", indexes)
	}
}

func TestDoctorDoesNotPassNodesThatItHasNotHeard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, workers(2))
		must(t, r.State.Save())
		r.restart()
		if found := r.examine(t.Context(), "nodes"); found.Result != doctor.Warn {
			t.Errorf("before they are heard: %+v", found)
		}
		r.hearAgents()
		if found := r.examine(t.Context(), "nodes"); found.Result != doctor.OK {
			t.Errorf("once they are heard: %+v", found)
		}
	})
}

func TestABackupFromBeforeTheFirstApplyLeavesMastersInService(t *testing.T) {
	r := newRig(t, bareMasters)
	secrets := r.State.CA.Secrets()
	r.kill()
	r.core = nil
	path := filepath.Join(r.dir, store.FileName)
	must(t, os.Remove(path))
	db, _, err := store.Open(path)
	must(t, err)
	must(t, errors.Join(db.Write(store.Contents{Secrets: &secrets}), db.Close()))
	r.restart()
	r.restoreFrom(r.backUp())
	r.refuses(client.PlanRequest{Destroy: true}, "muster destroy -f FILE")

	r.cloud.image = "second"
	request := r.file(bareMasters)
	request.SkipMembership = true
	must(t, r.approve(r.planAtOnce(request)))
	r.expectNothingWhileUnheard()
	r.showCertificates()
	r.expect(oneByOne, client.RolloutIdle)
}

func TestAnAdoptedMasterThatTheBackupLacksCountsForTheQuorum(t *testing.T) {
	r := newRig(t, role("master", 2, "kind: master"))
	r.restoreFrom(r.backUp())
	r.hearAgents()
	r.do(r.file(role("master", 2, "kind: master, adopted: [old], packages: [a]")))
	r.expect("", client.RolloutWaiting)
}

func TestANodeIsNewerOnlyThanABackupThatLacksIt(t *testing.T) {
	r := newRig(t, workers(1))
	earlier := r.backUp()
	r.do(r.file(workers(2)))
	r.run()
	for _, want := range []bool{true, false} {
		r.restoreFrom(earlier)
		if n, _, _ := r.node("w1"); n.Found != want {
			t.Errorf("w1 is newer than the backup: %t", n.Found)
		}
		r.showCertificates()
		r.hearAgents()
		must(t, r.approve(r.planAtOnce(r.file(workers(2)))))
		r.run()
		earlier = r.backUp()
	}
}
