package units

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/agent/internal/host"
)

// status is what systemd says of a unit. Its times are on the monotonic clock, and 0 for never.
type status struct {
	load, active, sub string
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

	after, requires, requiredBy, wantedBy []string
}

func (s status) stopped() bool    { return s.active == "inactive" || s.active == "failed" }
func (s status) restarting() bool { return s.sub == "auto-restart" || s.sub == "auto-restart-queued" }
func (s status) crashed() bool    { return s.restarting() && s.result != "success" }
func (s status) working() bool    { return s.oneShot && s.active == "activating" && !s.restarting() }

// retired says whether the unit has been removed, masked, or disabled and stopped.
func (s status) retired() bool {
	return s.load == "not-found" || s.load == "masked" || (s.file == "disabled" && s.active == "inactive")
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
		after:      names("After"),
		requires:   slices.Concat(names("Requires"), names("Requisite"), names("BindsTo")),
		wantedBy:   names("WantedBy"),
		requiredBy: slices.Concat(names("RequiredBy"), names("BoundBy")),
	}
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

// due says whether a target that wants the unit has been reached, so that the unit has had its turn.
func (v *view) due(name string) bool {
	return slices.ContainsFunc(v.status(name).wantedBy, func(by string) bool {
		return strings.HasSuffix(by, ".target") && v.status(by).active == "active"
	})
}

// stuck says whether a stopped unit has missed its start, or lacks something that it needs.
func (v *view) stuck(name string, since time.Duration) bool {
	s := v.status(name)
	if !s.stopped() || s.queued || s.skipped || (s.oneShot && s.startedSince(since)) {
		return false
	}
	return len(v.brokenNeeds(name)) > 0 || (!s.startedSince(since) && v.due(name))
}

// ahead returns the units whose jobs must end before that of name can run.
func (v *view) ahead(name string) []string {
	return v.reach(name, func(s status) []string {
		if s.active == "activating" {
			return nil // its job is running already
		}
		return s.after
	}, func(s status) bool { return s.queued })
}
