package units

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/agent/internal/host"
)

// status is what systemd says of a unit. Its times are on the monotonic clock, and 0 for never.
type status struct {
	// id is the unit's own name, which an alias's is not.
	id, load, active, sub string
	// file is "enabled", "disabled", "static" and so on.
	file string
	// result is of the last run: "success", "exit-code" and so on.
	result   string
	oneShot  bool
	queued   bool   // it has a job
	skipped  bool   // a Condition did not hold
	restarts uint32 // by Restart=; always 0 before systemd 235
	// began is when it last left the inactive state, and up when its present run started.
	began, up time.Duration

	// left is when it last left the active state. started and exited are those of its main process.
	left, started, exited time.Duration
	// exitStatus is the number of a signal if signalled is set.
	exitStatus int32
	signalled  bool

	remains       bool          // RemainAfterExit=yes
	early         bool          // DefaultDependencies=no
	onBus         bool          // Type=dbus
	elapses       bool          // RemainAfterElapse=no
	stopsUnneeded bool          // StopWhenUnneeded=yes
	restartPause  time.Duration // RestartSec=
	// pathConditions are the values of ConditionPathExists= that must all hold.
	pathConditions []string

	fragment string
	dropIns  []string

	before, after, requires, requiredBy, wantedBy, conflicts, triggers, triggeredBy []string
}

func (s status) stopped() bool    { return s.active == "inactive" || s.active == "failed" }
func (s status) restarting() bool { return s.sub == "auto-restart" || s.sub == "auto-restart-queued" }
func (s status) crashed() bool    { return s.restarting() && s.result != "success" }
func (s status) working() bool    { return s.oneShot && s.active == "activating" && !s.restarting() }
func (s status) missing() bool    { return s.load == "not-found" || s.load == "masked" }
func (s status) stopping() bool   { return s.active == "deactivating" && s.queued }

func (s status) pulledBy() []string { return slices.Concat(s.wantedBy, s.requiredBy) }

// finishes says whether the unit is a one-shot that is inactive once it has done its work.
func (s status) finishes() bool { return s.oneShot && !s.remains }

// repeats says whether a service that waits for its restart is a job that runs again and again. One that ran for
// longer than it now pauses is taken for a daemon that is down.
func (s status) repeats() bool {
	return s.result == "success" && !s.signalled && s.exited-s.started < s.restartPause
}

// retired says whether the unit has been removed, masked, or disabled and stopped.
func (s status) retired() bool {
	return s.missing() || (s.file == "disabled" && s.active == "inactive")
}

// startedSince says whether the unit's last start was at or after that time.
func (s status) startedSince(t time.Duration) bool {
	return (t == 0 && !s.stopped()) || (s.began > 0 && s.began >= t)
}

func (s status) String() string {
	if s.load != "loaded" && s.stopped() {
		return s.load
	}
	return s.active + " (" + s.sub + ")"
}

func parseStatus(p map[string]any) status {
	micros := func(key string) time.Duration { return time.Duration(property[uint64](p, key)) * time.Microsecond }
	names := func(key string) []string { return property[[]string](p, key) }
	job := property[[]any](p, "Job")
	return status{
		id:         property[string](p, "Id"),
		load:       property[string](p, "LoadState"),
		active:     property[string](p, "ActiveState"),
		sub:        property[string](p, "SubState"),
		file:       property[string](p, "UnitFileState"),
		result:     property[string](p, "Result"),
		oneShot:    property[string](p, "Type") == "oneshot",
		queued:     len(job) > 0 && job[0] != uint32(0),
		skipped:    (micros("ConditionTimestampMonotonic") > 0 && !property[bool](p, "ConditionResult")) || p["Result"] == "exec-condition",
		restarts:   property[uint32](p, "NRestarts"),
		began:      micros("InactiveExitTimestampMonotonic"),
		up:         max(micros("InactiveExitTimestampMonotonic"), micros("ActiveEnterTimestampMonotonic"), micros("ExecMainStartTimestampMonotonic")),
		before:     names("Before"),
		after:      names("After"),
		requires:   slices.Concat(names("Requires"), names("Requisite"), names("BindsTo")),
		wantedBy:   slices.Concat(names("WantedBy"), names("UpheldBy")),
		requiredBy: slices.Concat(names("RequiredBy"), names("BoundBy")),

		left:           micros("ActiveExitTimestampMonotonic"),
		started:        micros("ExecMainStartTimestampMonotonic"),
		exited:         micros("ExecMainExitTimestampMonotonic"),
		exitStatus:     property[int32](p, "ExecMainStatus"),
		signalled:      property[int32](p, "ExecMainCode") == codeKilled,
		remains:        property[bool](p, "RemainAfterExit"),
		early:          p["DefaultDependencies"] == false,
		onBus:          property[string](p, "Type") == "dbus",
		elapses:        p["RemainAfterElapse"] == false,
		stopsUnneeded:  property[bool](p, "StopWhenUnneeded"),
		restartPause:   micros("RestartUSec"),
		pathConditions: pathConditions(property[[][]any](p, "Conditions")),
		fragment:       property[string](p, "FragmentPath"),
		dropIns:        names("DropInPaths"),
		conflicts:      slices.Concat(names("Conflicts"), names("ConflictedBy")),
		triggers:       names("Triggers"),
		triggeredBy:    names("TriggeredBy"),
	}
}

