package units

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

const minute = time.Minute

var (
	never    = status{load: "loaded", active: "inactive", sub: "dead"}
	running  = status{load: "loaded", active: "active", sub: "running", began: 10 * minute, up: 10 * minute}
	finished = status{load: "loaded", active: "inactive", sub: "dead", oneShot: true, began: 10 * minute}
	failed   = status{load: "loaded", active: "failed", sub: "failed", began: 10 * minute}
	crashed  = status{load: "loaded", active: "activating", sub: "auto-restart", result: "exit-code", began: 10 * minute}
)

func viewOf(now time.Duration, known map[string]status) *view { return &view{known: known, now: now} }

func TestPlan(t *testing.T) {
	on, off := new(true), new(false)
	required := running
	required.requiredBy = []string{"b.service"}
	applied, pending := entry{Digest: "1", Since: 9 * minute}, entry{Digest: "1", Since: 11 * minute}
	for name, c := range map[string]struct {
		unit   step.Unit
		record entry
		status status
		want   string
	}{
		"new":                       {step.Unit{Enabled: on, Digest: "1"}, entry{}, never, "start"},
		"unchanged":                 {step.Unit{Enabled: on, Digest: "1"}, applied, running, ""},
		"changed":                   {step.Unit{Enabled: on, Digest: "2"}, applied, running, "start restart"},
		"killed before the restart": {step.Unit{Enabled: on, Digest: "1"}, pending, running, "start restart"},
		"after a reboot":            {step.Unit{Enabled: on, Digest: "1"}, entry{Digest: "1"}, running, ""},
		"the image's, running":      {step.Unit{Enabled: on}, entry{}, running, ""},
		"finished":                  {step.Unit{Enabled: on, Digest: "1"}, applied, finished, ""},
		"finished, then changed":    {step.Unit{Enabled: on, Digest: "2"}, applied, finished, "start"},
		"failed":                    {step.Unit{Enabled: on, Digest: "1"}, applied, failed, "start reset"},
		"crash-looping":             {step.Unit{Enabled: on, Digest: "1"}, applied, crashed, "start restart reset"},
		"drop-in, running":          {step.Unit{Digest: "1"}, entry{}, running, "restart"},
		"drop-in, stopped":          {step.Unit{Digest: "1"}, entry{}, never, ""},
		"disabled":                  {step.Unit{Enabled: off}, entry{}, running, "stop"},
		"disabled, but required":    {step.Unit{Enabled: off}, entry{}, required, ""},
		"on demand":                 {step.Unit{Enabled: on, OnDemand: true, Digest: "1"}, entry{}, never, ""},
		"masked":                    {step.Unit{Enabled: on, Masked: true}, entry{}, required, "stop"},
	} {
		c.unit.Name = "a.service"
		v := viewOf(0, map[string]status{"a.service": c.status})
		p := makePlan(nil, config{units: []step.Unit{c.unit}}, map[string]entry{"a.service": c.record}, v)
		var got []string
		for i, names := range [][]string{p.start, p.restart, p.stop, p.reset} {
			if len(names) > 0 {
				got = append(got, []string{"start", "restart", "stop", "reset"}[i])
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}

func TestReadinessAndOneShots(t *testing.T) {
	units := []step.Unit{{Name: "bootkube.service", Enabled: new(true)}, {Name: "late.service", Enabled: new(true)}, {Name: "web.service", Enabled: new(true)}}
	working := status{load: "loaded", active: "activating", sub: "start", oneShot: true, queued: true, began: minute}
	behind := func(name string) status {
		return status{load: "loaded", active: "inactive", queued: true, after: []string{name}}
	}
	known := map[string]status{
		"bootkube.service": working, "multi-user.target": behind("bootkube.service"), "late.service": behind("multi-user.target"),
		"cloud-final.service": working, "web.service": behind("cloud-final.service"),
	}
	if slow, _ := starting(units, nil, nil, viewOf(minute+time.Second, known)); len(slow) != 3 {
		t.Errorf("while the one-shot is young, waiting for %v, want all three", slow)
	}
	// A one-shot of the image's is part of the boot, so what is behind it is still waited for.
	if slow, _ := starting(units, nil, nil, viewOf(2*minute, known)); !slices.Equal(slow, []string{"web.service (behind cloud-final.service)"}) {
		t.Errorf("later, waiting for %v", slow)
	}
}

func TestCrashLoopClearsOnlyWithTime(t *testing.T) {
	up := func(at time.Duration, restarts uint32) status {
		return status{load: "loaded", active: "active", sub: "running", up: at, restarts: restarts}
	}
	clean := crashed
	clean.result = "success"
	const s = time.Second
	var h history
	for i, c := range []struct {
		now     time.Duration
		status  status
		looping bool
	}{
		{1 * s, up(0, 0), false},
		{2 * s, crashed, true},
		{4 * s, up(3*s, 0), true}, // systemd 219 counts no restarts
		{8 * s, up(3*s, 0), false},
		{10 * s, up(9*s, 1), true}, // the pause between two runs was missed
		{15 * s, up(9*s, 1), true}, // after a relapse, five seconds prove nothing
		{19 * s, up(9*s, 1), false},
		{20 * s, clean, false},
		{21 * s, up(21*s, 2), false},
	} {
		if got := h.observe(c.status, c.now); got != c.looping {
			t.Errorf("reading %d: looping = %v", i, got)
		}
	}
}

func TestOneReloadAndOneJob(t *testing.T) {
	h := hosttest.New(t, "journalctl")
	units := []step.Unit{{Name: "a.service", Enabled: new(true), Digest: "1"}, {Name: "t@.service", Enabled: new(true)}, {Name: "b.service", Enabled: new(false)}}
	h.Units[target] = map[string]any{"ActiveState": "active"}
	h.Units["a.service"] = map[string]any{"LoadState": "loaded", "ActiveState": "inactive", "WantedBy": []string{target}}
	reports, err := Activate(t.Context(), h, units, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"systemd disable b.service", "systemd enable a.service t@.service", "systemd reload", "systemd restart " + target}
	if diff := cmp.Diff(want, h.Calls[:len(want)]); diff != "" {
		t.Error(diff)
	}
	// The fake starts nothing, as systemd does when it breaks an ordering cycle.
	if len(reports) != 1 || !reports[0].Failed {
		t.Errorf("reports = %+v, want a.service failed", reports)
	}
	if text := h.Get(runtimeDir + "/" + target); !strings.Contains(text, "Wants=a.service\n") || strings.Count(text, "Wants=") != 1 {
		t.Errorf("the target is:\n%s", text)
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	for _, c := range []struct{ name, record string }{
		{"a.service\nWants=reboot.target", `{"version": 1}`},
		{"../a.service", `{"version": 1}`},
		{"a.service", `{"version": 2}`},
		{"a.service", `{"ver`},
	} {
		h := hosttest.New(t)
		h.Put(recordPath, c.record)
		if _, err := Activate(t.Context(), h, []step.Unit{{Name: c.name, Enabled: new(true)}}, io.Discard); err == nil || len(h.Calls) > 0 {
			t.Errorf("%q: error %v after %v", c, err, h.Calls)
		}
	}
}

func TestRecordForgetsTimesAtBoot(t *testing.T) {
	h := hosttest.New(t)
	h.Put(recordPath, `{"version": 1, "boot": "this", "units": {"a.service": {"digest": "1", "since": 5}}}`)
	for boot, want := range map[string]entry{"this": {Digest: "1", Since: 5}, "": {Digest: "1"}} {
		h.Put(bootPath, boot)
		if r, err := loadRecord(h); err != nil || r.Units["a.service"] != want {
			t.Errorf("in boot %q: %+v, %v", boot, r, err)
		}
	}
}

func TestProcessNodeStartsNothing(t *testing.T) {
	h := hosttest.New(t)
	h.As = wire.Process
	reports, err := Activate(t.Context(), h, []step.Unit{{Name: "a.service", Enabled: new(true)}, {Name: "b.service"}}, io.Discard)
	if diff := cmp.Diff([]wire.UnitReport{{Name: "a.service", State: "not started"}}, reports); diff != "" || err != nil || len(h.Calls) > 0 {
		t.Errorf("error %v, calls %v\n%s", err, h.Calls, diff)
	}
	if Step().Needs(step.Input{}) != nil {
		t.Error("the step runs without units")
	}
}

func TestUnitsAppliedOnceAreOnlyObserved(t *testing.T) {
	h := hosttest.New(t, "journalctl")
	units := []step.Unit{{Name: "off.service", Enabled: new(false), Once: true}}
	for _, name := range []string{"removed", "masked", "stopped", "failed", "never"} {
		units = append(units, step.Unit{Name: name + ".service", Enabled: new(true), Digest: "1", Once: true})
	}
	set := func(name, load, active string) {
		h.Units[name+".service"] = map[string]any{"LoadState": load, "ActiveState": active}
	}
	set("never", "not-found", "inactive")
	if _, err := Activate(t.Context(), h, units, io.Discard); err != nil || !h.Called("systemd disable off.service") {
		t.Fatalf("error %v, calls %q", err, h.Calls)
	}

	h.Calls = nil
	h.Put(bootPath, "another")
	set("off", "loaded", "active")
	set("removed", "not-found", "inactive")
	set("masked", "masked", "failed")
	set("failed", "loaded", "failed")
	reports, err := Activate(t.Context(), h, units, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var failures []string
	for _, report := range reports {
		if report.Failed {
			failures = append(failures, report.Name)
		}
	}
	if diff := cmp.Diff([]string{"failed.service", "never.service"}, failures); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"systemd enable never.service", "systemd reload", "systemd restart " + target}, h.Calls[:3]); diff != "" {
		t.Error(diff)
	}
	if text := h.Get(runtimeDir + "/" + target); !strings.Contains(text, "Wants=failed.service\nWants=never.service\n") || strings.Count(text, "Wants=") != 2 {
		t.Errorf("the target is:\n%s", text)
	}
}

// watchFor returns each report of a watch over that much time.
func watchFor(t *testing.T, d time.Duration, watch func(context.Context, func([]wire.UnitReport))) (all [][]wire.UnitReport) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), d)
		defer cancel()
		watch(ctx, func(reports []wire.UnitReport) { all = append(all, reports) })
	})
	return all
}

