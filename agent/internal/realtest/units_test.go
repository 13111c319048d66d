//go:build real

package realtest

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/agent/internal/units"
	"github.com/muster/muster/internal/wire"
)

var machine = host.NewLocal(wire.Container)

// service writes an enabled unit. Its digest is its text.
func service(t *testing.T, name, unit, service string) step.Unit {
	text := "[Unit]\n" + unit + "\n[Service]\n" + service + "\n[Install]\nWantedBy=multi-user.target\n"
	put(t, "/etc/systemd/system/"+name, text)
	return step.Unit{Name: name, Enabled: new(true), Digest: text}
}

const daemon = "ExecStart=/bin/sleep infinity"

// logs gives a unit a start that takes a while, and then adds the unit's name to a file.
func logs(file, seconds string) string {
	return "ExecStartPre=/bin/sh -c 'sleep " + seconds + "; echo %N >>" + file + "'\n"
}

func runUnits(t *testing.T, all ...step.Unit) step.Input {
	t.Helper()
	return runUnitsStep(t, step.Input{Host: machine, Assignment: &wire.Assignment{}, Units: all})
}

func runUnitsStep(t *testing.T, in step.Input) step.Input {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	job := new(steptest.Job)
	if err := units.Step().Run(ctx, in, job); err != nil {
		t.Fatalf("%v, while %q\n%s", err, job.WaitingFor(), job.Log())
	}
	return in
}

func watchUnits(t *testing.T, in step.Input) *feed[[]wire.UnitReport] {
	return follow(t, func(ctx context.Context, report func([]wire.UnitReport)) { units.Step().Watch(ctx, in, report) })
}