// codeKilled is CLD_KILLED of waitid(2).
const codeKilled = 2

// pathConditions reads entries of a type, whether it is one of several alternatives, a negation and a parameter.
func pathConditions(conditions [][]any) (paths []string) {
	for _, c := range conditions {
		if len(c) < 4 || c[0] != "ConditionPathExists" || c[1] == true {
			continue
		}
		name, _ := c[3].(string)
		if c[2] == true {
			name = "!" + name
		}
		paths = append(paths, name)
	}
	return paths
}

// property gives the zero value for what this systemd, or this type of unit, does not have.
func property[T any](properties map[string]any, key string) T {
	value, _ := properties[key].(T)
	return value
}

func monotonic() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail for this clock
	return time.Duration(now.Nano())
}

const callTimeout = 30 * time.Second

// view asks systemd about each unit at most once. After an error it gives empty statuses, and keeps the error.
type view struct {
	read  func(name string) (map[string]any, error)
	known map[string]status
	now   time.Duration
	err   error
}

func newView(ctx context.Context, systemd host.Systemd) *view {
	return &view{known: map[string]status{}, now: monotonic(), read: func(name string) (map[string]any, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return systemd.GetAllPropertiesContext(ctx, name)
	}}
}

func (v *view) status(name string) status {
	s, ok := v.known[name]
	if ok || v.err != nil {
		return s
	}
	properties, err := v.read(name)
	if err != nil {
		v.err = fmt.Errorf("cannot read the state of %s: %w", name, err)
	}
	v.known[name] = parseStatus(properties)
	return v.known[name]
}

func (v *view) active(name string) bool { return v.status(name).active == "active" }

// reach returns the units that edges lead to from name, nearest first, going only through those that pass.
func (v *view) reach(name string, edges func(status) []string, pass func(status) bool) []string {
	found, seen := []string{name}, map[string]bool{name: true}
	for i := 0; i < len(found); i++ {
		for _, next := range edges(v.status(found[i])) {
			if !seen[next] && pass(v.status(next)) {
				found = append(found, next)
			}
			seen[next] = true
		}
	}
	return found[1:]
}

// brokenNeeds returns the units that name cannot start without, and that have failed or cannot be loaded.
func (v *view) brokenNeeds(name string) []string {
	down := v.reach(name, func(s status) []string { return s.requires }, func(s status) bool { return s.active != "active" })
	return slices.DeleteFunc(down, func(need string) bool {
		s := v.status(need)
		return s.load == "loaded" && s.active != "failed" && !s.crashed()
	})
}

// due says whether a unit that pulls this one in has started, so that this one has had its turn.
func (v *view) due(name string) bool { return slices.ContainsFunc(v.status(name).pulledBy(), v.active) }

// ahead returns the units whose jobs must end before that of name can run.
func (v *view) ahead(name string) []string {
	return v.reach(name, func(s status) []string {
		if s.active == "activating" {
			return nil // its job is running already
		}
		return s.after
	}, func(s status) bool { return s.queued })
}
