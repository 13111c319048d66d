package ignition

import (
	"context"
	"fmt"
	"hash/fnv"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/ignconfig"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

const (
	// lookInterval, and perPath for each path, pace the look at their inodes, so that its cost has a ceiling.
	// The pause grows to slowestLook while they keep changing to no effect.
	lookInterval = 10 * time.Second
	perPath      = 20 * time.Millisecond
	slowestLook  = 2 * time.Minute
	// readInterval is how soon a change is seen that left the inode's times alone.
	readInterval = time.Hour
	// The pause between two restores doubles from firstRestorePause to longestRestorePause, until none was needed for quietPeriod after it.
	firstRestorePause   = 10 * time.Second
	longestRestorePause = time.Hour
	quietPeriod         = 30 * time.Minute
)

// keeper reports a node's drift, and restores it where the role says so or the operator has asked.
type keeper struct {
	host   host.Host
	source *wire.Ignition
	shared step.SharedFile
	drift  wire.Drift
	// quorum means that a running unit is restarted only in the node's turn.
	quorum bool
	// retries is the assignment's count, and asked says that one of them has yet to be followed by a restore.
	retries int
	asked   bool

	// paths had the stamp seen just before they were last read.
	paths  []string
	seen   uint64
	readAt time.Time

	restorePause retry.Backoff
	// notBefore is the earliest time for the next restore, and owed says that one waits for it.
	notBefore time.Time
	owed      bool
	failure   error
}

func keep(ctx context.Context, in step.Input, trouble <-chan struct{}, report func(*wire.Drift)) {
	source := in.Assignment.Ignition
	switch isHeld := host.Exists(in.Host, heldPath); {
	case !isHeld && source.Drift == setting.RestoreDrift:
		report(&wire.Drift{Message: "not checked or restored: the node holds no config of muster's; one from another server is applied once"})
		return
	case !isHeld || source.Drift == setting.IgnoreDrift:
		report(nil)
		return
	}
	k := keeper{host: in.Host, source: source, shared: in.Profile.Shared, restorePause: retry.Backoff{First: firstRestorePause, Max: longestRestorePause},
		quorum: in.Profile.Quorum, retries: in.Assignment.Retries}
	k.asked = retriedSinceDrift(k.host, k.retries)
	inTurn := false
	pause := retry.Backoff{Max: slowestLook}
	for first := true; ; first = false {
		before := k.drift
		read := k.look(ctx, inTurn)
		if ctx.Err() != nil {
			return
		}
		news := first || !reflect.DeepEqual(before, k.drift)
		if news && !k.asked {
			recordDrift(k.host, k.drift.Count > 0, k.retries)
		}
		if news {
			report(new(k.drift))
		}
		pause.First = lookInterval + perPath*time.Duration(len(k.paths))
		if news || !read {
			pause.Reset()
		}
		// A failed unit cuts the pause short, but one that flaps must not keep the agent busy.
		if retry.Sleep(ctx, time.Second, nil) != nil {
			return
		}
		inTurn = false
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause.Next() - time.Second):
		case <-trouble:
		case <-in.Turn:
			inTurn = k.drift.AwaitsTurn
		}
	}
}

func (k *keeper) permission(allowed, inTurn bool) permission {
	switch {
	case !allowed:
		return compareOnly
	case k.quorum && !inTurn:
		return restoreQuietly
	}
	return restoreAll
}

// look brings k.drift up to date, and says whether it had to read the files.
func (k *keeper) look(ctx context.Context, inTurn bool) bool {
	now, stamp := time.Now(), stampOf(k.host.Root(), k.paths)
	restoring := k.source.Drift == setting.RestoreDrift || k.asked
	allowed := restoring && !now.Before(k.notBefore)
	if stamp == k.seen && now.Sub(k.readAt) < readInterval && (!k.owed || !allowed) {
		return false
	}
	f, err := inspect(ctx, Options{Host: k.host, ExcludeUnits: k.source.ExcludeUnits, Shared: k.shared}, k.permission(allowed, inTurn))
	if ctx.Err() != nil {
		return true
	}
	k.seen, k.readAt = stamp, now
	if err != nil || !slices.Equal(f.paths, k.paths) {
		k.paths, k.seen = f.paths, 0
	}
	if allowed && (f.restored || err != nil) {
		if now.Sub(k.notBefore) > quietPeriod {
			k.restorePause.Reset()
		}
		k.notBefore = now.Add(k.restorePause.Next())
	}
	if allowed || !restoring || err != nil {
		k.failure = err
	}
	if f.restored {
		slog.Info("restored the config", "differences", abridge(f.differences))
		k.drift.Restored, k.drift.RestoredCount = abridge(f.differences), len(f.differences)
		k.drift.RestoredAt, f.differences = now.UTC(), nil
	}
	found := append(f.conflicts, f.differences...)
	k.drift.Count, k.drift.Found, k.drift.Message = len(found), abridge(found), ""
	k.owed = restoring && (len(f.differences) > 0 || f.disturbs || k.failure != nil)
	k.drift.AwaitsTurn = f.disturbs && err == nil
	k.asked = k.asked && k.owed
	switch {
	case k.failure != nil:
		k.drift.Message = k.failure.Error()
	case k.drift.AwaitsTurn:
		k.drift.Message = "restoring restarts or stops a running unit, so it waits for this node's turn: " +
			"the other members must be a quorum, and no rollout may be paused or stopped"
	case k.owed:
		k.drift.Message = "something keeps changing it, so the next restore waits until " + k.notBefore.UTC().Format(time.DateTime+" MST")
	}
	return true
}

func abridge(list []wire.Difference) []wire.Difference {
	return list[:min(len(list), wire.MaxDifferences)]
}

// stampOf changes when anything at the paths does. It opens no file.
func stampOf(root string, paths []string) uint64 {
	hash := fnv.New64()
	for _, name := range paths {
		var s syscall.Stat_t
		_ = syscall.Lstat(filepath.Join(root, name), &s) // what is missing counts as zeros
		// What comes and goes in a directory matters only where it enables units.
		if s.Mode&syscall.S_IFMT == syscall.S_IFDIR && !strings.HasPrefix(name, ignconfig.UnitDir) {
			s.Size, s.Ctim = 0, syscall.Timespec{}
		}
		_, _ = fmt.Fprintln(hash, s.Ino, s.Mode, s.Uid, s.Gid, s.Size, s.Ctim.Nano())
	}
	return hash.Sum64()
}

// driftSeenPath exists while the node reports drift. It has the assignment's count of retries from then, so that a retry
// restores only a node that the operator was told has drifted, and also one whose agent was not running.
const driftSeenPath = wire.AgentStateDir + "/ignition-drift.json"

type driftSeen struct {
	Retries int `json:"retries"`
}

// retriedSinceDrift reports whether "muster retry" has been run since the node reported its drift.
func retriedSinceDrift(h host.Host, retries int) bool {
	seen := driftSeen{retries}
	return host.ReadJSON(h, driftSeenPath, &seen) == nil && seen.Retries < retries
}

func recordDrift(h host.Host, drifted bool, retries int) {
	var err error
	if drifted {
		err = host.WriteJSON(h, driftSeenPath, driftSeen{retries})
	} else if host.Exists(h, driftSeenPath) {
		err = host.Remove(h, driftSeenPath)
	}
	if err != nil {
		slog.Warn("cannot record the drift, so muster retry may not restore it", "error", err)
	}
}
