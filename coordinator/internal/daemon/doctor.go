package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/apply"
	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/gate"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

const (
	clockTimeout = 20 * time.Second
	// nodeTimeout is for a node to try the coordinator's address.
	nodeTimeout = 40 * time.Second
	// pulseTimeout is for the daemon to take each of its locks.
	pulseTimeout = 45 * time.Second

	portFix = "a running daemon keeps trying the port, and takes another coordinator.address from muster apply"
)

var heldFinding = api.Check{Check: "store", Result: doctor.Warn, Message: "it comes from a backup, so nothing is changed or repaired",
	Fix: "review muster plan -f FILE, and run muster apply"}

// Doctor implements handlers.Backend.
func (d *Daemon) Doctor(ctx context.Context) []api.Check {
	if err := d.checkPulse(ctx); err != nil {
		return []api.Check{doctor.Outcome("store", err, "", "check the state directory's disk, and restart the daemon")}
	}
	stored := d.storeFinding()
	secrets := d.fleet.CA.Secrets()
	findings := []api.Check{stored, checkAgents(d.agents), doctor.Certificates(time.Now(), secrets.Root.Certificate, secrets.Issuer.Certificate)}
	state, _ := d.fleet.Desired()
	if !state.Live() {
		return append(findings, doctor.Skipped("cloud", "there is no cluster yet: muster plan -f FILE tries a file's cloud and port"))
	}
	findings = append(findings, d.checkCloud(ctx, state)...)
	findings = append(findings, d.checkPorts(ctx, state)...)
	findings = append(findings, nodesFinding(d.fleet.Status(ctx, 0)))
	ctx, cancel := context.WithTimeout(ctx, clockTimeout)
	defer cancel()
	return append(findings, doctor.Clocks("node-clocks", "those nodes", d.fleet.Clocks(ctx)))
}

// checkPulse fails for a daemon that is wedged, where every other check would hang.
func (d *Daemon) checkPulse(ctx context.Context) error {
	beat := make(chan struct{})
	go func() {
		d.Pulse()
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

func (d *Daemon) checkCloud(ctx context.Context, state desired.State) []api.Check {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout/2)
	defer cancel()
	cloud, target := d.target(state)
	_, err := apply.Look(ctx, cloud, target)
	findings := []api.Check{doctor.Outcome("cloud", err, "the "+state.Spec().Provider.Name()+" provider can read all that the cluster has",
		"mend that for the daemon, which has its own user and environment; it reads credentials afresh each time")}
	if clocked, ok := cloud.(provider.Clocked); ok && err == nil {
		ctx, cancel := context.WithTimeout(ctx, clockTimeout)
		defer cancel()
		reading := doctor.Reading{Name: "the cloud", Asked: time.Now()}
		reading.Time, reading.Err = clocked.Clock(ctx)
		reading.Answered = time.Now()
		findings = append(findings, doctor.Clocks("cloud-clock", "the cloud's hosts", []doctor.Reading{reading}))
	}
	return findings
}

// checkPorts looks again for a while before it fails: a node that has just started or stopped is heard in only one way.
func (d *Daemon) checkPorts(ctx context.Context, state desired.State) []api.Check {
	spec := state.Spec()
	if err := d.tryPort(); err != nil {
		return []api.Check{doctor.Outcome("port", err, "", portFix), doctor.Skipped("gossip", "no node can connect")}
	}
	call := d.gate.Call(ctx, spec)
	trying, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	attempts := d.fleet.TryAddress(trying, spec.CoordinatorAddress())
	ctx, cancel = context.WithTimeout(ctx, roster.Grace)
	defer cancel()
	reach, backoff := d.fleet.Reach(), retry.Backoff{First: 100 * time.Millisecond, Max: time.Second}
	for (len(reach.OnlyGossip) > 0 || (len(reach.OnlyUplink) > 0 && reach.Connected > 1) || d.fleet.Status(ctx, 0).InDoubt > 0) && backoff.Wait(ctx) == nil {
		reach = d.fleet.Reach()
	}
	reach.Attempts = attempts
	return []api.Check{doctor.Port(spec.CoordinatorAddress(), call, reach), doctor.Gossip(spec.GossipPort, reach)}
}

func checkAgents(agents *release.Offer) api.Check {
	var err error
	for _, r := range agents.All() {
		if damage := agents.Check(r); damage != nil {
			err = errors.Join(err, fmt.Errorf("agent %s: %w", r.Version, damage))
		}
	}
	return doctor.Outcome("agents", err, fmt.Sprintf("%s on offer, and whole; new nodes get %s", text.Count(len(agents.All()), "release"), agents.Current().Version),
		"restart the daemon, which mends the installed release; take the file of an earlier one from agents/ in a backup")
}

// DoctorStopped checks what can be checked of a state directory that no daemon has open.
func DoctorStopped(stateDir string) []api.Check {
	path := filepath.Join(stateDir, store.FileName)
	if storeHasGone(stateDir) {
		return []api.Check{doctor.Outcome("store", fmt.Errorf("%s has gone", path), "", restoreAdvice)}
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return []api.Check{{Check: "store", Result: doctor.Warn, Message: "there is no " + path,
			Fix: "check --state-dir; for a cluster that exists, run muster restore before you start the daemon"}}
	}
	db, stored, err := store.Open(path)
	findings := []api.Check{doctor.Outcome("store", err, "it can be read",
		"run this as the daemon's user; a damaged store needs muster restore FILE --replace-store")}
	if err != nil {
		return findings
	}
	_ = db.Close() // nothing was written
	if stored.Restore != nil && stored.Restore.Unconfirmed {
		findings[0] = heldFinding
	}
	if stored.Restore != nil && stored.Restore.Lost && stored.Desired == nil {
		findings[0] = doctor.Outcome("store", errStoreLost, "", restoreAdvice)
	}
	if agents, err := release.Stored(stateDir); err != nil {
		findings = append(findings, doctor.Outcome("agents", err, "", "do that, and start the daemon"))
	} else {
		findings = append(findings, checkAgents(agents))
	}
	if secrets := stored.Secrets; secrets != nil {
		findings = append(findings, doctor.Certificates(time.Now(), secrets.Root.Certificate, secrets.Issuer.Certificate))
	}
	if state := stored.Desired; state != nil && state.Live() {
		findings = append(findings, doctor.Outcome("port", gate.CheckFree(state.Spec()), "it is free", portFix))
	}
	return append(findings, doctor.Skipped("cloud", "only the daemon can try its credentials, and the clocks"))
}

// nodesFinding does not pass nodes that are ready only as the store had them.
func nodesFinding(status client.Status) api.Check {
	finding := doctor.Nodes(status.Nodes)
	if finding.Result == doctor.OK && status.InDoubt > 0 {
		finding.Result, finding.Fix = doctor.Warn, "muster wait returns once they are heard"
		finding.Message = text.Count(status.InDoubt, "node") + " not heard since the daemon started"
	}
	return finding
}
