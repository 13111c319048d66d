package units

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/wire"
)

type properties = map[string]any

func loaded(active string, more properties) properties {
	all := properties{"LoadState": "loaded", "ActiveState": active}
	maps.Copy(all, more)
	return all
}

func by(names ...string) properties { return properties{"WantedBy": names} }

func TestOnlyWhatABootWouldStartIsPulledIn(t *testing.T) {
	h := hosttest.New(t)
	h.Units = map[string]properties{
		BootTarget:          loaded("active", properties{"Id": "multi-user.target"}),
		"multi-user.target": loaded("active", nil),
		"masked.target":     {"LoadState": "masked", "ActiveState": "inactive", "WantedBy": []string{"multi-user.target"}},
		"winner.service":    loaded("active", nil),
	}
	var c config
	for name, p := range map[string]properties{
		"yes-direct.service":  by("multi-user.target"),
		"yes-through.service": by("yes-direct.service"),
		"no-event.service":    by("shutdown.target"),
		"no-masked.service":   by("masked.target"),
		"no-dropped.service":  by("multi-user.target"),
		"no-loser.service":    {"WantedBy": []string{"multi-user.target"}, "ConflictedBy": []string{"winner.service"}},
	} {
		h.Units[name] = loaded("inactive", p)
		c.units = append(c.units, step.Unit{Name: name, Dropped: name == "no-dropped.service"})
	}
	systemd, _ := h.Systemd(t.Context())
	got := toRun(withPulled(h, c, nil, newView(t.Context(), systemd)))
	if slices.Sort(got); !slices.Equal(got, []string{"yes-direct.service", "yes-through.service"}) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyAGeneratedUnitThatTheBootNeverTriedIsTheConfigs(t *testing.T) {
	h := hosttest.New(t)
	for name, p := range map[string]properties{
		"new.mount":       loaded("inactive", nil),
		"recorded.mount":  loaded("active", nil),
		"running.mount":   loaded("active", nil),
		"unmounted.mount": loaded("inactive", properties{"InactiveExitTimestampMonotonic": uint64(1)}),
		"diskless.mount":  loaded("inactive", properties{"Requires": []string{"dev-vdz.device"}}),
	} {
		h.Units[name] = p
		h.Put("/run/systemd/generator/"+name, "[Mount]")
	}
	systemd, _ := h.Systemd(t.Context())
	r := record{Units: map[string]entry{"recorded.mount": {Pulled: true}}}
	if got := generatedUnits(h, r, newView(t.Context(), systemd)); !slices.Equal(got, []string{"new.mount", "recorded.mount"}) {
		t.Errorf("got %v", got)
	}
}

func TestAWatchOfTheReleasedAgentsRecordChangesNothing(t *testing.T) {
	const record = `{"version":1,"boot":"this","units":{"etcd.service":{"digest":"1+1","since":5000}}}`
	ran := properties{"InactiveExitTimestampMonotonic": uint64(6), "ActiveExitTimestampMonotonic": uint64(7),
		"ExecMainExitTimestampMonotonic": uint64(8)}
	for state, want := range map[string]wire.Inactivity{"active": "", "inactive": wire.UnitStopped} {
		h := hosttest.New(t, "journalctl")
		h.Put(recordPath, record)
		h.Put(bootPath, "this")
		h.Units["etcd.service"] = loaded(state, ran)
		in := step.Input{Host: h, Assignment: &wire.Assignment{},
			Units: []step.Unit{{Name: "etcd.service", Enabled: new(true), Digest: "1+1"}}}
		all := watchFor(t, time.Second, func(ctx context.Context, report func([]wire.UnitReport)) { Step().Watch(ctx, in, report) })
		if len(all) != 1 || all[0][0].Inactive != want || all[0][0].Failed != (want != "") {
			t.Errorf("while it is %s: %+v", state, all)
		}
		if h.Called("systemd") || h.Get(recordPath) != record {
			t.Errorf("the watch called %q, and left the record %s", h.Calls, h.Get(recordPath))
		}
	}
}

func TestARepeatingJobIsNoDaemonThatIsDown(t *testing.T) {
	waiting := status{active: "activating", sub: "auto-restart", result: "success", restartPause: minute}
	for ran, pending := range map[time.Duration]bool{time.Second: false, time.Hour: true} {
		waiting.exited = ran
		if got := viewOf(0, map[string]status{"a.service": waiting}).inTransit(nil, "a.service"); got != pending {
			t.Errorf("after a run of %s: in transit is %t", ran, got)
		}
	}
}
