package diagnosis

import (
	"context"
	"errors"
	"fmt"
	"github.com/muster/muster/coordinator/internal/dirlock"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cloud"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/gate"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/status"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

const (
	clockTimeout = 20 * time.Second
	// pulseTimeout is for the state to take each of its locks.
	pulseTimeout = 45 * time.Second

	portFix = "a running daemon keeps trying the port, and takes another coordinator.address from muster apply"
)

var restoredCheck = api.Check{Check: "store", Result: doctor.Warn, Message: "it comes from a backup, so nothing is changed or repaired",
	Fix: "review muster plan -f FILE, and run muster apply"}

// Port is the coordinator's port for nodes.
type Port interface {
	// Open listens for the stored spec, and Call connects as a node would.
	Open() error
	Call(context.Context, *cluster.Spec) error
}

// Doctor runs the checks of muster doctor.
type Doctor struct {
	State  *state.State
	Cloud  *cloud.Cloud
	Agents *release.Offer
	Port   Port
	// Overheard reports whether gossip reaches a node.
	Overheard func(*state.View, *roster.Node) bool
	// Others have the checks of other managers.
	Others []func(context.Context) []api.Check
}

// Examine checks a running daemon.
func (d *Doctor) Examine(ctx context.Context) []api.Check {
	if err := d.checkPulse(ctx); err != nil {
		return []api.Check{doctor.Outcome("store", err, "", "check the state directory's disk, and restart the daemon")}
	}
	checks := []api.Check{d.checkStore(), checkAgents(d.Agents), checkCertificates(d.State.CA.Secrets())}
	for _, examine := range d.Others {
		checks = append(checks, examine(ctx)...)
	}
	spec := d.State.Desired()
	if !spec.Live() {
		return append(checks, doctor.Skipped("cloud", "there is no cluster yet: muster plan -f FILE tries a file's cloud and port"))
	}
	checks = append(checks, d.checkCloud(ctx, spec)...)
	checks = append(checks, d.checkPorts(ctx, spec.Spec())...)
	return append(checks, checkNodes(state.Read(d.State, status.Of)), doctor.Clocks("node-clocks", "those nodes", d.readClocks(ctx)))
}

// checkPulse fails for a daemon that is wedged, where every other check would hang.
func (d *Doctor) checkPulse(ctx context.Context) error {
	beat := make(chan struct{})
	go func() {
		d.State.Pulse()
		close(beat)
	}()
	ctx, cancel := context.WithTimeout(ctx, pulseTimeout)
	defer cancel()
	select {
	case <-beat:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the daemon's state has been locked for %s", pulseTimeout)
	}
}

func (d *Doctor) checkStore() api.Check {
	switch err := d.State.Probe(); {
	case errors.Is(err, store.ErrLost):
		return doctor.Outcome("store", store.ErrLost, "", store.LostAdvice)
	case err == nil && state.Read(d.State, (*state.View).CheckStoreKept) != nil:
		return doctor.Outcome("store", state.ErrStoreLost, "", state.RestoreAdvice)
	case err == nil && d.State.Restored():
		return restoredCheck
	default:
		return doctor.Outcome("store", err, "it takes writes", "free some space on its disk, or in etcd")
	}
}

func checkCertificates(secrets pki.Secrets) api.Check {
	return doctor.Certificates(time.Now(), secrets.Root.Certificate, secrets.Issuer.Certificate)
}

func checkAgents(agents *release.Offer) api.Check {
	var err error
	for _, r := range agents.All() {
		if damage := agents.Check(r); damage != nil {
			err = errors.Join(err, fmt.Errorf("agent %s: %w", r.Version, damage))
		}
	}
	fine := fmt.Sprintf("%s on offer, and whole; new nodes get %s", text.Count(len(agents.All()), "release"), agents.Current().Version)
	return doctor.Outcome("agents", err, fine,
		"restart the daemon, which mends the installed release; take the file of an earlier one from agents/ in a backup")
}

func (d *Doctor) checkCloud(ctx context.Context, spec desired.State) []api.Check {
	ctx, cancel := context.WithTimeout(ctx, cloud.SurveyTimeout/2)
	defer cancel()
	_, err := d.Cloud.Look(ctx, spec, provider.Scope{})
	checks := []api.Check{doctor.Outcome("cloud", err, "the "+spec.Spec().Provider.Name()+" provider can read all that the cluster has",
		"mend that for the daemon, which has its own user and environment; it reads credentials afresh each time")}
	if clocked, ok := d.Cloud.Provider(spec.Spec()).(provider.Clocked); ok && err == nil {
		ctx, cancel := context.WithTimeout(ctx, clockTimeout)
		defer cancel()
		reading := doctor.Reading{Name: "the cloud", Asked: time.Now()}
		reading.Time, reading.Err = clocked.Clock(ctx)
		reading.Answered = time.Now()
		checks = append(checks, doctor.Clocks("cloud-clock", "the cloud's hosts", []doctor.Reading{reading}))
	}
	return checks
}

// checkNodes does not pass nodes that are ready only as the store had them.
func checkNodes(s client.Status) api.Check {
	check := doctor.Nodes(s.Nodes)
	if check.Result == doctor.OK && s.InDoubt > 0 {
		check.Result = doctor.Warn
		check.Message = text.Count(s.InDoubt, "node") + " not heard since the daemon started"
		check.Fix = "muster wait returns once they are heard"
	}
	return check
}

// ExamineStopped checks what can be checked of a state directory that no daemon has open.
func ExamineStopped(stateDir string) []api.Check {
	if url, _ := dirlock.SharedURL(stateDir); url != "" {
		return []api.Check{doctor.Skipped("store", "it is in "+url+", which only a daemon reads")}
	}
	path := filepath.Join(stateDir, store.FileName)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if release.Kept(stateDir) {
			return []api.Check{doctor.Outcome("store", fmt.Errorf("%s has gone", path), "", state.RestoreAdvice)}
		}
		return []api.Check{{Check: "store", Result: doctor.Warn, Message: "there is no " + path,
			Fix: "check --state-dir; for a cluster that exists, run muster restore before you start the daemon"}}
	}
	db, stored, err := store.Open(path)
	checks := []api.Check{doctor.Outcome("store", err, "it can be read",
		"run this as the daemon's user; a damaged store needs muster restore FILE --replace-store")}
	if err != nil {
		return checks
	}
	_ = db.Close() // nothing was written
	if stored.Restore != nil && stored.Restore.Unconfirmed {
		checks[0] = restoredCheck
	}
	if stored.Restore != nil && stored.Restore.Lost && stored.Desired == nil {
		checks[0] = doctor.Outcome("store", state.ErrStoreLost, "", state.RestoreAdvice)
	}
	if agents, err := release.Stored(stateDir); err != nil {
		checks = append(checks, doctor.Outcome("agents", err, "", "do that, and start the daemon"))
	} else {
		checks = append(checks, checkAgents(agents))
	}
	if stored.Secrets != nil {
		checks = append(checks, checkCertificates(*stored.Secrets))
	}
	if spec := stored.Desired; spec != nil && spec.Live() {
		checks = append(checks, doctor.Outcome("port", gate.CheckFree(spec.Spec()), "it is free", portFix))
	}
	return append(checks, doctor.Skipped("cloud", "only the daemon can try its credentials, and the clocks"))
}