func TestNewBootIsNotReadyUntilItsUnitsHaveStarted(t *testing.T) {
	h := hosttest.New(t, "journalctl")
	in := step.Input{Host: h, Assignment: &wire.Assignment{}, Units: []step.Unit{{Name: "a.service", Enabled: new(true)}}}
	in.Assignment.Prepare.StepTimeout = setting.Duration(minute)
	watch := func(ctx context.Context, report func([]wire.UnitReport)) { Step().Watch(ctx, in, report) }
	h.Units["a.service"] = map[string]any{"LoadState": "loaded", "ActiveState": "inactive", "Job": []any{uint32(7)}}
	if all := watchFor(t, minute/2, watch); len(all) > 0 {
		t.Errorf("while it is queued: %+v", all)
	}
	if all := watchFor(t, 2*minute, watch); len(all) != 1 || !all[0][0].Failed {
		t.Errorf("past the deadline: %+v", all)
	}
	h.Units["a.service"] = map[string]any{"LoadState": "loaded", "ActiveState": "active", "SubState": "running"}
	if all := watchFor(t, time.Second, watch); len(all) != 1 || all[0][0].Failed {
		t.Errorf("once it runs: %+v", all)
	}
}

func TestGuardReportsOnlyAFailure(t *testing.T) {
	for state, want := range map[[2]string]int{{"loaded", "active"}: 0, {"masked", "inactive"}: 0, {"loaded", "failed"}: 1} {
		h := hosttest.New(t, "journalctl")
		h.Units["crio.service"] = map[string]any{"LoadState": state[0], "ActiveState": state[1]}
		all := watchFor(t, time.Second, func(ctx context.Context, report func([]wire.UnitReport)) {
			Guard(ctx, step.Input{Host: h, Assignment: &wire.Assignment{}}, "crio.service", report)
		})
		if len(all) != 1 || len(all[0]) != want {
			t.Errorf("%v: %+v", state, all)
		}
	}
}