// takeLog returns the words of a file, and empties it.
func takeLog(t *testing.T, file string) string {
	return strings.Join(strings.Fields(sh(t, "touch "+file+"; cat "+file+"; : >"+file)), " ")
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func healthy(reports []wire.UnitReport) bool {
	return !slices.ContainsFunc(reports, func(r wire.UnitReport) bool { return r.Failed })
}

func TestRealUnits(t *testing.T) {
	if delegated(t, "systemd") {
		return
	}
	t.Run("ordering and reruns", unitsInOrder)
	t.Run("a kill loses no restart", unitsKilled)
	t.Run("templates, masks and disabled units", unitsOfEveryKind)
	t.Run("long one-shot", unitsBehindOneShot)
	t.Run("failure and retry", unitsFailing)
	t.Run("crash loop", unitsCrashLooping)
	t.Run("applied once", unitsAppliedOnce)
	t.Run("stopped and exited", unitsNotRunning)
	t.Run("left stopped until a retry", unitsLeftStopped)
	t.Run("restart in progress", unitsRestarting)
	t.Run("pulled in", unitsPulledIn)
	t.Run("aliases", unitsByAlias)
	t.Run("behind the data volume", unitsBehindTheVolume)
	t.Run("new boot", unitsOfANewBoot)
	t.Run("restart of D-Bus", unitsAcrossDBusRestart)
}

func unitsInOrder(t *testing.T) {
	const log = "/run/order"
	// The first in the list must start last, and only After says so.
	third := service(t, "third.service", "After=second.service", logs(log, "0")+daemon)
	second := service(t, "second.service", "After=first.service", logs(log, "0.2")+daemon)
	put(t, "/etc/systemd/system/first.service", "[Service]\nType=oneshot\n"+logs(log, "0.4")+"ExecStart=/bin/true\n")
	first := step.Unit{Name: "first.service", Enabled: new(true), Digest: "1"}
	runUnits(t, third, second, first)
	expect(t, "first run", takeLog(t, log), "first second third")
	expect(t, "states", sh(t, "systemctl is-active second third; systemctl is-enabled third"), "active\nactive\nenabled")

	runUnits(t, third, second, first)
	runUnits(t, third, second, first)
	expect(t, "reruns", takeLog(t, log), "")

	second = service(t, "second.service", "After=first.service", logs(log, "0.3")+daemon)
	runUnits(t, third, second, first)
	expect(t, "one changed", takeLog(t, log), "second")

	third = service(t, "third.service", "After=second.service fresh.service", logs(log, "0")+daemon)
	fresh := service(t, "fresh.service", "After=second.service", logs(log, "0.1")+daemon)
	second = service(t, "second.service", "After=first.service", logs(log, "0.2")+daemon)
	runUnits(t, third, fresh, second, first)
	expect(t, "restarts around a new unit", takeLog(t, log), "second fresh third")

	first.Digest = "2"
	runUnits(t, third, fresh, second, first)
	expect(t, "a changed one-shot", takeLog(t, log), "first")
}

// dying is a machine whose agent is killed just before or just after it submits the transaction.
type dying struct {
	host.Host
	after bool
	kill  func()
}

type dyingSystemd struct {
	host.Systemd
	agent dying
}

func (d dying) Systemd(ctx context.Context) (host.Systemd, error) {
	systemd, err := d.Host.Systemd(ctx)
	return dyingSystemd{systemd, d}, err
}

func (d dyingSystemd) RestartUnitContext(ctx context.Context, name, mode string, done chan<- string) (int, error) {
	if d.agent.after {
		_, _ = d.Systemd.RestartUnitContext(ctx, name, mode, done)
	}
	d.agent.kill()
	return 0, errors.New("killed")
}

func unitsKilled(t *testing.T) {
	const log = "/run/killed"
	unit := service(t, "killed.service", "", logs(log, "0")+daemon)
	runUnits(t, unit)
	for _, after := range []bool{false, true} {
		takeLog(t, log)
		unit.Digest += "changed"
		ctx, kill := context.WithCancel(t.Context())
		if _, err := units.Activate(ctx, dying{machine, after, kill}, []step.Unit{unit}, os.Stdout); err == nil {
			t.Fatal("the run was not killed")
		}
		if after {
			eventually(t, "the unit has restarted", func() bool { return sh(t, "cat "+log) != "" })
		}
		runUnits(t, unit)
		expect(t, "starts around a kill", takeLog(t, log), "killed")
	}
}

func unitsOfEveryKind(t *testing.T) {
	template := service(t, "many@.service", "", daemon)
	instance := step.Unit{Name: `many@a\x2db.service`, Enabled: new(true)}
	off, masked := service(t, "off.service", "", daemon), service(t, "masked.service", "", daemon)
	idle := service(t, "idle.service", "", daemon)
	idle.Enabled = nil
	skipped := service(t, "skipped.service", "ConditionPathExists=/nowhere", daemon)
	sh(t, "systemctl daemon-reload; systemctl enable --now off masked; ln -sf /dev/null /etc/systemd/system/masked.service")
	off.Enabled, masked.Masked = new(false), true
	all := []step.Unit{template, instance, off, masked, idle, skipped, {Name: "gone.service", Enabled: new(false)}}
	reports, err := units.Activate(t.Context(), machine, all, os.Stdout)
	must(t, err)
	if len(reports) != 2 || reports[0].State != "active (running)" || reports[1].State != "inactive (dead)" || !healthy(reports) {
		t.Errorf("reports = %+v, want the instance running and the skipped unit inactive", reports)
	}
	expect(t, "states", sh(t, "systemctl is-active off masked idle | xargs; systemctl is-enabled off idle | xargs"),
		"inactive inactive inactive\ndisabled disabled")

	pid := func() string { return sh(t, `systemctl show -P MainPID 'many@a\x2db.service'`) }
	before := pid()
	all[0].Digest += "changed"
	runUnits(t, all...)
	if pid() == before {
		t.Error("a changed template did not restart its instance")
	}
}

func unitsBehindOneShot(t *testing.T) {
	long := service(t, "bootkube.service", "", "Type=oneshot\nExecStart=/bin/sh -c 'echo run >>/run/bootkube; until [ -e /run/finish ]; do sleep 0.1; done'")
	behind := service(t, "behind.service", "After=bootkube.service", daemon)
	far := service(t, "far.service", "After=behind.service", daemon)
	// This one takes longer than a one-shot is waited for.
	slow := service(t, "slow.service", "", "ExecStartPre=/bin/sleep 4\n"+daemon)
	in := runUnits(t, long, behind, far, slow)
	expect(t, "states", sh(t, "systemctl is-active bootkube behind far slow | xargs"), "activating inactive inactive active")
	runUnits(t, long, behind, far, slow)

	watch := watchUnits(t, in)
	watch.until(t, "there is a report", healthy)
	sh(t, "touch /run/finish")
	for _, reports := range watch.until(t, "the queue has run", func(r []wire.UnitReport) bool { return r[2].State == "active (running)" }) {
		if !healthy(reports) {
			t.Errorf("a unit was called failed: %+v", reports)
		}
	}
	runUnits(t, long, behind, far, slow)
	expect(t, "runs of the one-shot", takeLog(t, "/run/bootkube"), "run")
}

func unitsFailing(t *testing.T) {
	const script = "ExecStart=/bin/sh -c '[ -e /run/mended ] || { echo it is broken; exit 1; }; "
	quick := service(t, "quick.service", "", script+"exec sleep infinity'")
	needed := service(t, "needed.service", "StartLimitBurst=1\nStartLimitIntervalSec=1h", "Type=oneshot\nRemainAfterExit=yes\n"+script+"'")
	needed.Enabled = nil
	needy := service(t, "needy.service", "Requires=needed.service\nAfter=needed.service", daemon)
	missing := step.Unit{Name: "missing.service", Enabled: new(true)}
	watch := watchUnits(t, runUnits(t, quick, needy, missing, needed))
	all := watch.until(t, "all three have failed, with the cause", func(r []wire.UnitReport) bool {
		return r[0].Failed && slices.Contains(r[0].Journal, "it is broken") &&
			r[1].Failed && slices.Contains(r[1].Journal, "it is broken") && strings.Contains(r[1].State, "needed.service") &&
			r[2].Failed && r[2].State == "not-found"
	})
	if !all[0][1].Failed {
		t.Errorf("the first report = %+v, want the failed dependency in it", all[0])
	}

	sh(t, "touch /run/mended; systemctl reset-failed needed; systemctl start needed")
	watch.until(t, "the unit that never started says so", func(r []wire.UnitReport) bool { return r[1].Failed && strings.Contains(r[1].State, "dropped") })
	sh(t, "systemctl stop needed; systemctl start needed || :") // now it has hit its start limit
	runUnits(t, quick, needy, service(t, "missing.service", "", daemon), needed)
	watch.until(t, "all have recovered", healthy)
	expect(t, "states", sh(t, "systemctl is-active quick needy missing | xargs"), "active active active")
}

func unitsCrashLooping(t *testing.T) {
	loop := service(t, "loop.service", "StartLimitIntervalSec=0",
		"Restart=always\nRestartSec=50ms\nExecStart=/bin/sh -c 'echo >>/run/loops; [ -e /run/calm ] && exec sleep infinity; sleep 0.4; echo crashing; exit 1'")
	watch := watchUnits(t, runUnits(t, loop))
	since := len(watch.until(t, "it is failed", func(r []wire.UnitReport) bool { return r[0].Failed && slices.Contains(r[0].Journal, "crashing") }))
	takeLog(t, "/run/loops")
	eventually(t, "it has gone round a few times", func() bool { return sh(t, "head -5 /run/loops | wc -l") == "5" })
	if all := watch.until(t, "there is a report", func([]wire.UnitReport) bool { return true }); slices.ContainsFunc(all[since:], healthy) {
		t.Error("the unit was called healthy between two crashes")
	}
	sh(t, "touch /run/calm")
	watch.until(t, "it has recovered", healthy)
}

func unitsAppliedOnce(t *testing.T) {
	var all []step.Unit
	for _, name := range []string{"removed", "hidden", "retired", "killed-once"} {
		unit := service(t, name+".service", "", daemon)
		unit.Once = true
		all = append(all, unit)
	}
	runUnits(t, all...)
	sh(t, `systemctl disable --now removed retired; systemctl stop hidden; cd /etc/systemd/system; rm removed.service
		ln -sf /dev/null hidden.service; systemctl daemon-reload; systemctl kill --signal=KILL killed-once`)
	eventually(t, "it has failed", func() bool { return sh(t, "systemctl is-active killed-once || :") == "failed" })
	reports, err := units.Activate(t.Context(), machine, all, os.Stdout)
	if must(t, err); !healthy(reports) {
		t.Errorf("reports = %+v", reports)
	}
	expect(t, "states", sh(t, "(systemctl is-active retired killed-once; systemctl is-enabled retired) | xargs"), "inactive active disabled")
}

func unitsOfANewBoot(t *testing.T) {
	unit := service(t, "tardy.service", "", "ExecStartPre=/bin/sleep 1\n"+daemon)
	in := step.Input{Host: machine, Assignment: &wire.Assignment{}, Units: []step.Unit{unit}}
	sh(t, "rm -f /run/muster-units.boot; systemctl daemon-reload; systemctl start --no-block tardy")
	guard := follow(t, func(ctx context.Context, report func([]wire.UnitReport)) { units.Guard(ctx, in, unit.Name, report) })
	expect(t, "first report", watchUnits(t, in).until(t, "there is a report", healthy)[0][0].State, "active (running)")
	guard.until(t, "there is a report", healthy)
	sh(t, "systemctl kill --signal=KILL tardy")
	guard.until(t, "the failure is seen", func(r []wire.UnitReport) bool { return !healthy(r) })
}

func unitsAcrossDBusRestart(t *testing.T) {
	unit := service(t, "steady.service", "", daemon)
	watch := watchUnits(t, runUnits(t, unit))
	watch.until(t, "there is a report", healthy)
	sh(t, "systemctl restart dbus; systemctl kill --signal=KILL steady")
	watch.until(t, "the failure is seen", func(r []wire.UnitReport) bool { return r[0].State == "failed (failed)" })

	// This one restarts D-Bus while the step is waiting for it.
	runUnits(t, unit, service(t, "rude.service", "", "ExecStartPre=/bin/systemctl restart dbus\nExecStartPre=/bin/sleep 1\n"+daemon))
	expect(t, "states", sh(t, "systemctl is-active steady rude | xargs"), "active active")
	watch.until(t, "the recovery is seen", healthy)
}
